// TimerGroup: the timers of one connection or one parent call, which end together.
//
//   class Connection {
//     void Call() { timeouts_.ScheduleAfter(100ms, [this] { OnTimeout(); }); }
//     ...
//     TimerGroup timeouts_{scheduler};  // Last, so that it is destroyed first.
//   };
//
// Every method is thread-safe, and may be called from a callback. A callback may also destroy the
// group. The scheduler must outlive the group. A group's timer is an ordinary one: its id works
// with every method of the scheduler, and Stats counts it.
//
// Memory follows the live timers, and an empty group takes under 128 bytes. The group adds a
// pointer to each callable, so a callable of up to 24 bytes needs no allocation.
//
// Progress. Each group has one lock, and groups share no state. Running or cancelling a timer never
// waits for that lock. Schedule*, CancelAll, Close and the destructor do, also in a callback, so
// they can be held up by a stalled thread that is scheduling or cancelling in the same group. Their
// cost is amortized, as in a std::vector: now and then, a call or the end of a timer takes time in
// proportion to the size of the group.
//
// After fork, the child's copy refuses new timers, and CancelAll and Close do nothing.

#ifndef TIMER_THREAD_TIMER_GROUP_H_
#define TIMER_THREAD_TIMER_GROUP_H_

#include <type_traits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "timer_thread/internal/group/grouped.h"
#include "timer_thread/scheduler.h"  // IWYU pragma: export

namespace timer_thread {

class TimerGroup {
 public:
  // If memory has run out, the group refuses every timer.
  explicit TimerGroup(Scheduler& scheduler);
  TimerGroup(const TimerGroup&) = delete;
  TimerGroup& operator=(const TimerGroup&) = delete;

  // Closes the group, and waits for every callback but the one that it is called from.
  ~TimerGroup();

  // As in Scheduler. After CancelAll or Close, Schedule* refuses with FailedPrecondition.
  template <class F = Callback>
  TimerId ScheduleAt(Deadline deadline, F callback) {
    return Schedule(callback, deadline);
  }
  template <class F = Callback>
  TimerId ScheduleAfter(Delay delay, F callback) {
    return Schedule(callback, delay);
  }
  template <class F = Callback>
  TimerId ScheduleEvery(Delay period, F callback, MissedTicks missed = MissedTicks::kSkip) {
    return Schedule(callback, Deadline(scheduler_.DeadlineAfter(period)), period, missed);
  }
  template <class F = Callback>
  TimerId ScheduleEvery(Deadline first, Delay period, F callback,
                        MissedTicks missed = MissedTicks::kSkip) {
    return Schedule(callback, first, period, missed);
  }
  CancelResult Cancel(TimerId id) { return scheduler_.Cancel(id); }

  // Refuses new timers from now on, and cancels each timer as Cancel does. It waits for no
  // callback, so two callbacks may end each other's groups with it. A callback that has started may
  // still be running: call Close, or destroy the group, before you free what the callbacks use.
  //
  // Called from a callable's destructor that CancelAll or Close is running, it returns at once.
  void CancelAll();

  // CancelAll, and then a wait. Every call, concurrent ones too, returns only when no callback is
  // running and the callables are destroyed. So it deadlocks if a callback waits for the caller:
  // for example, if it needs a mutex that the caller holds, or if callbacks of two groups close
  // each other's group.
  //
  // The group's own callbacks, and its callables' destructors, may call Close. Such a call does not
  // wait for its own timer, for one that called Close earlier, or for one that is destroying the
  // group. Called from a callable's destructor that Close is running, it returns at once.
  //
  // Another thread may still be returning from a callable's destructor. Before you unload the
  // callables' module, also call Scheduler::CancelAndWait on their ids, or stop the scheduler.
  void Close();

 private:
  // `when` are the arguments of Scheduler::Submit, apart from the callable.
  template <class F, class... When>
  TimerId Schedule(F& callback, When... when) {
    using internal::CallableRef;
    if constexpr (std::is_null_pointer_v<F>) {
      return scheduler_.Submit(when..., {CallableRef::kEmpty});
    } else {
      if (internal::IsEmpty(callback)) return scheduler_.Submit(when..., {CallableRef::kEmpty});
      if (state_ == nullptr) return scheduler_.Submit(when..., {CallableRef::kNoMemory});
      internal::Grouped<F> grouped{nullptr, static_cast<F>(std::move(callback))};
      // Add sets the reference, but a large callable has been moved to the heap by then.
      if (!internal::kFitsInTask<internal::Grouped<F>>) grouped.group = internal::Ref(*state_);
      return internal::WithCallableRef(grouped, [&](const CallableRef& callable) {
        return Add(grouped.group, [&] { return scheduler_.Submit(when..., callable); });
      });
    }
  }

  TimerId Add(internal::GroupRef& reference, absl::FunctionRef<TimerId()> schedule);

  Scheduler& scheduler_;
  const internal::GroupRef state_;  // Null if there was no memory.
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_TIMER_GROUP_H_
