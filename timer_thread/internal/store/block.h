// Not public. A block is 64 neighbouring tasks. It is the unit in which a bucket looks for free
// tasks, the driver drains timers, and the pool commits and decommits memory.

#ifndef TIMER_THREAD_INTERNAL_STORE_BLOCK_H_
#define TIMER_THREAD_INTERNAL_STORE_BLOCK_H_

#include <cstdint>

#include "absl/numeric/bits.h"
#include "timer_thread/internal/store/segment.h"

namespace timer_thread::internal {

inline constexpr uint64_t kAllTasks = ~uint64_t{0} >> (64 - kTasksPerBlock);

inline uint32_t LowestBit(uint64_t bits) { return static_cast<uint32_t>(absl::countr_zero(bits)); }
inline uint32_t CountBits(uint64_t bits) { return static_cast<uint32_t>(absl::popcount(bits)); }

// Calls `visit` with the position of each bit that is set, from the lowest.
template <class Visit>
void ForEachBit(uint64_t bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) visit(LowestBit(bits));
}

// A reference to a block, passed by value.
struct Block {
  Task task(uint32_t i) const { return segment->task(number * kTasksPerBlock + i); }
  StateWord* states() const { return &segment->states[first_task()]; }
  uint32_t first_task() const { return number % kBlocksPerSegment * kTasksPerBlock; }

  SlabHeader& slab_header() const {
    return segment->slabs[number % kBlocksPerSegment / kBlocksPerSlab];
  }
  uint64_t bit_in_slab() const { return uint64_t{1} << number % kBlocksPerSlab; }
  bool IsCommitted() const { return (slab_header().committed.load() & bit_in_slab()) != 0; }

  Mark& mark() const { return slab_header().marks[number % kBlocksPerSlab]; }

  // Bit i is set if task i is free, which includes that its last callable is destroyed. Any thread
  // may ask, but the answer stays true only for the one that has locked the slab.
  uint64_t FreeTasks() const {
    if (!IsCommitted()) return kAllTasks;
    const StateWord* const words = states();
    uint64_t free_tasks = 0;
    // The loads do not depend on each other, so their cache misses overlap.
#pragma GCC unroll 8
    for (uint32_t i = 1; i <= kTasksPerBlock; ++i) {
      const bool is_free = task_state::CanBeArmed(words[kTasksPerBlock - i].load());
      free_tasks = free_tasks * 2 + (is_free ? 1 : 0);
    }
    return free_tasks;
  }

  Segment* segment = nullptr;
  uint32_t number = 0;  // In the whole pool.
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_BLOCK_H_
