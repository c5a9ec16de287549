// Not public. The default queue: a std heap that is kept small.
//
// A heap of a million entries misses the cache at most levels of every pop, and falls behind just
// when a million timers fire together. So only the next two milliseconds are in the heap. Later
// entries wait, unsorted, in time ranges that are wider the further off they are. As the clock
// nears a range, it is opened in small steps: into narrower ranges, and at last into the heap.
//
// Distances count from how far the queue has been served, not from the clock. So the heap stays
// small when the driver is behind, which is when it matters most.

#ifndef TIMER_THREAD_INTERNAL_QUEUE_HEAP_QUEUE_H_
#define TIMER_THREAD_INTERNAL_QUEUE_HEAP_QUEUE_H_

#include <array>
#include <map>
#include <utility>

#include "timer_thread/internal/queue/bag.h"
#include "timer_thread/internal/queue/entry_heap.h"
#include "timer_thread/internal/queue/queue.h"

namespace timer_thread::queue {

class HeapQueue final : public Queue {
 public:
  explicit HeapQueue(IsStale is_stale) : is_stale_(std::move(is_stale)) {}

  void Push(Entry entry, Nanos now) override;
  size_t PopDue(Nanos now, absl::Span<Entry> out) override;
  Nanos NextWake() override;
  bool Sweep(size_t budget) override;
  size_t size() const override { return heap_.size() + in_ranges_; }
  size_t memory_bytes() const override;

 private:
  // By the time from which a range may be opened, which is before all of its deadlines.
  using Ranges = std::map<Nanos, Bag>;

  Ranges::iterator FirstDueRange(Nanos now);
  Entry PopFrom(Bag& range);
  void File(Entry entry);
  Ranges::iterator Erase(Ranges::iterator range);
  void Open(Ranges::iterator range, size_t budget);
  void OpenAhead(Nanos now);

  const IsStale is_stale_;
  EntryHeap heap_;
  Ranges ranges_;
  std::array<Ranges::value_type*, 512> recent_ = {};  // By a hash of the key; spares a search.
  size_t in_ranges_ = 0;
  Nanos served_to_ = 0;
  Nanos sweep_from_ = 0;  // A key of ranges_.
};

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_HEAP_QUEUE_H_
