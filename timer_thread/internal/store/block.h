// Not public. Tasks are handed to buckets, drained and given back a block at a time.

#ifndef TIMER_THREAD_INTERNAL_STORE_BLOCK_H_
#define TIMER_THREAD_INTERNAL_STORE_BLOCK_H_

#include <cstdint>

#include "absl/numeric/bits.h"
#include "timer_thread/internal/store/geometry.h"
#include "timer_thread/internal/store/task.h"

namespace timer_thread::internal {

inline constexpr uint32_t kNoBlock = ~uint32_t{0};
inline constexpr uint64_t kAllTasks = ~uint64_t{0} >> (64 - kTasksPerBlock);

// Calls `visit` with the position of each bit that is set, from the lowest.
template <class Visit>
void ForEachBit(uint64_t bits, Visit visit) {
  for (; bits != 0; bits &= bits - 1) visit(static_cast<uint32_t>(absl::countr_zero(bits)));
}

inline uint32_t CountBits(uint64_t bits) { return static_cast<uint32_t>(absl::popcount(bits)); }

// A block that is at least half free is worth refilling. The others are crowded; but see Depot.
inline bool IsRoomy(uint64_t free_tasks) { return CountBits(free_tasks) * 2 >= kTasksPerBlock; }

// A crowded block that is not packed is tight.
inline bool IsPacked(uint64_t free_tasks) { return CountBits(free_tasks) * 6 < kTasksPerBlock; }

// A reference to a block, passed by value.
struct Block {
  uint32_t number() const { return first_index / kTasksPerBlock; }
  Task task(uint32_t i) const { return {states[i], bodies[i], first_index + i}; }

  // Bit i is set if task i is free: its last callable is destroyed, and only the block's holder can
  // change that. The loads do not depend on each other, so their cache misses overlap.
  uint64_t FreeTasks() const {
    uint64_t taken = ~uint64_t{0};
#pragma GCC unroll 64
    for (uint32_t i = 1; i <= kTasksPerBlock; ++i) {
      taken = taken * 2 + (states[kTasksPerBlock - i].load() & 1);
    }
    return ~taken;
  }

  void PrefetchStates() const {
    for (uint32_t i = 0; i < kTasksPerBlock; i += 64 / sizeof(uint64_t))
      __builtin_prefetch(&states[i]);
  }

  // For tasks about to be armed. Most bodies are never read, so they are fetched as data that will
  // not be used again, which leaves the outer caches to the state words. Row: real/131k.
  void PrefetchBodies(uint64_t tasks) const {
    ForEachBit(tasks, [this](uint32_t i) { __builtin_prefetch(&bodies[i], 0, 0); });
  }

  StateWord* states = nullptr;
  Body* bodies = nullptr;
  uint32_t first_index = 0;

  // The words of steps P2 and P3 in engine/wakeup.h.
  Atomic<Nanos>* mark = nullptr;
  Atomic<Nanos>* segment_mark = nullptr;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_BLOCK_H_
