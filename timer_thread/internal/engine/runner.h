// Not public. Runs callbacks on one thread: those of a pass, or a single one outside a pass.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_RUNNER_H_
#define TIMER_THREAD_INTERNAL_ENGINE_RUNNER_H_

#include "timer_thread/internal/engine/core.h"

namespace timer_thread::internal {

class Runner {
 public:
  Runner(Core& core, RunLog& log, Task::Starter starter)
      : core_(core), log_(log), starter_(starter) {}

  // Call this before a series of runs on one thread. Within the series, the end of one run counts
  // as the start of the next, which saves a reading of the clock.
  void BeginSeries();

  // The time at the start of the series, or at the end of its last run.
  Nanos now() const { return now_; }

  // Calls the timer's callback, and then frees the task or arms its next tick. False, and nothing
  // is done, if the timer has been cancelled or moved since the claim was made.
  bool Run(Claim claim) noexcept;

 private:
  void FinishOneShot(Task& task);
  void FinishPeriodic(Task& task, TimerId id, const Task::Run& run);
  void EndRun(bool periodic);

  Core& core_;
  RunLog& log_;
  const Task::Starter starter_;
  Nanos now_ = 0;
};

// For an executor's job, or a thread that has spares. The task must have been marked as due.
void RunOutsidePass(Core& core, Claim claim);

// For a job that is destroyed without having run.
void Discard(Core& core, Claim claim);

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_RUNNER_H_
