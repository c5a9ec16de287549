// TimerGroup: the timers of one connection or one parent call, which end together.
//
//   class Connection {
//     void Call() { timeouts_.ScheduleAfter(100ms, [this] { OnTimeout(); }); }
//     ...
//     TimerGroup timeouts_{scheduler};  // Last, so that it is destroyed first.
//   };
//
// Every method is thread-safe, and may be called from a callback, which may also destroy the group.
// The scheduler must outlive the group. A group's timer is an ordinary one: the scheduler moves it,
// cancels it and counts it by the same id.
//
// Memory follows the live timers, and an empty group takes under 128 bytes. The group adds a
// pointer to each callable, so one of up to 24 bytes stays inside its timer.
//
// Progress. Running or cancelling a timer never waits for a thread that is inside the group.
// Schedule* and Close may wait for one that is inside the same group.
//
// After fork, the child's copy refuses new timers, and Close does nothing.

#ifndef TIMER_THREAD_TIMER_GROUP_H_
#define TIMER_THREAD_TIMER_GROUP_H_

#include <type_traits>
#include <utility>

#include "timer_thread/internal/group/grouped.h"
#include "timer_thread/scheduler.h"  // IWYU pragma: export

namespace timer_thread {
namespace internal {
class Roster;
}  // namespace internal

class TimerGroup {
 public:
  // With no memory, it makes a group that refuses every timer.
  explicit TimerGroup(Scheduler& scheduler);
  TimerGroup(const TimerGroup&) = delete;
  TimerGroup& operator=(const TimerGroup&) = delete;

  // Closes, and waits for every callback but the one that it is called from.
  ~TimerGroup();

  // As in Scheduler. A closed group refuses with FailedPrecondition.
  template <class F = Callback>
  TimerId ScheduleAt(Deadline deadline, F callback) {
    return Add(/*periodic=*/false, callback, [&](auto&& f) {
      return scheduler_.ScheduleAt(deadline, std::forward<decltype(f)>(f));
    });
  }
  template <class F = Callback>
  TimerId ScheduleAfter(Delay delay, F callback) {
    return Add(/*periodic=*/false, callback, [&](auto&& f) {
      return scheduler_.ScheduleAfter(delay, std::forward<decltype(f)>(f));
    });
  }
  template <class F = Callback>
  TimerId ScheduleEvery(Delay period, F callback, MissedTicks missed = MissedTicks::kSkip) {
    return ScheduleEvery(scheduler_.DeadlineAfter(period), period, std::move(callback), missed);
  }
  template <class F = Callback>
  TimerId ScheduleEvery(Deadline first, Delay period, F callback,
                        MissedTicks missed = MissedTicks::kSkip) {
    return Add(/*periodic=*/true, callback, [&](auto&& f) {
      return scheduler_.ScheduleEvery(first, period, std::forward<decltype(f)>(f), missed);
    });
  }
  CancelResult Cancel(TimerId id) { return scheduler_.Cancel(id); }

  // Refuses new timers and cancels the rest. Every call, concurrent ones too, returns only when no
  // callback is running and the callables are destroyed. So it deadlocks if a callback waits for
  // the caller, for instance for a mutex that the caller holds.
  //
  // It does not wait for the callback, or the callable's destructor, that it is called from. Where
  // two of these close the group at once, the second does not wait for the first, and neither waits
  // for one that destroys the group. Called from a destructor that Close runs, it returns at once.
  //
  // A thread may still be returning from a destructor. Before you unload the callables' module,
  // also call Scheduler::CancelAndWait on their ids, or stop the scheduler.
  void Close();

 private:
  template <class F, class Schedule>
  TimerId Add(bool periodic, F& callback, Schedule schedule) {
    if constexpr (std::is_null_pointer_v<F>) {
      return schedule(Callback());
    } else {
      // The scheduler would not see that through the wrapper.
      if (internal::IsEmpty(callback)) return schedule(Callback());
      internal::Arming arming;
      if (!Join(periodic, arming)) return arming.id;
      // The group may be gone as soon as the timer is armed.
      arming.id = schedule(internal::Grouped<F>(*arming.member, callback));
      return arming.id;
    }
  }

  // Sets the member, or else the id to a refusal.
  bool Join(bool periodic, internal::Arming& arming);

  Scheduler& scheduler_;
  internal::Roster* const roster_;
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_TIMER_GROUP_H_
