// Not public. The default queue: a std heap that is kept small.
//
// A heap of a million entries misses the cache at most levels of every pop, and falls behind just
// when a million timers fire together. So only the next two milliseconds are in the heap. Later
// entries wait, unsorted, in ranges of time that are wider the further off they are:
//
//   served_to_
//   | heap |1|1|1| ... |1| 2 | 2 | ... | 2 |   4   |   4   | ...       (widths in ms, roughly)
//
// Shortly before its time, a range cascades like a slot of a hierarchical wheel: its entries are
// inserted again, a few hundred in each call. They are nearer now, so they go to narrower ranges,
// and at last into the heap. Unlike in a wheel, they leave in exact order and wait for no tick.
//
// Distances count from `served_to_`, the time up to which entries have been popped, and not from
// the clock. So the heap stays small when the driver is behind, which is when that matters most.

#ifndef TIMER_THREAD_INTERNAL_QUEUE_HEAP_QUEUE_H_
#define TIMER_THREAD_INTERNAL_QUEUE_HEAP_QUEUE_H_

#include <array>
#include <map>
#include <utility>

#include "timer_thread/internal/queue/bag.h"
#include "timer_thread/internal/queue/chunk_allocator.h"
#include "timer_thread/internal/queue/entry_heap.h"
#include "timer_thread/internal/queue/queue.h"

namespace timer_thread::queue {

class HeapQueue final : public Queue {
 public:
  explicit HeapQueue(IsStale is_stale) : is_stale_(std::move(is_stale)), heap_(allocator_) {}

  void Push(Entry entry, Nanos now) override;
  size_t PopDue(Nanos now, absl::Span<Entry> out) override;
  Nanos NextWake() override;
  bool Sweep(size_t budget) override;
  void Shrink() override;
  size_t size() const override { return heap_.size() + in_ranges_; }
  size_t memory_bytes() const override;

 private:
  // Names the range [number * width, (number + 1) * width), where width is 2^width_bits ns.
  struct RangeId {
    // The narrowest range for `deadline` that is at least 1/64 as wide as it is far from `from`.
    static RangeId For(Nanos deadline, Nanos from);

    // One width before the range starts, which leaves time to finish the cascade.
    Nanos cascades_at() const { return (number - 1) << width_bits; }

    bool operator==(RangeId other) const {
      return number == other.number && width_bits == other.width_bits;
    }
    bool operator<(RangeId other) const {
      return std::pair(cascades_at(), width_bits) <
             std::pair(other.cascades_at(), other.width_bits);
    }

    Nanos number;
    int width_bits;
  };

  static constexpr RangeId kBeforeAllRanges = {1, 0};  // It cascades at time 0.

  // Ranges that were made at different times may overlap. There are some tens for each width, so a
  // few thousand at most. None is empty.
  using Ranges = std::map<RangeId, Bag>;

  void Insert(Entry entry);
  Ranges::value_type*& CacheSlotOf(RangeId id);
  Ranges::iterator Erase(Ranges::iterator range);
  Ranges::iterator FirstDueRange(Nanos now);
  Entry PopFrom(Bag& range);
  void CascadeStep(Ranges::iterator range);
  void CascadeAhead(Nanos now);

  const IsStale is_stale_;
  ChunkAllocator allocator_{Bag::kChunkBytes};
  EntryHeap heap_;
  Ranges ranges_;
  std::array<Ranges::value_type*, 512> cache_ = {};  // Avoids most searches of ranges_.
  size_t in_ranges_ = 0;
  Nanos served_to_ = 0;

  // A sweep goes through the ranges in order, and then through the heap.
  RangeId sweep_from_ = kBeforeAllRanges;
  bool sweeping_heap_ = false;
};

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_HEAP_QUEUE_H_
