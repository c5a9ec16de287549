// Not public. A std heap of entries, the earliest on top, that never outgrows the cache.
//
// As in an external merge sort, a full heap is written out as a sorted run, and starts again empty.
// A second heap orders the runs by their first entries, and Pop takes the earlier of the two tops.
// So no call handles more than one heap's worth of entries, however many there are in all.

#ifndef TIMER_THREAD_INTERNAL_QUEUE_ENTRY_HEAP_H_
#define TIMER_THREAD_INTERNAL_QUEUE_ENTRY_HEAP_H_

#include <algorithm>
#include <cstddef>
#include <vector>

#include "timer_thread/internal/queue/bag.h"
#include "timer_thread/internal/queue/chunk_allocator.h"
#include "timer_thread/internal/queue/queue.h"

namespace timer_thread::queue {

class EntryHeap {
 public:
  static constexpr size_t kCapacity = 4096;

  explicit EntryHeap(ChunkAllocator& allocator) : allocator_(allocator) {}

  bool empty() const { return heap_.empty() && runs_.empty(); }
  size_t size() const { return heap_.size() + in_runs_; }
  Nanos earliest() const { return empty() ? kNever : top().deadline; }
  const Entry& top() const { return RunIsFirst() ? runs_.front().entries.front() : heap_.front(); }

  // Without the chunks, which the allocator counts.
  size_t memory_bytes() const {
    return heap_.capacity() * sizeof(Entry) + runs_.capacity() * sizeof(SortedRun);
  }

  void Push(Entry entry) {
    if (heap_.size() == kCapacity) SpillToRun();
    heap_.push_back(entry);
    std::push_heap(heap_.begin(), heap_.end(), Later());
  }

  Entry Pop() {
    if (RunIsFirst()) return PopFromRun();
    std::pop_heap(heap_.begin(), heap_.end(), Later());
    const Entry entry = heap_.back();
    heap_.pop_back();
    return entry;
  }

  // As Queue::Sweep. It goes over `budget` by less than kCapacity.
  bool Sweep(const IsStale& is_stale, size_t budget);

  void Shrink();

 private:
  struct SortedRun {
    Nanos deadline;  // Of its first entry.
    Bag entries;     // Sorted, and not empty.
    bool unswept;    // The present sweep has yet to reach it.
  };

  struct Later {
    template <class T>
    bool operator()(const T& a, const T& b) const {
      return a.deadline > b.deadline;
    }
  };

  bool RunIsFirst() const {
    return !runs_.empty() && (heap_.empty() || runs_.front().deadline <= heap_.front().deadline);
  }
  void SpillToRun();
  Entry PopFromRun();
  void SweepRun(const IsStale& is_stale, std::vector<SortedRun>::iterator run);

  ChunkAllocator& allocator_;
  std::vector<Entry> heap_;
  std::vector<SortedRun> runs_;
  size_t in_runs_ = 0;
  bool sweeping_ = false;
};

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_ENTRY_HEAP_H_
