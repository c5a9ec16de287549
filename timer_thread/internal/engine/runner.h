// Not public. Runs callbacks, for the driver or for one job of the executor.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_RUNNER_H_
#define TIMER_THREAD_INTERNAL_ENGINE_RUNNER_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "timer_thread/internal/engine/core.h"

namespace timer_thread::internal {

class Runner {
 public:
  Runner(Core& core, RunLog& lane, Task::Starter starter)
      : core_(core), lane_(lane), starter_(starter) {}

  // Before a series of runs on one thread. In it, the end of one counts as the start of the next.
  void BeginSeries();

  // As of the start of the series, or the end of its last run.
  Nanos now() const { return now_; }

  // False if the claim, which is to `task`, no longer holds.
  bool Run(Task task, Claim claim) noexcept;

  // For an add-on, whose one timer calls many callbacks. The run in progress goes by `label` from
  // now on, and if it turns out slow it is reported by the name of its slowest part.
  void RunPart(Label label, absl::FunctionRef<void()> part);

 private:
  void FinishOneShot(Task task);
  void FinishPeriodic(Task task, TimerId id, const Task::Run& run);
  void EndRun(bool periodic);

  Core& core_;
  RunLog& lane_;
  const Task::Starter starter_;
  Nanos now_ = 0;

  // Of the run in progress, if there is a hook.
  std::optional<RunLog::Run> slowest_part_;
  Nanos slowest_part_took_ = 0;
};

// For a job that is destroyed without having run.
void Discard(Core& core, Claim claim);

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_RUNNER_H_
