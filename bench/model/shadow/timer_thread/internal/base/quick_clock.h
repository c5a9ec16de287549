// Stands in for the library's quick_clock.h. A core's clock is its own, and moves no cache line.

#ifndef TIMER_THREAD_INTERNAL_BASE_QUICK_CLOCK_H_
#define TIMER_THREAD_INTERNAL_BASE_QUICK_CLOCK_H_

#include "timer_thread/internal/base/platform.h"

namespace timer_thread::internal {

inline Nanos QuickDeadline(ClockAnchor& /*anchor*/, Nanos delay) {
  return Add(model::Now(), delay);
}

inline bool TryReadTicks(const ClockAnchor& /*anchor*/, Nanos delay, uint64_t& /*ticks*/) {
  return delay != kNan;
}

inline bool TryQuickDeadline(ClockAnchor& anchor, Nanos delay, uint64_t /*ticks*/,
                             Nanos& deadline) {
  deadline = QuickDeadline(anchor, delay);
  return true;
}

struct RunClock {
  static Nanos Now() { return model::Now(); }
  static Nanos Exact() { return model::Now(); }
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_QUICK_CLOCK_H_
