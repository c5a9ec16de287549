// Not public. Tasks are handed to buckets, drained and given back a block at a time.
//
// A block has one holder at a time: a bucket, one of the depot's shelves, or a thread that is
// taking it from one of those to another. Only the holder arms its tasks or gives its memory back.
// Anyone may read its state words, or end its timers.

#ifndef TIMER_THREAD_INTERNAL_STORE_BLOCK_H_
#define TIMER_THREAD_INTERNAL_STORE_BLOCK_H_

#include <cstdint>

#include "absl/numeric/bits.h"
#include "timer_thread/internal/store/segment.h"

namespace timer_thread::internal {

inline constexpr uint32_t kNoBlock = ~uint32_t{0};
inline constexpr uint64_t kAllTasks = ~uint64_t{0} >> (64 - kTasksPerBlock);
inline constexpr uint64_t kAllBlocksOfSlab = ~uint64_t{0} >> (64 - kBlocksPerSlab);

inline uint32_t LowestBit(uint64_t bits) { return static_cast<uint32_t>(absl::countr_zero(bits)); }
inline uint32_t CountBits(uint64_t bits) { return static_cast<uint32_t>(absl::popcount(bits)); }

// Calls `visit` with the position of each bit that is set, from the lowest.
template <class Visit>
void ForEachBit(uint64_t bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) visit(LowestBit(bits));
}

// In a set of the blocks of a slab.
constexpr uint64_t BitOfBlock(uint32_t number) { return uint64_t{1} << number % kBlocksPerSlab; }

// A block that is at least three eighths free is worth refilling. The others are crowded. A lower
// threshold would take less memory under random cancels, and more refills.
inline bool IsRoomy(uint64_t free_tasks) { return CountBits(free_tasks) * 8 >= kTasksPerBlock * 3; }

// A reference to a block, passed by value.
struct Block {
  Task task(uint32_t i) const { return segment->task(number * kTasksPerBlock + i); }
  StateWord* states() const { return &segment->states[first_task()]; }
  uint32_t first_task() const { return number % kBlocksPerSegment * kTasksPerBlock; }

  // Bit i is set if task i is free: its last callable is destroyed, and only the block's holder can
  // change that. The loads do not depend on each other, so their cache misses overlap.
  uint64_t FreeTasks() const {
    const StateWord* const words = states();
    uint64_t free_tasks = 0;
#pragma GCC unroll 8
    for (uint32_t i = 1; i <= kTasksPerBlock; ++i) {
      const bool is_free = task_state::CanBeArmed(words[kTasksPerBlock - i].load());
      free_tasks = free_tasks * 2 + (is_free ? 1 : 0);
    }
    return free_tasks;
  }

  void PrefetchStates() const {
    for (uint32_t i = 0; i < kTasksPerBlock; i += 64 / sizeof(uint64_t)) {
      __builtin_prefetch(states() + i);
    }
  }

  // See engine/wakeup.h.
  Atomic<Nanos>& mark() const { return segment->block_marks[number % kBlocksPerSegment]; }

  // What its tasks' generations count from.
  Atomic<uint64_t>& first_generation() const {
    return segment->first_generations[number % kBlocksPerSegment];
  }

  Segment* segment = nullptr;
  uint32_t number = kNoBlock;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_BLOCK_H_
