// Not public. When a sleep ends: a delay or a deadline. A delay is not turned into a deadline until
// Schedule, because a sleep may start long after it was created.

#ifndef TIMER_THREAD_INTERNAL_SLEEP_WAKE_TIME_H_
#define TIMER_THREAD_INTERNAL_SLEEP_WAKE_TIME_H_

#include <variant>

#include "timer_thread/scheduler.h"

namespace timer_thread::internal {

using WakeTime = std::variant<Delay, Deadline>;

template <class F>
TimerId Schedule(Scheduler& scheduler, WakeTime time, F callback) {
  const auto at = [&](auto when) {
    return SchedulerAccess::TrySchedule(scheduler, callback, when);
  };
  return std::visit(at, time);
}

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_SLEEP_WAKE_TIME_H_
