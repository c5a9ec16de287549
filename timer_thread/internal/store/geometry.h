// Not public. How tasks are grouped: a pool has segments, a segment has slabs, a slab has blocks,
// and a block has tasks. tests/explore replaces this file with one that has tiny sizes.

#ifndef TIMER_THREAD_INTERNAL_STORE_GEOMETRY_H_
#define TIMER_THREAD_INTERNAL_STORE_GEOMETRY_H_

#include <cstdint>

namespace timer_thread::internal {

// At most 64, so that a block's free tasks fit a bitmask. A block's bodies fill one 4 KB page.
inline constexpr uint32_t kTasksPerBlock = 64;

// A slab's state words fill one 4 KB page, so two buckets do not write to one page. If
// they did, each core's hardware prefetcher would keep taking the other's cache lines.
inline constexpr uint32_t kBlocksPerSlab = 8;

inline constexpr uint32_t kSlabsPerSegment = 128;
inline constexpr uint32_t kMaxSegments = 2048;

// With this many blocks committed (4 MB), the driver wakes now and then to decommit unused ones.
inline constexpr uint32_t kLargePoolBlocks = 911;

// The low bits of an id are its task's index. The rest are the task's generation.
inline constexpr int kIndexBits = 27;

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_GEOMETRY_H_
