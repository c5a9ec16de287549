// Not public. When a sleep ends: a delay or a deadline. A delay is not turned into a deadline until
// Schedule, because a sleep may start long after it was created.

#ifndef TIMER_THREAD_INTERNAL_SLEEP_WAKE_TIME_H_
#define TIMER_THREAD_INTERNAL_SLEEP_WAKE_TIME_H_

#include <utility>
#include <variant>

#include "timer_thread/scheduler.h"

namespace timer_thread::internal {

class WakeTime {
 public:
  explicit WakeTime(Delay delay) : time_(delay) {}
  explicit WakeTime(Deadline deadline) : time_(deadline) {}

  template <class F>
  TimerId Schedule(Scheduler& scheduler, F callback) const {
    if (const Delay* delay = std::get_if<Delay>(&time_)) {
      return scheduler.ScheduleAfter(*delay, std::move(callback));
    }
    return scheduler.ScheduleAt(std::get<Deadline>(time_), std::move(callback));
  }

 private:
  std::variant<Delay, Deadline> time_;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_SLEEP_WAKE_TIME_H_
