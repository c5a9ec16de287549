// Not public. Counts a pool's timers from its state words, for Stats. It waits for nobody, and its
// cost follows the blocks that are present.

#ifndef TIMER_THREAD_INTERNAL_STATS_CENSUS_H_
#define TIMER_THREAD_INTERNAL_STATS_CENSUS_H_

#include <cstdint>

#include "timer_thread/internal/store/pool.h"

namespace timer_thread::internal {

struct Census {
  uint64_t ended = 0;     // Timers whose tasks were released: the generations that have passed.
  uint64_t occupied = 0;  // Timers that still have a task.
  uint64_t pending = 0;
  Nanos oldest_due = kNever;  // When the oldest timer came due whose run has not started.
};

Census TakeCensus(const Pool& pool, Nanos now);

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STATS_CENSUS_H_
