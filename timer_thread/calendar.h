// Calendar: timers on the wall clock. Any number of entries share one timer of a Scheduler.
//
//   Calendar calendar(timers);
//   const Calendar::Id id = calendar.ScheduleEvery(nightly, [] { RotateLogs(); }).value();
//
// Every method is thread-safe, and may be called from a callback. Callbacks run inside a callback
// of the scheduler, one at a time and under no lock, by time and then in the order of scheduling.
//
// Steps of the clock. An entry never runs before its wall time. While there is an entry the clock
// is read at least once a second, so a forward step is followed within a second; all occurrences
// that an entry missed in it make one run. After a step back of up to 24 hours nothing runs twice:
// a recurring entry waits for the first occurrence after the wall time of its last run. A clock
// that falls more than 24 hours behind its latest reading has been corrected, and each recurring
// entry takes the first occurrence by the new time. So does, after any step, one that has not yet
// run. Entries are planned again a few at a time; one that falls due before its turn runs late.
//
// Threads. A thread that is suspended inside a method delays this calendar's entries, and nothing
// else of the scheduler's. All methods but CurrentEntry may wait for it, in a callback too.
//
// Once the scheduler has stopped, new entries are refused and none starts; their callables are kept
// until Cancel or the destructor. A forked child's copy refuses and finds nothing; a callback that
// forks must not return in the child.

#ifndef TIMER_THREAD_CALENDAR_H_
#define TIMER_THREAD_CALENDAR_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "timer_thread/recurrence.h"  // IWYU pragma: export
#include "timer_thread/scheduler.h"

namespace timer_thread {

class Calendar {
 public:
  // Names an entry, and never another. Id{} names none. Any value is safe to pass; one from another
  // calendar is very unlikely to name an entry.
  enum class Id : uint64_t {};

  // Called from any thread that uses the calendar, under its lock, so it must not call back.
  using WallClock = std::function<absl::Time()>;

  // Made implicitly from all that makes a Callback. It goes by the name of that in Stats.
  using AnyCallback = internal::Labelled<>;

  // The scheduler must outlive the calendar. An empty `wall_clock` is the system's.
  explicit Calendar(Scheduler& scheduler, WallClock wall_clock = nullptr);

  Calendar(const Calendar&) = delete;
  Calendar& operator=(const Calendar&) = delete;

  // Drops all entries, and waits for a callback in progress on another thread. A callback may
  // destroy its calendar; the callables are then destroyed after it has returned.
  ~Calendar();

  // Runs `callback` once, or at each occurrence after now. A past time is due at once. An error is
  // InvalidArgument (an empty callback), ResourceExhausted, or the scheduler's refusal of the
  // timer.
  absl::StatusOr<Id> ScheduleAt(absl::Time time, AnyCallback callback);
  absl::StatusOr<Id> ScheduleEvery(const Recurrence& recurrence, AnyCallback callback);

  // The results are those of Scheduler::Cancel. Never waits for a callback.
  CancelResult Cancel(Id id);

  // After kRunning, returns once that run is over and the callable is destroyed. From a callback of
  // this calendar it does not wait. It deadlocks if the callback waits for the caller.
  CancelResult CancelAndWait(Id id);

  // The entry whose callback this thread is in, or Id{}. A callback that needs its own id must use
  // this: it may run before Schedule* has returned the id.
  Id CurrentEntry() const;

  // When the entry runs next. Empty if it has ended or is in its last run.
  std::optional<absl::Time> NextRun(Id id) const;

  // The number of entries that have a next run.
  size_t size() const;

 private:
  class State;

  State& state_;
};

std::ostream& operator<<(std::ostream& out, Calendar::Id id);

}  // namespace timer_thread

#endif  // TIMER_THREAD_CALENDAR_H_
