// Not public. The memory of a scheduler's tasks: it finds a task by its index, and finds the blocks
// that hold undrained deadlines. A task's address never changes, and stays valid until the pool is
// destroyed, which is why any id is safe to look up.

#ifndef TIMER_THREAD_INTERNAL_STORE_POOL_H_
#define TIMER_THREAD_INTERNAL_STORE_POOL_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/functional/function_ref.h"
#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/engine/alarm.h"
#include "timer_thread/internal/store/block.h"
#include "timer_thread/internal/store/geometry.h"

namespace timer_thread::internal {

class Pool {
 public:
  // Every task starts at `first_generation`, which is not 0.
  explicit Pool(uint64_t first_generation) : first_generation_(first_generation) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  // Adds a block of free tasks. Null if memory or indexes have run out. One caller at a time.
  Block* Grow();

  uint64_t first_generation() const { return first_generation_; }
  uint32_t block_count() const { return block_count_.load(); }
  size_t memory_bytes() const { return memory_bytes_.load(); }

  Block& block(uint32_t number) const {
    return *SegmentOf(number).blocks[number % kBlocksPerSegment];
  }
  Task& task(uint32_t index) const {
    return block(index / kTasksPerBlock).tasks[index % kTasksPerBlock];
  }

  bool Has(uint32_t index) const { return index / kTasksPerBlock < block_count(); }

  template <class Visit>
  void ForEachTask(Visit visit) const {
    for (uint32_t number = 0, count = block_count(); number < count; ++number) {
      for (Task& task : block(number).tasks) visit(task);
    }
  }

  // Steps P2 and P3 of alarm.h: a task in this block awaits a queue entry. Returns the new backlog
  // if this call raised it, otherwise 0.
  uint32_t Mark(uint32_t number, Nanos deadline) {
    Segment& segment = SegmentOf(number);
    const Nanos before = Lower(segment.block_earliest[number % kBlocksPerSegment], deadline);
    Lower(segment.earliest, deadline);
    if (before != kNever || deadline == kNever) return 0;
    return static_cast<uint32_t>(backlog_.fetch_add(1) + 1);
  }

  // About how many blocks are marked.
  uint32_t backlog() const { return static_cast<uint32_t>(std::max(backlog_.load(), 0)); }

  // No marked deadline is earlier. It may be that of a timer since cancelled or moved.
  Nanos EarliestMark() const;

  // Steps D2 and D3, for the driver only. Goes through the blocks from number `from`, clears the
  // marks at or before `horizon`, and passes those blocks to `drain`, which must mark again what it
  // leaves. Stops after `budget` of them. Returns where to go on, or 0 after the last block.
  uint32_t DrainMarked(uint32_t from, Nanos horizon, uint32_t budget,
                       absl::FunctionRef<void(Block&)> drain);

 private:
  struct Segment {
    alignas(64) Atomic<Nanos> earliest{kNever};
    alignas(64) std::array<Atomic<Nanos>, kBlocksPerSegment> block_earliest;
    std::array<Block*, kBlocksPerSegment> blocks;
  };

  Segment& SegmentOf(uint32_t number) const { return *segments_[number / kBlocksPerSegment]; }

  const uint64_t first_generation_;

  // Raised last in Grow: it publishes the block, its segment and their pointers.
  Atomic<uint32_t> block_count_{0};
  std::array<std::unique_ptr<Segment>, kMaxSegments> segments_;

  // Below 0 for a moment if the driver clears a mark before its maker has counted it.
  alignas(64) Atomic<int32_t> backlog_{0};
  Atomic<size_t> memory_bytes_{0};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_POOL_H_
