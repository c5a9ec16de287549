// Not public. Runs callbacks, for the driver or for one job of the executor.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_RUNNER_H_
#define TIMER_THREAD_INTERNAL_ENGINE_RUNNER_H_

#include "timer_thread/internal/base/quick_clock.h"
#include "timer_thread/internal/engine/core.h"

namespace timer_thread::internal {

class Runner {
 public:
  Runner(Core& core, Lane& lane, Task::Starter starter)
      : core_(core), lane_(lane), starter_(starter) {}

  // The time that decides what is due.
  Nanos ExactTime() { return now_ = core_.timeline != nullptr ? core_.Now() : clock_.Exact(); }

  // Before a series of runs. In it, the end of one counts as the start of the next.
  void ReadClock() { now_ = core_.timeline != nullptr ? core_.Now() : clock_.Now(); }

  // False if the claim no longer holds.
  bool Run(Claim claim) noexcept;

 private:
  friend class RunLabel;

  void EndRun(bool periodic);
  void ReportSlowRun(Nanos ran_for);

  Core& core_;
  Lane& lane_;
  const Task::Starter starter_;
  RunClock clock_;
  Nanos now_ = 0;

  Lane::Run run_;           // The one in progress. Its label is that of its slowest part.
  Nanos slowest_part_ = 0;  // See RunLabel.
};

// For a job that is destroyed without having run.
void Discard(Core& core, Claim claim);

// For an add-on, whose one timer calls many callbacks: put one around each. The run in progress on
// this thread then goes by the name of `code`, a result of InvokerOf. If the run turns out slow, it
// is reported by the name of its slowest part.
class RunLabel {
 public:
  explicit RunLabel(const void* code);
  RunLabel(const RunLabel&) = delete;
  RunLabel& operator=(const RunLabel&) = delete;
  ~RunLabel();

 private:
  Runner* const runner_;
  const Label label_;
  Nanos started_ = kNever;  // Read only if slow runs are reported.
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_RUNNER_H_
