// Wraps a queue so that entries with the same deadline leave in the order of their
// sequence numbers. It is for virtual time, where ties are common. PopDue sorts every due entry in
// one call, so its work is not bounded.

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "timer_thread/internal/queue/make_queue.h"

namespace timer_thread::queue {
namespace {

class SequencedQueue final : public Queue {
 public:
  SequencedQueue(std::unique_ptr<Queue> inner, SequenceNumberOf sequence_number_of)
      : inner_(std::move(inner)), sequence_number_of_(std::move(sequence_number_of)) {}

  // Not until PopDue has returned all that it has sorted.
  void Push(Entry entry, Nanos now) override {
    got_a_due_entry_ = got_a_due_entry_ || entry.deadline <= now;
    inner_->Push(entry, now);
  }

  size_t PopDue(Nanos now, absl::Span<Entry> out) override {
    if (due_.empty()) {
      Gather(now);
      // On a wheel, that entry waits for no tick. Those that tie with it must not wait either.
      if (std::exchange(got_a_due_entry_, false)) {
        inner_->Hasten(now);
        Gather(now);
      }
      std::sort(due_.begin(), due_.end(), [](const SequencedEntry& a, const SequencedEntry& b) {
        return std::tie(a.deadline, a.sequence_number) > std::tie(b.deadline, b.sequence_number);
      });
    }
    size_t count = 0;
    for (; count < out.size() && !due_.empty(); due_.pop_back()) {
      out[count++] = {due_.back().deadline, due_.back().ticket};
    }
    constexpr size_t kCapacityToKeep = 1024;
    if (due_.empty() && due_.capacity() > kCapacityToKeep) due_ = std::vector<SequencedEntry>();
    return count;
  }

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

  void Gather(Nanos now) {
    std::array<Entry, 64> batch;
    size_t count = 0;
    do {
      count = inner_->PopDue(now, absl::MakeSpan(batch));
      for (size_t i = 0; i < count; ++i) {
        due_.push_back({batch[i].deadline, sequence_number_of_(batch[i].ticket), batch[i].ticket});
      }
    } while (count != 0 || inner_->NextWake() <= now);
  }

  const std::unique_ptr<Queue> inner_;
  const SequenceNumberOf sequence_number_of_;
  std::vector<SequencedEntry> due_;  // The last leaves first.
  bool got_a_due_entry_ = false;
};

}  // namespace

std::unique_ptr<Queue> MakeSequencedQueue(std::unique_ptr<Queue> inner,
                                          SequenceNumberOf number_of) {
  return std::make_unique<SequencedQueue>(std::move(inner), std::move(number_of));
}

}  // namespace timer_thread::queue
