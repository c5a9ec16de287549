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
// exception that escapes one, a slow-callback hook or the executor ends the process. On any driver,
// a callback may destroy its scheduler, and its callable may be the scheduler's last owner. On a
// fiber, neither a callback nor a callable's destructor may switch fibers: another fiber on that
// thread would be taken for it, and its CancelAndWait or Stop would not wait.
//
// Order. Due timers run in passes, in deadline order (on a wheel: tick order). Ties have no order,
// except on a ManualScheduler. What is armed during a pass waits for the next, so nothing can hold
// off due timers or Stop. If the queue cannot get memory, timers still fire, but for a second in no
// order.
//
// Progress. A thread that stops for ever, at any instruction of any of these calls or of an
// executor's job, delays no timer but its own. The driver never waits for it, Cancel and GetStats
// return, and Schedule* returns while any bucket is free. (A call holds at most one. A bucket's
// lock has no sleepers: a thread that finds it taken tries the others, and backs off only if all
// are.) These may wait for it: Stop, destruction, CancelAndWait, a move of a timer that it is
// moving or whose job it is discarding, and the allocator with its own locks. A thread in RunDue or
// Advance is the driver, and holds up all timers.
//
// Memory follows the live timers, whichever threads arm them. It is at most the sum of:
//   - four times their peak number, at 72 bytes each (80 on a ManualScheduler);
//   - 128 KB for each bucket that has been used;
//   - what the queue takes (docs/queues.md);
//   - a fixed 56 KB, and 256 bytes for each bucket.
// On Linux, a scheduler above 4 MB gives back within 30 s the pages that it no longer uses. A timer
// that outlives its neighbours keeps up to two pages resident. So if a scattered 1% of a peak
// survive, about half of the peak's memory stays. A process that locks its memory gets none back,
// and takes it in steps of 5 MB. The limit is 2^27 (134 million) timers.
//
// A plugin that links the same version of the library may use its host's scheduler, and may be
// unloaded once its callables are destroyed, as they are when CancelAndWait returns.
//
// After fork, the child's copy refuses new timers, finds no old ones and never hangs. It does not
// run or destroy the parent's callables. Create a new scheduler in the child.

#ifndef TIMER_THREAD_SCHEDULER_H_
#define TIMER_THREAD_SCHEDULER_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>

#include "timer_thread/clock.h"  // IWYU pragma: export
#include "timer_thread/internal/base/callable.h"
#include "timer_thread/internal/base/driver_info.h"
#include "timer_thread/options.h"   // IWYU pragma: export
#include "timer_thread/stats.h"     // IWYU pragma: export
#include "timer_thread/timer_id.h"  // IWYU pragma: export

namespace timer_thread {
namespace internal {
class Core;
struct CoreAccess;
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

  // What is left of a deadline, to pass on as a budget: 0 if it is past or NaN, and
  // nanoseconds::max() if it is never. The plain difference would overflow for a distant past.
  std::chrono::nanoseconds TimeLeft(Deadline deadline) const;

  // Runs `callback` once. An empty callback and a NaN time are refused.
  TimerId ScheduleAt(Deadline deadline, Callback callback);
  TimerId ScheduleAfter(Delay delay, Callback callback);

  // The same for a lambda, a function or an object, which is stored as it is: see Callback. (Being
  // overloaded, these names go to bind_front and the like only inside a lambda.)
  template <class F, internal::IfCallable<F> = 0>
  TimerId ScheduleAt(Deadline deadline, F callback) {
    return internal::WithCallableRef(callback, [&](const auto& f) { return Submit(deadline, f); });
  }
  template <class F, internal::IfCallable<F> = 0>
  TimerId ScheduleAfter(Delay delay, F callback) {
    return internal::WithCallableRef(callback, [&](const auto& f) { return Submit(delay, f); });
  }

  // Runs `callback` every `period`, which must be positive, from Now() + period or from `first`.
  // The ticks do not drift, and runs never overlap.
  TimerId ScheduleEvery(Delay period, Callback callback, MissedTicks missed = MissedTicks::kSkip);
  TimerId ScheduleEvery(Deadline first, Delay period, Callback callback,
                        MissedTicks missed = MissedTicks::kSkip);

  template <class F, internal::IfCallable<F> = 0>
  TimerId ScheduleEvery(Delay period, F callback, MissedTicks missed = MissedTicks::kSkip) {
    return ScheduleEvery(DeadlineAfter(period), period, std::move(callback), missed);
  }
  template <class F, internal::IfCallable<F> = 0>
  TimerId ScheduleEvery(Deadline first, Delay period, F callback,
                        MissedTicks missed = MissedTicks::kSkip) {
    return internal::WithCallableRef(
        callback, [&](const auto& f) { return Submit(first, period, missed, f); });
  }

  // Moves a timer, which keeps its id and its callable. True: the next run is at the new time, and
  // a periodic timer takes its phase from it. False, and nothing changed: the timer has ended, is
  // in its last run (as a one-shot that has started is), or the time is NaN. A timer that is due
  // keeps its turn, and its place in the executor, if the new time is past as well.
  bool RescheduleAt(TimerId id, Deadline deadline);
  bool RescheduleAfter(TimerId id, Delay delay);

  // When the timer runs next, as things stand: a time in the past if it is overdue. Empty if the
  // timer has ended or is in its last run.
  std::optional<TimePoint> DeadlineOf(TimerId id) const;

  // Never waits. After kCancelled or kNotFound, all that earlier runs wrote is visible. A null or
  // stale id gives kNotFound. The callable's destructor runs inside this call; it may use the
  // scheduler, but must not destroy it.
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
  // destructor or from the executor. On TimerThread::Global() it does nothing.
  void Stop();

  // True once Stop has begun, and in a forked child.
  bool IsStopped() const;

  // Takes no lock. It reads every task that is in memory, so its cost follows the number of timers.
  // To name a plain function for the first time it opens the program's file, which nothing else
  // does but SchedulerOptions::on_slow_run. All zero in a forked child.
  Stats GetStats() const;

 protected:
  // Takes a reference to `core`.
  explicit Scheduler(internal::Core& core);

  internal::Core& core() const { return core_; }

  void IgnoreStop() { ignores_stop_ = true; }

 private:
  friend internal::CoreAccess;
  friend internal::DriverInfo;
  friend class TimerGroup;

  TimerId Submit(Deadline deadline, const internal::CallableRef& callable);
  TimerId Submit(Delay delay, const internal::CallableRef& callable);
  TimerId Submit(Deadline first, Delay period, MissedTicks missed,
                 const internal::CallableRef& callable);

  internal::Core& core_;
  bool ignores_stop_ = false;
  internal::DriverInfo driver_info_;
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_SCHEDULER_H_
