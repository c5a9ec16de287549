#include "timer_thread/internal/sleep/canceller.h"

#include "timer_thread/internal/engine/core_access.h"
#include "timer_thread/internal/engine/ending.h"

namespace timer_thread::internal {

Canceller::Canceller(const Scheduler& scheduler)
    : core_(*CoreAccess::Of(scheduler).Ref().release()) {}

Canceller::~Canceller() { CoreUnref()(&core_); }

CancelResult Canceller::Cancel(TimerId id) const { return internal::Cancel(core_, id); }

CancelResult Canceller::CancelAndWait(TimerId id) const {
  return internal::CancelAndWait(core_, id);
}

}  // namespace timer_thread::internal
