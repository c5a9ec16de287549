#include "timer_thread/internal/engine/runner.h"

#include <chrono>
#include <optional>

#include "timer_thread/internal/base/allocation.h"

namespace timer_thread::internal {
namespace {

// Announces the next run of a periodic timer. One that is due already has been waiting for this
// thread, and must not wait for the driver's slack as well.
void Rearm(Core& core, Task task, Nanos deadline, Nanos now, bool catching_up) {
  if (catching_up && core.timeline != nullptr) core.timeline->OnCatchUp();
  const Block block = core.pool.block(task.index() / kTasksPerBlock);
  if (core.wakeup.Announce(block, deadline <= now ? kLongAgo : deadline)) core.wakeup.Ring();
}

}  // namespace

void Runner::FinishPeriodic(Task::Run run) {
  Task task = core_.pool.task(IndexOf(BitsOf(run_.id)));
  EndRun(/*periodic=*/true);
  const Nanos now = ExactTime();
  const Nanos next_tick = run.cadence.NextTick(run.due, now);
  const Task::Outcome outcome = task.Finish(next_tick);
  if (outcome.ending) {
    Dispose(core_, task, /*dropped=*/!outcome.cancelled);
  } else {
    Rearm(core_, task, outcome.deadline, now, outcome.deadline == next_tick && next_tick <= now);
  }
  if (outcome.watched) WakeWatchers(core_);
}

void Runner::ReportSlowRun(Nanos ran_for) {
  RunningCallback slow = {run_.id, ToTimePoint(run_.started), std::chrono::nanoseconds(ran_for)};
  if (core_.on_slow_callback) core_.on_slow_callback(slow.id, slow.elapsed);
  if (core_.on_slow_run) {
    TryAllocating([&] { slow.name = run_.label.Name(); });
    core_.on_slow_run(slow);
  }
  ReadClock();
}

void Discard(Core& core, Claim claim) {
  Task task = core.pool.task(IndexOf(BitsOf(claim.id)));
  const Nanos now = core.Now();
  const std::optional<Task::Outcome> outcome = task.Discard(claim, now);
  if (!outcome) return;
  if (outcome->ending) return Dispose(core, task, /*dropped=*/true);
  Rearm(core, task, outcome->deadline, now, outcome->deadline <= now);
}

RunLabel::RunLabel(const void* code) : runner_(Frame::CurrentRunner()), label_{nullptr, code} {
  if (runner_ == nullptr) return;
  runner_->lane_.Relabel(label_);
  if (runner_->core_.on_slow_run) started_ = runner_->core_.Now();
}

RunLabel::~RunLabel() {
  if (started_ == kNever) return;
  const Nanos took = runner_->core_.Now() - started_;
  if (took <= runner_->slowest_part_) return;
  runner_->slowest_part_ = took;
  runner_->run_.label = label_;
}

}  // namespace timer_thread::internal
