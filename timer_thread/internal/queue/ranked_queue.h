// Not public. Wraps a queue so that entries with one deadline leave in the order of their ranks.
// It is for virtual time, where ties are the rule. PopDue sorts all that is due in one call, so its
// work is not bounded.

#ifndef TIMER_THREAD_INTERNAL_QUEUE_RANKED_QUEUE_H_
#define TIMER_THREAD_INTERNAL_QUEUE_RANKED_QUEUE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "timer_thread/internal/queue/queue.h"

namespace timer_thread::queue {

class RankedQueue final : public Queue {
 public:
  using RankOf = std::function<uint64_t(uint64_t ticket)>;

  RankedQueue(std::unique_ptr<Queue> inner, RankOf rank_of)
      : inner_(std::move(inner)), rank_of_(std::move(rank_of)) {}

  // Not until PopDue has returned all that it has sorted.
  void Push(Entry entry, Nanos now) override;
  size_t PopDue(Nanos now, absl::Span<Entry> out) override;
  Nanos NextWake() override { return due_.empty() ? inner_->NextWake() : due_.back().deadline; }
  bool Sweep(size_t budget) override { return inner_->Sweep(budget); }
  void Shrink() override { inner_->Shrink(); }
  size_t size() const override { return inner_->size() + due_.size(); }
  size_t memory_bytes() const override {
    return inner_->memory_bytes() + due_.capacity() * sizeof(Ranked);
  }

 private:
  struct Ranked {
    Nanos deadline;
    uint64_t rank;
    uint64_t ticket;
  };

  void Gather(Nanos now);

  const std::unique_ptr<Queue> inner_;
  const RankOf rank_of_;
  std::vector<Ranked> due_;  // The last leaves first.
  bool got_a_due_entry_ = false;
};

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_RANKED_QUEUE_H_
