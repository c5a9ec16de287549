// Not public. An unsorted list, scanned whenever something in it is due. For a hundred timers or
// so.

#ifndef TIMER_THREAD_INTERNAL_QUEUE_LIST_QUEUE_H_
#define TIMER_THREAD_INTERNAL_QUEUE_LIST_QUEUE_H_

#include <utility>
#include <vector>

#include "timer_thread/internal/queue/queue.h"

namespace timer_thread::queue {

class ListQueue final : public Queue {
 public:
  explicit ListQueue(IsStale is_stale) : is_stale_(std::move(is_stale)) {}

  void Push(Entry entry, Nanos now) override;
  size_t PopDue(Nanos now, absl::Span<Entry> out) override;
  Nanos NextWake() override;
  bool Sweep(size_t budget) override;
  void Shrink() override { entries_.shrink_to_fit(); }
  size_t size() const override { return entries_.size(); }
  size_t memory_bytes() const override;

 private:
  void FindEarliest();

  const IsStale is_stale_;
  std::vector<Entry> entries_;
  Entry earliest_ = {kNever, 0};
};

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_LIST_QUEUE_H_
