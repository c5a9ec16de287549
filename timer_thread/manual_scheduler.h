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
// Advance and Jump repeat passes until nothing is due. Calls from several threads take turns. From
// a callback or a callable's destructor they only move the clock, which is how a test makes a
// callback take time. If the clock then passes the end of the outer call, one last pass runs what
// is overdue.
//
// Timers with equal deadlines run in the order in which they were scheduled or last moved; but a
// due timer that is moved to the past keeps its turn. With an executor, Advance only hands over the
// jobs: the clock does not wait for them to run.
class ManualScheduler final : public Scheduler {
 public:
  // Limits the passes at one instant, so that timers which keep re-arming with no delay cannot hang
  // Advance. At the limit the clock jumps to the end of the call, one more pass runs, and what is
  // still due waits for the next call. Passes in which a periodic timer catches up do not count.
  static constexpr int kMaxPassesPerInstant = 100'000;

  // InvalidArgument names a bad option.
  static absl::StatusOr<std::unique_ptr<ManualScheduler>> Create(SchedulerOptions options = {});

  ~ManualScheduler() override;

  // Moves the clock, stopping at each deadline, so a callback sees its own deadline as Now().
  void Advance(Delay delay);

  // Simulates a stall: moves the clock in one step, and then runs what is overdue.
  void Jump(Delay delay);

  // Advances to the nearest deadline (on a wheel: to the end of its tick), and runs what is due
  // there. Returns false, with the clock unmoved, if no timer has a finite deadline or if it is
  // called from a callback.
  bool AdvanceToNext();

 private:
  class Driver;

  explicit ManualScheduler(std::shared_ptr<Driver> driver);

  std::shared_ptr<Driver> driver_;
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_MANUAL_SCHEDULER_H_
