// Not public. How tasks are grouped, and how an id is laid out. tests/explore shrinks the groups.

#ifndef TIMER_THREAD_INTERNAL_STORE_GEOMETRY_H_
#define TIMER_THREAD_INTERNAL_STORE_GEOMETRY_H_

#include <cstdint>

namespace timer_thread::internal {

inline constexpr uint32_t kTasksPerBlock = 64;  // At most 64: a block's free tasks fit a word.
inline constexpr uint32_t kBlocksPerSlab = 64;  // At most 64: a set of a slab's blocks fits a word.
inline constexpr uint32_t kSlabsPerSegment = 16;
inline constexpr uint32_t kMaxSegments = 2048;

// The pool itself points to this many slabs, 2M tasks, so one load leads from an id to its slab.
// The others take two, through their segment. Each adds to the time of a cancel. Row: real/1024.
inline constexpr uint32_t kFirstSlabs = 512;

// A bucket keeps at most this many blocks to itself: enough for 8,000 requests in flight. Blocks
// that pass through the depot change hands, and their state words are then shared between cores.
inline constexpr uint32_t kMaxBlocksPerBucket = 256;

// From this many blocks in memory, 4 MB, the driver wakes now and then to give unused ones back.
inline constexpr uint32_t kLargePoolBlocks = 911;

// An id is a task's index in these low bits, below the task's generation.
inline constexpr int kIndexBits = 27;

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_GEOMETRY_H_
