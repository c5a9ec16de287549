// Not public. A red-black tree, as nginx uses: the standard library's.

#ifndef TIMER_THREAD_INTERNAL_QUEUE_TREE_QUEUE_H_
#define TIMER_THREAD_INTERNAL_QUEUE_TREE_QUEUE_H_

#include <cstdint>
#include <map>
#include <utility>

#include "timer_thread/internal/queue/queue.h"

namespace timer_thread::queue {

class TreeQueue final : public Queue {
 public:
  explicit TreeQueue(IsStale is_stale) : is_stale_(std::move(is_stale)) {}

  void Push(Entry entry, Nanos now) override;
  size_t PopDue(Nanos now, absl::Span<Entry> out) override;
  Nanos NextWake() override;
  bool Sweep(size_t budget) override;
  size_t size() const override { return tree_.size(); }
  size_t memory_bytes() const override;

 private:
  using Tree = std::multimap<Nanos, uint64_t>;

  Entry PopFirst();

  const IsStale is_stale_;
  Tree tree_;
  Tree::iterator sweep_next_ = tree_.end();  // end() between sweeps.
};

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_TREE_QUEUE_H_
