// Not public. What a timer thread does: a pass, a sleep, and again.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_THREAD_LOOP_H_
#define TIMER_THREAD_INTERNAL_ENGINE_THREAD_LOOP_H_

#include <optional>

#include "timer_thread/internal/engine/dispatcher.h"
#include "timer_thread/internal/engine/futex_waker.h"

namespace timer_thread::internal {

// As in ThreadOptions.
struct SleepRules {
  std::optional<Nanos> spin;  // As in FutexWaker::Sleep.
  Nanos slack;
  Nanos min_wake_interval;
};

// Puts one thread to sleep between its passes. After a pass that ran timers, the thread pauses for
// min_wake_interval, so that it serves a dense stream of them in batches.
class PassWaiter {
 public:
  PassWaiter(Core& core, FutexWaker& waker, SleepRules rules)
      : core_(core), waker_(waker), rules_(rules) {}

  // Only for a pass that ran a timer. The others must not make a lone timer late.
  void StartPause(Nanos pass_time) { pause_until_ = Add(pass_time, rules_.min_wake_interval); }

  // Returns at once if a pass is needed already. Otherwise it returns when one is needed and the
  // pause is over, or when the scheduler stops.
  void SleepUntilNeeded();

 private:
  Core& core_;
  FutexWaker& waker_;
  const SleepRules rules_;
  Nanos pause_until_ = kLongAgo;
};

// For a thread that has no spares. It returns once the scheduler has stopped.
void RunThreadLoop(Dispatcher& dispatcher, FutexWaker& waker, SleepRules rules);

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_THREAD_LOOP_H_
