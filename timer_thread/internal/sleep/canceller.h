// Not public. Cancels a scheduler's timers, and stays safe to use after the scheduler is destroyed.

#ifndef TIMER_THREAD_INTERNAL_SLEEP_CANCELLER_H_
#define TIMER_THREAD_INTERNAL_SLEEP_CANCELLER_H_

#include "timer_thread/scheduler.h"

namespace timer_thread::internal {

class Canceller {
 public:
  explicit Canceller(const Scheduler& scheduler);
  Canceller(const Canceller&) = delete;
  Canceller& operator=(const Canceller&) = delete;
  ~Canceller();

  CancelResult Cancel(TimerId id) const;
  CancelResult CancelAndWait(TimerId id) const;

 private:
  Core& core_;  // Holds a reference.
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_SLEEP_CANCELLER_H_
