// Not public. When a periodic timer runs next.

#ifndef TIMER_THREAD_INTERNAL_STORE_CADENCE_H_
#define TIMER_THREAD_INTERNAL_STORE_CADENCE_H_

#include <cstdint>

#include "timer_thread/internal/base/nanos.h"
#include "timer_thread/options.h"

namespace timer_thread::internal {

struct Cadence {
  bool periodic() const { return period != 0; }

  // The tick that follows the one at `tick`, whose run returned at `now`. If the driver chose to
  // start that run `excused` late, a tick that is no more overdue than that has not been missed.
  Nanos NextTick(Nanos tick, Nanos now, Nanos excused = 0) const {
    const Nanos next = Add(tick, period);
    if (Add(next, excused) > now || missed == MissedTicks::kCatchUp) return next;
    if (missed == MissedTicks::kDelay) return Add(now, period);
    // Unsigned, because a first tick long ago can be more than 2^63 ns behind.
    const uint64_t behind = static_cast<uint64_t>(now) - static_cast<uint64_t>(tick);
    return Add(now, period - static_cast<Nanos>(behind % static_cast<uint64_t>(period)));
  }

  Nanos period = 0;  // 0 for a one-shot timer.
  MissedTicks missed = MissedTicks::kSkip;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_CADENCE_H_
