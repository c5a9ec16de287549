// Not public. What the thread of a TimerThread does: a pass, a sleep, and again.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_THREAD_LOOP_H_
#define TIMER_THREAD_INTERNAL_ENGINE_THREAD_LOOP_H_

#include "timer_thread/internal/engine/dispatcher.h"
#include "timer_thread/internal/engine/futex_waker.h"

namespace timer_thread::internal {

// As in ThreadOptions.
struct SleepRules {
  Nanos slack;
  Nanos min_wake_interval;
};

// Returns once the scheduler has stopped.
void RunThreadLoop(Dispatcher& dispatcher, FutexWaker& waker, SleepRules rules);

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_THREAD_LOOP_H_
