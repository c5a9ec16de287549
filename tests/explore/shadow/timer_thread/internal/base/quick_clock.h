// Stands in for the library's quick_clock.h: the modelled machine has no cycle counter.

#ifndef TIMER_THREAD_INTERNAL_BASE_QUICK_CLOCK_H_
#define TIMER_THREAD_INTERNAL_BASE_QUICK_CLOCK_H_

#include "timer_thread/internal/base/platform.h"

namespace timer_thread::internal {

inline Nanos QuickDeadline(ClockAnchor& /*anchor*/, Nanos delay, Site site = Site::Here()) {
  return Add(MonotonicNow(site), delay);
}

inline bool TryReadTicks(const ClockAnchor& /*anchor*/, Nanos delay, uint64_t& /*ticks*/) {
  return delay != kNan;
}

// Succeeds, so that scenarios take the path that most real calls take.
inline bool TryQuickDeadline(ClockAnchor& anchor, Nanos delay, uint64_t /*ticks*/, Nanos& deadline,
                             Site site = Site::Here()) {
  deadline = QuickDeadline(anchor, delay, site);
  return true;
}

class RunClock {
 public:
  Nanos Now(Site site = Site::Here()) { return MonotonicNow(site); }
  Nanos Exact(Site site = Site::Here()) { return MonotonicNow(site); }
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_QUICK_CLOCK_H_
