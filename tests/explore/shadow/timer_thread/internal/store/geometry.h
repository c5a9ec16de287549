// Stands in for the library's geometry.h: so small that a few timers reach reuse, a steal, a
// second segment, a trim and a full pool.

#ifndef TIMER_THREAD_INTERNAL_STORE_GEOMETRY_H_
#define TIMER_THREAD_INTERNAL_STORE_GEOMETRY_H_

#include <cstdint>

namespace timer_thread::internal {

inline constexpr uint32_t kTasksPerBlock = 2;
inline constexpr uint32_t kBlocksPerSlab = 2;
inline constexpr uint32_t kSlabsPerSegment = 1;
inline constexpr uint32_t kMaxSegments = 3;
inline constexpr uint32_t kLargePoolBlocks = 3;
inline constexpr int kIndexBits = 27;

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_GEOMETRY_H_
