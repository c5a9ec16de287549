// Not public. How tasks are grouped, and how an id is laid out. tests/explore shrinks the groups.

#ifndef TIMER_THREAD_INTERNAL_STORE_GEOMETRY_H_
#define TIMER_THREAD_INTERNAL_STORE_GEOMETRY_H_

#include <cstdint>

namespace timer_thread::internal {

inline constexpr uint32_t kTasksPerBlock = 64;  // At most 64: a block's free tasks fit a word.
inline constexpr uint32_t kBlocksPerSlab = 64;  // At most 64: a set of a slab's blocks fits a word.
inline constexpr uint32_t kSlabsPerSegment = 16;
inline constexpr uint32_t kMaxSegments = 2048;

// A bucket keeps at most this many blocks to itself: 126 KB, which is enough for 1,300 requests in
// flight. With more, blocks pass through the depot, and so from core to core.
inline constexpr uint32_t kMaxBlocksPerBucket = 28;

// From this many blocks in memory, 4 MB, the driver wakes now and then to give unused ones back.
inline constexpr uint32_t kLargePoolBlocks = 911;

// An id is a task's index in these low bits, below the task's generation.
inline constexpr int kIndexBits = 27;

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_GEOMETRY_H_
