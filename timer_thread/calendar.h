// Calendar: timers on the wall clock.
//
//   Calendar calendar(timers);
//   const Calendar::Id id = calendar.ScheduleEvery(nightly, [] { RotateLogs(); }).value();
//
// Every method is thread-safe, and may be called from a callback.
//
// Callbacks. Each entry has a timer of the scheduler, and its callback is that timer's: it runs
// under no lock, and Stats and on_slow_run show its name and its lateness. Different entries
// overlap where the scheduler's callbacks do (with an executor or spare threads). An entry never
// overlaps itself: the occurrences that pass during a run make one more run after it.
//
// Order. Entries start in the order of their times, and those with the same time in the order of
// scheduling. To break ties, a deadline is put off by about a nanosecond for each older entry, so
// times that are closer than that may swap. There is no order within a tick of a wheel, nor while
// the calendar follows a step of the clock. A ManualScheduler keeps deadlines exact, and there a
// recurring entry counts as newly scheduled after each run.
//
// Steps of the clock. An entry never runs before its wall time. While the calendar has an entry,
// one more timer reads the wall clock each second. If the clock has stepped by over a millisecond,
// that timer moves the timers of all entries, a thousand at a time.
//
//   - After a step forward, all occurrences that an entry missed make one run.
//   - After a step back of up to 24 hours, a recurring entry keeps its next occurrence, so nothing
//     runs twice. There are two exceptions, which take their first occurrence by the new time: an
//     entry that has not run yet, and a cron rule with a wildcard minute or hour. Such a rule still
//     does not repeat the occurrence that it ran last.
//   - A clock that falls more than 24 hours behind its latest reading was wrong, and has been
//     corrected. Each recurring entry takes its first occurrence by the new time.
//
// Threads. A thread that is suspended inside a method delays only the calendar's response to a step
// of the clock, and no other timer. Every method but CurrentEntry, CurrentOccurrence and size may
// wait for that thread, also when a callback calls it.
//
// Scheduler::Stop drops all entries, and new ones are refused. A forked child's copy refuses new
// entries and finds no old ones. A callback that forks must not return in the child.

#ifndef TIMER_THREAD_CALENDAR_H_
#define TIMER_THREAD_CALENDAR_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "timer_thread/internal/base/labelled.h"
#include "timer_thread/recurrence.h"  // IWYU pragma: export
#include "timer_thread/scheduler.h"

namespace timer_thread {

class ManualScheduler;

class Calendar {
 public:
  // Names one entry, and is never reused. Id{} names none. Any value is safe to pass; one from
  // another calendar is very unlikely to name an entry.
  enum class Id : uint64_t {};

  // Replaces the system's clock. It is called on the threads that schedule entries or run the
  // scheduler's callbacks, so it must be thread-safe. It must not call the calendar.
  using WallClock = std::function<absl::Time()>;

  // Converts implicitly from anything that converts to a Callback, and keeps its name for Stats.
  using AnyCallback = internal::Labelled<>;

  // The scheduler must outlive the calendar. With an empty `wall_clock` the calendar reads the
  // system's clock; but on a ManualScheduler it is as below, with the system's time as `start`.
  explicit Calendar(Scheduler& scheduler, WallClock wall_clock = nullptr);

  // For tests: the wall clock shows `start` now, and follows virtual time. It cannot step, so the
  // calendar does not poll it, and advancing by a year costs only the runs in that year.
  Calendar(ManualScheduler& scheduler, absl::Time start);

  Calendar(const Calendar&) = delete;
  Calendar& operator=(const Calendar&) = delete;

  // Drops all entries, and waits for the callbacks that are running on other threads. A callback
  // may destroy its calendar; its own callable is then destroyed after it has returned.
  ~Calendar();

  // Runs `callback` once, or at each occurrence after now. A past time is due at once. An error is
  // InvalidArgument (an empty callback), ResourceExhausted, or the scheduler's refusal of a timer.
  absl::StatusOr<Id> ScheduleAt(absl::Time time, AnyCallback callback);
  absl::StatusOr<Id> ScheduleEvery(const Recurrence& recurrence, AnyCallback callback);

  // The results are those of Scheduler::Cancel. Never waits for a callback.
  CancelResult Cancel(Id id);

  // After kRunning, returns once that run is over and the callable is destroyed. It does not wait
  // when called from that entry's own callback. It deadlocks if the callback waits for the caller.
  CancelResult CancelAndWait(Id id);

  // The entry whose callback this thread is in, or Id{}. A callback that needs its own id must use
  // this: it may run before Schedule* has returned the id.
  Id CurrentEntry() const;

  // The time that this thread's run was planned for, however late it started; empty outside a
  // callback of this calendar. If the run stands for several missed occurrences, it is the first.
  std::optional<absl::Time> CurrentOccurrence() const;

  // When the entry runs next. Empty if it has ended or is in its last run.
  std::optional<absl::Time> NextRun(Id id) const;

  // The number of entries that have a next run.
  size_t size() const;

 private:
  class State;

  const std::shared_ptr<State> state_;  // Shared with the timers, as a callback may destroy `this`.
};

std::ostream& operator<<(std::ostream& out, Calendar::Id id);

}  // namespace timer_thread

#endif  // TIMER_THREAD_CALENDAR_H_
