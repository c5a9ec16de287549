// Not public. Runs callbacks, for the driver or for one job of the executor.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_RUNNER_H_
#define TIMER_THREAD_INTERNAL_ENGINE_RUNNER_H_

#include <algorithm>

#include "absl/base/attributes.h"
#include "absl/base/optimization.h"
#include "timer_thread/internal/base/quick_clock.h"
#include "timer_thread/internal/engine/core.h"
#include "timer_thread/internal/engine/ending.h"
#include "timer_thread/internal/engine/frame.h"

namespace timer_thread::internal {

class Runner {
 public:
  Runner(Core& core, Lane& lane, Task::Starter starter)
      : core_(core), lane_(lane), starter_(starter) {}

  // The time that decides what is due.
  Nanos ExactTime() { return now_ = core_.timeline != nullptr ? core_.Now() : clock_.Exact(); }

  // Before a series of runs. In it, the end of one counts as the start of the next.
  void ReadClock() { now_ = core_.timeline != nullptr ? core_.Now() : clock_.Now(); }

  // False if the claim, which is to `task`, no longer holds. Inlined for the row
  // lateness/one_deadline.
  ABSL_ATTRIBUTE_ALWAYS_INLINE bool Run(Task task, Claim claim) noexcept {
    Task::Run run;
    if (!task.Start(claim, starter_, run)) return false;
    const bool periodic = run.cadence.periodic();
    if (!periodic && run.counted) core_.quota.Return();

    const Frame frame(&core_, Frame::Kind::kCallback, claim.id, this);
    run_ = {claim.id, now_, Label::Of(task.type(), task.callable())};
    slowest_part_ = 0;
    lane_.BeginRun(run_, Subtract(now_, run.due), periodic);
    task.Invoke();
    if (core_.forked()) return true;  // The callback has forked, and this is the child.

    if (ABSL_PREDICT_FALSE(periodic)) {
      FinishPeriodic(run);
      return true;
    }
    const bool watched = task.FinishLast().watched;
    task.DestroyCallable();  // Counts as part of the run: it delays other timers just the same.
    EndRun(/*periodic=*/false);
    task.Release();
    if (watched) WakeWatchers(core_);
    return true;
  }

 private:
  friend class RunLabel;

  ABSL_ATTRIBUTE_ALWAYS_INLINE void EndRun(bool periodic) {
    ReadClock();
    const Nanos ran_for = std::max<Nanos>(now_ - run_.started, 0);
    lane_.EndRun(ran_for, periodic);
    if (ABSL_PREDICT_FALSE(ran_for > core_.slow_threshold)) ReportSlowRun(ran_for);
  }

  void FinishPeriodic(Task::Run run);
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
