// Scheduler: the interface for code that needs timers. Pass it by reference.
//
// One of three drivers gives it a clock and runs its timers: TimerThread (timer_thread.h),
// PollableScheduler (pollable_scheduler.h) or ManualScheduler (manual_scheduler.h). Every method is
// thread-safe, and may be called from a callback.
//
// Time. A timer never fires early. Time is monotonic, so setting the wall clock has no effect. A
// past deadline is due at once, and a delay such as hours::max() never ends.
//
// Outcome. An accepted one-shot timer fires once, is cancelled, or is dropped by Stop or by the
// executor. Its callable is destroyed exactly once, under no lock of the library. A refused timer
// gets a false id, whose status() says why, and its callable is destroyed without being run.
//
// Callbacks. A callback never runs inside Schedule*, but another thread may finish it before
// Schedule* returns. It sees all that was written before that call. By default callbacks run one at
// a time, so a slow one delays the rest. With an executor or with ThreadOptions::spare_threads,
// callbacks of different timers may overlap. An exception that escapes from a callback, from
// on_slow_run or from the executor ends the process.
//
// On any driver, a callback may destroy its scheduler. A callable may also be its scheduler's last
// owner, whether it fires, is cancelled or is dropped. Neither a callback nor a callable's
// destructor may switch fibers: the library tracks them by thread, so CancelAndWait or Stop in
// another fiber on that thread would not wait for them.
//
// Order. The driver works in passes. A pass takes the due timers in deadline order, or in tick
// order on a wheel; where callbacks overlap, they may start in another order. Ties have no order,
// except on a ManualScheduler. A timer that is armed during a pass waits for the next, so a stream
// of new timers cannot starve due ones or Stop. If the queue runs out of memory, timers still fire,
// but for one second in no order.
//
// Progress. A thread may stall for ever, at any instruction of these methods or of an executor's
// job, and it delays no timer but its own. The driver never waits for it, and Cancel and GetStats
// return. Schedule* returns as long as any bucket is unlocked: a call locks at most one, and tries
// the others if its own is locked. Only these may wait for the stalled thread: Stop, the
// destructor, CancelAndWait, the memory allocator, and Reschedule* of a timer that the stalled
// thread is moving or whose job it is discarding.
//
// A stalled driver, which is the timer thread or a thread in RunDue or Advance, holds up all
// timers. But if the timer thread stalls in its sleep, in a callback or in the executor, a free
// spare thread takes over, and only the timer that the stalled thread had taken is held up.
//
// Memory follows the number of live timers, whichever threads arm them. It is at most the sum of:
//   - four times their peak number, at 72 bytes each (80 on a ManualScheduler);
//   - 128 KB for each bucket that has been used;
//   - about 4 KB for each thread that runs callbacks, with an executor or spare threads;
//   - what the queue takes (docs/queues.md);
//   - a fixed 56 KB, and 256 bytes for each bucket.
// On Linux, a scheduler above about 4 MB returns its unused pages to the system within 30 s.
// Each surviving timer keeps up to two pages resident, so if a scattered 1% of a peak survive,
// about half of the peak's memory stays. A process that locks its memory (mlockall) gets none back,
// and grows in steps of 5 MB. A scheduler has space for 2^27 (134 million) timers. When it
// cannot grow, each Schedule* searches 65,536 tasks for a free one, and so may miss the last few.
//
// Plugins. A plugin that links the same version of the library may use its host's scheduler. It may
// be unloaded once its callables are destroyed, as they are when CancelAndWait returns.
//
// Fork. The child's copy of a scheduler refuses new timers, finds no old ones and never hangs. It
// does not run or destroy the parent's callables. Create a new scheduler in the child.

#ifndef TIMER_THREAD_SCHEDULER_H_
#define TIMER_THREAD_SCHEDULER_H_

#include <chrono>
#include <optional>
#include <utility>

#include "timer_thread/clock.h"  // IWYU pragma: export
#include "timer_thread/internal/base/callable.h"
#include "timer_thread/internal/engine/scheduler_access.h"
#include "timer_thread/options.h"   // IWYU pragma: export
#include "timer_thread/stats.h"     // IWYU pragma: export
#include "timer_thread/timer_id.h"  // IWYU pragma: export

namespace timer_thread {

class Scheduler {
 public:
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  // Calls Stop.
  virtual ~Scheduler();

  TimePoint Now() const;

  // Now() + delay, saturating at TimePoint::max(). The plain sum could overflow, and would then be
  // due at once. NaN gives TimePoint::min().
  TimePoint DeadlineAfter(Delay delay) const;

  // Now() plus the distance from the system's wall clock to `time`, on a ManualScheduler too. It
  // rounds up and saturates. Setting the wall clock later does not move the result.
  TimePoint DeadlineFrom(absl::Time time) const;
  TimePoint DeadlineFrom(std::chrono::system_clock::time_point time) const;

  // The time until `deadline`, to pass on as a budget: 0 if it is past or NaN, and
  // nanoseconds::max() for TimePoint::max(). A plain difference would overflow for a distant past.
  std::chrono::nanoseconds TimeLeft(Deadline deadline) const;

  // Runs `callback` once. An empty callback and a NaN time are refused.
  TimerId ScheduleAt(Deadline deadline, Callback callback);
  TimerId ScheduleAfter(Delay delay, Callback callback);

  // The same for a lambda, a function or an object, which is stored without a Callback around it.
  // These names are overloaded, so to pass one to bind_front or the like, call it from a lambda.
  template <class F, internal::IfCallable<F> = 0>
  TimerId ScheduleAt(Deadline deadline, F callback) {
    return internal::WithCallableRef(callback, [&](const auto& f) { return Submit(deadline, f); });
  }
  template <class F, internal::IfCallable<F> = 0>
  TimerId ScheduleAfter(Delay delay, F callback) {
    return internal::WithCallableRef(callback, [&](const auto& f) { return Submit(delay, f); });
  }

  // Runs `callback` every `period`, which must be positive, starting at Now() + period or `first`.
  // The ticks do not drift, and two runs of one timer never overlap.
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

  // Moves a timer, which keeps its id and its callable. True means that its next run is at the new
  // time, from which a periodic timer then counts its periods. False means that nothing changed:
  // the time is NaN, or the timer has ended or is in its last run (as any running one-shot is).
  // If the timer is due and the new time is past too, it keeps its turn, in the executor as well.
  bool RescheduleAt(TimerId id, Deadline deadline);
  bool RescheduleAfter(TimerId id, Delay delay);

  // When the timer is to run next, which is in the past if it is overdue. Empty if the timer has
  // ended or is in its last run.
  std::optional<TimePoint> DeadlineOf(TimerId id) const;

  // Never waits. A null or stale id gives kNotFound. After kCancelled or kNotFound, the caller sees
  // all that earlier runs wrote. With kCancelled, the callable's destructor has run inside this
  // call. That destructor may use the scheduler, and may destroy it.
  CancelResult Cancel(TimerId id);

  // Cancel, but it returns only once the callable is destroyed, so what that refers to can be
  // freed. It does not wait if the calling thread is itself running or destroying that callable. It
  // deadlocks if the callback waits for the caller, for instance for a mutex that the caller holds.
  CancelResult CancelAndWait(TimerId id);

  // The timer whose callback this thread is in, or a null id. A callback that needs its own id
  // must use this: it may run before Schedule* has returned the id.
  TimerId CurrentTimer() const;

  // Refuses new timers and drops the pending ones. Every call, concurrent ones too, returns only
  // when no callback is running, the callables are destroyed and the executor will not be called
  // again. The exception is a call from this scheduler's executor, callbacks or callables'
  // destructors: it waits for nothing, so callbacks on other threads may still be running and must
  // not use a scheduler that has been destroyed. On TimerThread::Global(), Stop does nothing.
  void Stop();

  // True once Stop has begun, and in a forked child.
  bool IsStopped() const;

  // Takes no lock. It reads the state of every timer, so its cost grows with their number. The
  // first time that it names a plain function, it opens the program's file; the library opens it
  // only for this and for SchedulerOptions::on_slow_run. All zero in a forked child.
  Stats GetStats() const;

 protected:
  Scheduler(internal::Core& core, internal::DriverInfo::Kind driver)
      : core_(Ref(core)), driver_info_{driver} {}

  internal::Core& core() const { return *core_; }

  void IgnoreStop() { ignores_stop_ = true; }

 private:
  friend internal::SchedulerAccess;
  friend class TimerGroup;

  TimerId Submit(Deadline deadline, const internal::CallableRef& callable);
  TimerId Submit(Delay delay, const internal::CallableRef& callable);
  TimerId Submit(Deadline first, Delay period, MissedTicks missed,
                 const internal::CallableRef& callable);

  const internal::CoreRef core_;
  bool ignores_stop_ = false;
  internal::DriverInfo driver_info_;
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_SCHEDULER_H_
