// Not public. How a timer gets its deadline. Schedule and Reschedule have the contracts that
// scheduler.h gives them.
//
// From the moment that a task is armed or moved, its callback may run and destroy the scheduler.
// Holding a bucket keeps the core alive until the deadline is announced, because Stop waits for
// every holder.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_ADMISSION_H_
#define TIMER_THREAD_INTERNAL_ENGINE_ADMISSION_H_

#include <algorithm>

#include "timer_thread/internal/engine/core.h"

namespace timer_thread::internal {

// Both pass a kNan on, which Schedule and Reschedule then refuse.
inline When After(const Core& core, Nanos delay) {
  if (delay == kNan) return {kNan, kNan};
  const Nanos now = core.Now();
  const Nanos deadline = Add(now, delay);
  return {deadline, std::max(deadline, now)};
}
inline When At(const Core& core, Nanos deadline) {
  return {deadline, core.wakeup.MayBePast(deadline) ? std::max(deadline, core.Now()) : deadline};
}

TimerId Refuse(Core& core, Refusal why);

TimerId Schedule(Core& core, When when, Cadence cadence, const CallableRef& callable);

bool Reschedule(Core& core, TimerId id, When when);

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_ADMISSION_H_
