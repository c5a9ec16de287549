// Not public. In a header of its own, so that tests/explore can replace it.

#ifndef TIMER_THREAD_INTERNAL_IDLE_LONGEST_SPIN_H_
#define TIMER_THREAD_INTERNAL_IDLE_LONGEST_SPIN_H_

#include "timer_thread/internal/base/nanos.h"

namespace timer_thread::internal {

// How long a tracker's timer spins for the tracker's mutex: enough to outlast a holder that is on a
// CPU. With a single try, busy callers would cut each run of a mass expiry short after a few
// reports.
inline constexpr Nanos kLongestSpin = 10 * kMicrosecond;

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_IDLE_LONGEST_SPIN_H_
