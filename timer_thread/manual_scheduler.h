// ManualScheduler: a Scheduler on virtual time, for tests that must not sleep.
//
//   auto timers = ManualScheduler::Create().value();
//   Client client(*timers);
//   timers->Advance(30s);  // Runs, on this thread, all that comes due.

#ifndef TIMER_THREAD_MANUAL_SCHEDULER_H_
#define TIMER_THREAD_MANUAL_SCHEDULER_H_

#include <memory>

#include "absl/status/statusor.h"
#include "timer_thread/scheduler.h"  // IWYU pragma: export

namespace timer_thread {

// Time starts at TimePoint{}. It never goes back: a negative or NaN delay counts as zero.
//
// Advance and Jump repeat passes until nothing is due. Calls from several threads take turns.
// From a callback or a callable's destructor they only move the clock, which is how a test makes a
// callback take time. If that takes it past the end of the outer call, one last pass runs what is
// overdue.
//
// Timers with one deadline run in the order in which they were scheduled or last moved, unless the
// move found them due. With an executor, a run is the handing over of a job: time does not wait for
// a thread to run it.
class ManualScheduler final : public Scheduler {
 public:
  // Timers that keep re-arming with no delay get this many passes at one instant; the catching up
  // of a periodic timer is not counted. Then the clock leaps to the end of the call, one more pass
  // runs, and whatever is still due waits for the next call.
  static constexpr int kMaxPassesPerInstant = 100'000;

  // InvalidArgument names a bad option.
  static absl::StatusOr<std::unique_ptr<ManualScheduler>> Create(SchedulerOptions options = {});

  ~ManualScheduler() override;

  // Time passes, stopping at each deadline: a callback sees its own deadline as Now().
  void Advance(Delay delay);

  // A stall: the clock leaps, then whatever is overdue runs.
  void Jump(Delay delay);

  // Advances to the nearest deadline (on a wheel: to the end of its tick), and runs what is due
  // there. False, with the clock unmoved, if no timer is waiting for a deadline other than "never",
  // and from a callback.
  bool AdvanceToNext();

 private:
  class Driver;

  explicit ManualScheduler(std::shared_ptr<Driver> driver);

  std::shared_ptr<Driver> driver_;
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_MANUAL_SCHEDULER_H_
