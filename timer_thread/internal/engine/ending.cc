#include "timer_thread/internal/engine/ending.h"

namespace timer_thread::internal {
namespace {

// A run can be long, so its watchers sleep until the runner wakes them. The end of a destructor is
// polled for instead, which spares Cancel a second atomic read-modify-write.
void AwaitRelease(Core& core, Task task, TimerId id) {
  for (uint32_t attempt = 0;;) {
    const uint32_t releases = core.watched_releases.load();
    switch (task.Watch(id)) {
      case Task::Progress::kRunning:
        FutexWait(core.watched_releases, releases, kNever);
        break;
      case Task::Progress::kEnding:
        Backoff(attempt++);
        break;
      case Task::Progress::kOver:
        return;
    }
  }
}

CancelResult EndTimer(Core& core, Task task, TimerId id, Task::Ender ender) {
  const CancelResult result = task.End(id, ender);
  if (result == CancelResult::kCancelled) Dispose(core, task, id, ender == Task::Ender::kStop);
  return result;
}

void DropPending(Core& core) {
  const Frame frame(core.frames, Frames::Kind::kStop);
  core.pool.ForEachCommittedTask([&](Task task) {
    if (const TimerId id = task.Occupant()) EndTimer(core, task, id, Task::Ender::kStop);
  });
}

}  // namespace

CancelResult Cancel(Core& core, TimerId id) {
  std::optional<Task> task = core.Find(id);
  if (!task) return CancelResult::kNotFound;
  // A place of the quota must be free before the timer can be seen to be over.
  if (!core.quota.limited() && task->CancelIfPlain(id)) return CancelResult::kCancelled;
  return EndTimer(core, *task, id, Task::Ender::kCancel);
}

CancelResult CancelAndWait(Core& core, TimerId id) {
  const CancelResult result = Cancel(core, id);
  if (result == CancelResult::kCancelled || core.frames.InsideTimer(id)) return result;
  if (const std::optional<Task> task = core.Find(id)) AwaitRelease(core, *task, id);
  return result;
}

bool Stop(Core& core) {
  // Under a Stop further up this stack, there is nothing left to do.
  if (core.forked() || core.frames.Innermost(Frames::Kind::kStop) != nullptr) return false;
  const CoreRef keep_alive = core.Ref();  // A dropped callable may own the scheduler.

  core.Close();
  core.buckets.AwaitHolders();  // From here on, no task is armed.
  core.wakeup.Dismiss();
  DropPending(core);
  if (core.frames.Inside()) return false;

  core.pool.ForEachCommittedTask([&](Task task) {
    if (const TimerId id = task.Occupant()) AwaitRelease(core, task, id);
  });
  for (uint32_t attempt = 0; core.in_pass(); ++attempt) Backoff(attempt);
  return true;
}

void Dispose(Core& core, Task task, TimerId id, bool dropped) {
  core.quota.Return();
  if (dropped) core.recorder.CountDrop();
  {
    const Frame frame(core.frames, Frames::Kind::kDestructor, id);
    task.DestroyCallable();
  }
  task.Release();
}

void WakeWatchers(Core& core) {
  core.watched_releases.fetch_add(1);
  FutexWakeAll(&core.watched_releases);
}

}  // namespace timer_thread::internal
