// Not public. Wraps a queue so that entries with the same deadline leave in the order of their
// sequence numbers. It is for virtual time, where ties are common. PopDue sorts every due entry in
// one call, so its work is not bounded.

#ifndef TIMER_THREAD_INTERNAL_QUEUE_SEQUENCED_QUEUE_H_
#define TIMER_THREAD_INTERNAL_QUEUE_SEQUENCED_QUEUE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "timer_thread/internal/queue/queue.h"

namespace timer_thread::queue {

class SequencedQueue final : public Queue {
 public:
  using SequenceNumberOf = std::function<uint64_t(uint64_t ticket)>;

  SequencedQueue(std::unique_ptr<Queue> inner, SequenceNumberOf sequence_number_of)
      : inner_(std::move(inner)), sequence_number_of_(std::move(sequence_number_of)) {}

  // Not until PopDue has returned all that it has sorted.
  void Push(Entry entry, Nanos now) override;
  size_t PopDue(Nanos now, absl::Span<Entry> out) override;
  Nanos NextWake() override { return due_.empty() ? inner_->NextWake() : due_.back().deadline; }
  bool Sweep(size_t budget) override { return inner_->Sweep(budget); }
  void Shrink() override { inner_->Shrink(); }
  size_t size() const override { return inner_->size() + due_.size(); }
  size_t memory_bytes() const override {
    return inner_->memory_bytes() + due_.capacity() * sizeof(SequencedEntry);
  }

 private:
  struct SequencedEntry {
    Nanos deadline;
    uint64_t sequence_number;
    uint64_t ticket;
  };

  void Gather(Nanos now);

  const std::unique_ptr<Queue> inner_;
  const SequenceNumberOf sequence_number_of_;
  std::vector<SequencedEntry> due_;  // The last leaves first.
  bool got_a_due_entry_ = false;
};

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_SEQUENCED_QUEUE_H_
