#include "timer_thread/internal/engine/runner.h"

#include "timer_thread/internal/base/system_info.h"
#include "timer_thread/internal/engine/ending.h"

namespace timer_thread::internal {
namespace {

// Announces the next run of a periodic timer. If that is due already it has been waiting for this
// runner, and must not wait for the driver's slack as well. The driver itself will see to that.
void Rearm(Core& core, Task task, Nanos deadline, Nanos now, Task::Starter starter) {
  const bool rings = core.wakeup.Announce(core.pool.BlockOf(task), deadline);
  const bool summons = starter == Task::Starter::kJob && deadline <= now && core.wakeup.Summon();
  if (rings || summons) core.wakeup.Ring();
}

void NoteCatchUp(Core& core) {
  if (core.timeline != nullptr) core.timeline->OnCatchUp();
}

}  // namespace

void Runner::BeginSeries() {
  now_ = core_.Now();
  lane_.SetThread(SystemThreadId());
}

bool Runner::Run(Task task, Claim claim) noexcept {
  const std::optional<Task::Run> run = task.Start(claim, starter_);
  if (!run) return false;
  const bool periodic = run->cadence.periodic();
  if (!periodic) core_.quota.Return();

  const Frame frame(core_.frames, Frames::Kind::kCallback, claim.id, this);
  lane_.BeginRun(claim.id, task.label(), now_, run->when.due, periodic);
  task.Invoke();
  if (core_.forked()) return true;  // The callback has forked, and this is the child.
  periodic ? FinishPeriodic(task, claim.id, *run) : FinishOneShot(task);
  return true;
}

void Runner::FinishOneShot(Task task) {
  const Task::Outcome outcome = task.Finish(kNever);
  task.DestroyCallable();  // Counts as part of the run: it delays other timers just the same.
  EndRun(/*periodic=*/false);
  task.Release();
  if (outcome.watched) WakeWatchers(core_);
}

void Runner::FinishPeriodic(Task task, TimerId id, const Task::Run& run) {
  EndRun(/*periodic=*/true);
  const Nanos next_tick = run.cadence.NextTick(run.when.deadline, now_);
  const Task::Outcome outcome = task.Finish(next_tick);
  if (outcome.ending) {
    Dispose(core_, task, id, /*dropped=*/!outcome.cancelled);
    if (outcome.watched) WakeWatchers(core_);
    now_ = core_.Now();  // The destructor is no part of the next run.
    return;
  }
  if (outcome.deadline == next_tick && next_tick <= now_) NoteCatchUp(core_);
  Rearm(core_, task, outcome.deadline, now_, starter_);
}

void Runner::EndRun(bool periodic) {
  const Nanos started = now_;
  now_ = core_.Now();
  const Nanos ran_for = now_ - started;
  const bool slow = ran_for > core_.slow_threshold;
  if (slow && !slowest_part_) slowest_part_ = lane_.CurrentRun();
  lane_.EndRun(ran_for, periodic);
  if (slow) {
    core_.on_slow_run(core_.recorder.Describe(*slowest_part_, ran_for, core_.slow_naming));
    now_ = core_.Now();
  }
  slowest_part_.reset();
}

void Runner::RunPart(Label label, absl::FunctionRef<void()> part) {
  lane_.Relabel(label);
  if (core_.slow_naming == Recorder::Naming::kUnnamed) return part();
  const Nanos started = core_.Now();
  part();
  const Nanos took = core_.Now() - started;
  if (slowest_part_ && took <= slowest_part_took_) return;
  slowest_part_ = lane_.CurrentRun();
  slowest_part_took_ = took;
}

void Discard(Core& core, Claim claim) {
  Task task = core.pool.task(IndexOf(claim.id));
  const Nanos now = core.Now();
  const std::optional<Task::Outcome> outcome = task.Discard(claim, now);
  if (!outcome) return;
  if (outcome->ending) return Dispose(core, task, claim.id, /*dropped=*/true);
  if (outcome->deadline <= now) NoteCatchUp(core);
  Rearm(core, task, outcome->deadline, now, Task::Starter::kJob);
}

}  // namespace timer_thread::internal
