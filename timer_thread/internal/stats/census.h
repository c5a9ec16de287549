// Not public. Counts a pool's timers from its state words, for Stats. It waits for no other thread,
// and its cost follows the number of committed blocks.

#ifndef TIMER_THREAD_INTERNAL_STATS_CENSUS_H_
#define TIMER_THREAD_INTERNAL_STATS_CENSUS_H_

#include <cstdint>

#include "timer_thread/internal/store/pool.h"

namespace timer_thread::internal {

struct Census {
  uint64_t ended = 0;     // Timers whose tasks have been released.
  uint64_t occupied = 0;  // Timers that still have a task.
  uint64_t pending = 0;
  Nanos oldest_due = kNever;  // The earliest time at which a timer that has not started came due.
};

Census TakeCensus(const Pool& pool, Nanos now);

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STATS_CENSUS_H_
