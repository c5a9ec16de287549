#include "timer_thread/internal/engine/runner.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "timer_thread/internal/base/os_thread.h"
#include "timer_thread/internal/engine/ending.h"

namespace timer_thread::internal {
namespace {

// Announces the next run of a periodic timer. If that run is already due, it has been waiting for
// this runner, and must not wait for the driver's slack or pause as well. So a runner outside a
// pass requests one. A driver that is in a pass will see the deadline before it sleeps.
void Rearm(Core& core, Task task, Nanos deadline, Nanos now, Task::Starter starter) {
  const bool for_deadline = core.wakeup.Announce(core.pool.BlockOf(task), deadline);
  const bool for_request =
      starter == Task::Starter::kJob && deadline <= now && core.wakeup.RequestPass();
  if (for_deadline || for_request) core.wakeup.Wake();
}

void NoteCatchUp(Core& core) {
  if (core.virtual_time != nullptr) core.virtual_time->OnCatchUp();
}

// How long a timer thread's pause between batches has delayed the tick at `deadline`. The limit
// leaves room for the kernel's latency, and keeps a stall from passing for a pause.
Nanos DelayByBatching(const Core& core, Nanos deadline) {
  const Nanos most = Add(core.allowed_lateness, core.allowed_lateness);
  return std::clamp<Nanos>(Subtract(core.paused_until.load(), deadline), 0, most);
}

}  // namespace

void Runner::BeginSeries() {
  now_ = core_.Now();
  log_.SetThread(SystemThreadId());
}

bool Runner::Run(Claim claim) noexcept {
  Task task = core_.pool.task(IndexOf(claim.id));
  const std::optional<Task::Run> run = task.Start(claim, starter_);
  if (!run) return false;
  const bool periodic = run->cadence.periodic();
  if (!periodic) core_.quota.Return();

  const Frame frame(core_.frames, Frame::Kind::kCallback, claim.id);
  log_.BeginRun(claim.id, task.label(), now_, run->when.due, periodic);
  task.Invoke();
  if (core_.forked()) return true;  // The callback has forked, and this is the child.
  periodic ? FinishPeriodic(task, claim.id, *run) : FinishOneShot(task);
  return true;
}

void Runner::FinishOneShot(Task& task) {
  const Task::Outcome outcome = task.Finish(kNever);
  task.DestroyCallable();  // This counts as part of the run, since it delays other timers too.
  EndRun(/*periodic=*/false);
  task.Release();
  if (outcome.has_waiters) WakeWaiters(core_);
}

void Runner::FinishPeriodic(Task& task, TimerId id, const Task::Run& run) {
  EndRun(/*periodic=*/true);
  const Nanos tick = run.when.deadline;
  const Nanos next_tick = run.cadence.NextTick(tick, now_, DelayByBatching(core_, tick));
  const Task::Outcome outcome = task.Finish(next_tick);
  if (outcome.ending) {
    Dispose(core_, task, id, /*dropped=*/!outcome.cancelled);
    if (outcome.has_waiters) WakeWaiters(core_);
    now_ = core_.Now();  // The destructor is no part of the next run.
    return;
  }
  if (outcome.deadline == next_tick && next_tick <= now_) NoteCatchUp(core_);
  Rearm(core_, task, outcome.deadline, now_, starter_);
}

void Runner::EndRun(bool periodic) {
  const Nanos started = std::exchange(now_, core_.Now());
  const Nanos ran_for = now_ - started;
  if (ran_for <= core_.slow_threshold) return log_.EndRun(ran_for, periodic);

  const RunLog::Run slow = *log_.CurrentRun();
  log_.EndRun(ran_for, periodic);
  core_.on_slow_run(core_.recorder.Describe(slow, ran_for));
  now_ = core_.Now();
}

void RunOutsidePass(Core& core, Claim claim) {
  if (core.closed()) return;
  core.recorder.WithBorrowedLog([&](RunLog& log) {
    Runner runner(core, log, Task::Starter::kJob);
    runner.BeginSeries();
    runner.Run(claim);
  });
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
