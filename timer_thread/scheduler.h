// Scheduler: what code that needs timers takes by reference.
//
// A Scheduler has no thread and no clock of its own. One of three drivers supplies them:
// TimerThread (timer_thread.h), PollableScheduler (pollable_scheduler.h) or ManualScheduler
// (manual_scheduler.h). Every method is thread-safe, and may be called from a callback.
//
// Time. A timer never fires early. Time is monotonic: a step of the wall clock changes nothing. A
// past deadline is due at once, and hours::max() waits for ever.
//
// Outcome. An accepted one-shot timer fires once, is cancelled, or is dropped by Stop or by the
// executor. Its callable is destroyed exactly once, under no lock of the library. A refused timer
// gets a false id, whose status() says why; its callable is destroyed without a run.
//
// Callbacks never run inside Schedule*, though they may finish before it returns. They see all
// that preceded it. With no executor they run one at a time, so a slow one delays the rest. An
// exception that escapes one ends the process. A callback that runs on a fiber must not switch
// fibers before it returns.
//
// Order. Due timers run in passes, in deadline order (on a wheel: tick order). Ties have no order.
// What is armed during a pass waits for the next, so nothing can hold off due timers or Stop.
//
// Memory follows the peak number of live timers, and is released on destruction. A scheduler holds
// up to 2^27 (134 million) timers.
//
// After fork, the child's copy refuses new timers, finds no old ones and never hangs. It does not
// run or destroy the parent's callables. Create a new scheduler in the child.

#ifndef TIMER_THREAD_SCHEDULER_H_
#define TIMER_THREAD_SCHEDULER_H_

#include <chrono>
#include <cstdint>
#include <type_traits>

#include "timer_thread/clock.h"  // IWYU pragma: export
#include "timer_thread/internal/base/plain_callable.h"
#include "timer_thread/options.h"   // IWYU pragma: export
#include "timer_thread/stats.h"     // IWYU pragma: export
#include "timer_thread/timer_id.h"  // IWYU pragma: export

namespace timer_thread {
namespace internal {
class Canceller;
class Core;
}  // namespace internal

class Scheduler {
 public:
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  // Calls Stop.
  virtual ~Scheduler();

  TimePoint Now() const;

  // Now() + delay, saturating at TimePoint::max(), where the plain sum would overflow and be due at
  // once. NaN gives TimePoint::min().
  TimePoint DeadlineAfter(Delay delay) const;

  // The deadline at which the wall clock, as it stands now, reaches `time`. It rounds late and
  // saturates, and a later step of that clock changes nothing. On virtual time too, the distance is
  // that from the system's wall clock.
  TimePoint DeadlineFrom(absl::Time time) const;
  TimePoint DeadlineFrom(std::chrono::system_clock::time_point time) const;

  // Runs `callback` once. An empty callback and a NaN time are refused.
  TimerId ScheduleAt(Deadline deadline, Callback callback);
  TimerId ScheduleAfter(Delay delay, Callback callback);

  // The same, a few nanoseconds sooner, for a trivially copyable lambda of up to two pointers.
  // (Being overloaded, these names go to bind_front and the like only inside a lambda.)
  template <class F, std::enable_if_t<internal::PlainCallable::kFits<F>, int> = 0>
  TimerId ScheduleAt(Deadline deadline, F callback) {
    const auto [low, high] = Plain::Pack(callback);
    return SchedulePlainAt(deadline, Plain::Invoke<F>, low, high);
  }
  template <class F, std::enable_if_t<internal::PlainCallable::kFits<F>, int> = 0>
  TimerId ScheduleAfter(Delay delay, F callback) {
    const auto [low, high] = Plain::Pack(callback);
    return SchedulePlainAfter(delay, Plain::Invoke<F>, low, high);
  }

  // Runs `callback` every `period`, which must be positive, from Now() + period or from `first`.
  // The ticks do not drift, and runs never overlap.
  TimerId ScheduleEvery(Delay period, Callback callback, MissedTicks missed = MissedTicks::kSkip);
  TimerId ScheduleEvery(Deadline first, Delay period, Callback callback,
                        MissedTicks missed = MissedTicks::kSkip);

  // Moves a timer, which keeps its id and its callable. True: the next run is at the new time, and
  // a periodic timer takes its phase from it. False, and nothing changed: the timer has ended, is
  // in its last run (as a one-shot that has started is), or the time is NaN.
  bool RescheduleAt(TimerId id, Deadline deadline);
  bool RescheduleAfter(TimerId id, Delay delay);

  // Never waits for a callback. After kCancelled or kNotFound, all that earlier runs wrote is
  // visible. A null or stale id gives kNotFound. The callable's destructor runs inside this call;
  // it may use the scheduler, but must not destroy it.
  CancelResult Cancel(TimerId id);

  // Returns Cancel's result once the callable is destroyed, so that what it refers to can be freed.
  // It does not wait when this very thread is running or destroying that callable. It deadlocks if
  // the callback waits for the caller, for instance for a mutex that the caller holds.
  CancelResult CancelAndWait(TimerId id);

  // The timer whose callback this thread is in, or a null id. A callback that needs its own id
  // must use this: it may run before Schedule* has returned the id.
  TimerId CurrentTimer() const;

  // Refuses new timers and drops the pending ones. Every call, concurrent ones too, returns only
  // when no callback is running, the callables are destroyed and the executor will not be called
  // again. It does not wait when called from one of this scheduler's callbacks, from a callable's
  // destructor or from the executor.
  void Stop();

  // True once Stop has begun, and in a forked child.
  bool IsStopped() const;

  // Takes no lock that Schedule* or Cancel takes. It reads every task, so its cost follows the
  // peak number of timers. All zero in a forked child.
  Stats GetStats() const;

 protected:
  // Takes a reference to `core`.
  explicit Scheduler(internal::Core& core);

  internal::Core& core() const { return core_; }

  void IgnoreStop() { ignores_stop_ = true; }

 private:
  friend class internal::Canceller;
  using Plain = internal::PlainCallable;

  TimerId SchedulePlainAt(Deadline deadline, Plain::Invoker invoke, uintptr_t low, uintptr_t high);
  TimerId SchedulePlainAfter(Delay delay, Plain::Invoker invoke, uintptr_t low, uintptr_t high);

  internal::Core& core_;
  bool ignores_stop_ = false;
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_SCHEDULER_H_
