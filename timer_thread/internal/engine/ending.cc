#include "timer_thread/internal/engine/ending.h"

#include "timer_thread/internal/engine/core.h"

namespace timer_thread::internal {
namespace {

// A callable may be the last owner of its scheduler. Cancel takes no reference to the core, since
// all threads would contend for the count. Instead, the scheduler's destructor leaves one in this
// frame.
struct DestructorFrame : Frame {
  DestructorFrame(const Core& core, TimerId id)
      : Frame(core.frames, Frame::Kind::kDestructor, id) {}

  mutable CoreRef keep_alive;
};

// A run can be long, so a waiter sleeps until the runner wakes it. But it polls for the end of a
// destructor, because waking it would cost every Cancel a second atomic read-modify-write.
void AwaitRelease(Core& core, Task task, TimerId id) {
  for (uint32_t attempt = 0;;) {
    const uint32_t releases = core.awaited_releases.load();
    switch (task.AddWaiter(id)) {
      case Task::Progress::kRunning:
        FutexWait(core.awaited_releases, releases, kNever);
        break;
      case Task::Progress::kEnding:
        Backoff(attempt++);
        break;
      case Task::Progress::kOver:
        return;
    }
  }
}

CancelResult EndTimer(Core& core, Task& task, TimerId id, Task::Ender ender) {
  const CancelResult result = task.End(id, ender);
  if (result == CancelResult::kCancelled) Dispose(core, task, id, ender == Task::Ender::kStop);
  return result;
}

void DropPending(Core& core) {
  const Frame frame(core.frames, Frame::Kind::kStop);
  core.pool.ForEachCommittedTask([&](Task task) {
    if (const TimerId id = task.Occupant()) EndTimer(core, task, id, Task::Ender::kStop);
  });
}

}  // namespace

CancelResult Cancel(Core& core, TimerId id) {
  std::optional<Task> task = core.Find(id);
  if (!task) return CancelResult::kNotFound;
  // The shortcut frees the task at once, but a permit must be returned before that.
  if (!core.quota.limited() && task->CancelIfTrivial(id)) return CancelResult::kCancelled;
  return EndTimer(core, *task, id, Task::Ender::kCancel);
}

CancelResult CancelAndWait(Core& core, TimerId id) {
  const std::optional<Task> task = core.Find(id);
  if (!task) return CancelResult::kNotFound;
  // The callable that this waits for may be the scheduler's last owner. An Armed one-shot timer,
  // the usual case, needs no reference: if it can fire now, it could have fired before this call.
  const CoreRef keep_alive = task->IsPeriodicOrStarted(id) ? Ref(core) : nullptr;
  const CancelResult result = Cancel(core, id);
  if (result == CancelResult::kCancelled || core.frames.InsideTimer(id)) return result;
  AwaitRelease(core, *task, id);
  return result;
}

bool Stop(Core& core) {
  // If a Stop further up this thread's stack is dropping timers, it will do the rest.
  if (core.forked() || core.frames.Innermost(Frame::Kind::kStop) != nullptr) return false;
  const CoreRef keep_alive = Ref(core);  // A dropped callable may own the scheduler.
  if (const Frame* frame = core.frames.Outermost(Frame::Kind::kDestructor)) {
    static_cast<const DestructorFrame*>(frame)->keep_alive = Ref(core);
  }

  core.Close();
  core.buckets.AwaitHolders();  // From here on, no task is armed.
  core.wakeup.ShutDown();
  DropPending(core);
  if (core.frames.Inside()) return false;

  core.pool.ForEachCommittedTask([&](Task task) {
    if (const TimerId id = task.Occupant()) AwaitRelease(core, task, id);
  });
  core.AwaitDrivers();
  return true;
}

void Dispose(Core& core, Task& task, TimerId id, bool dropped) {
  core.quota.Return();
  if (dropped) core.recorder.CountDrop();
  const DestructorFrame frame(core, id);
  task.DestroyCallable();
  task.Release();
}

void WakeWaiters(Core& core) {
  core.awaited_releases.fetch_add(1);
  FutexWakeAll(&core.awaited_releases);
}

}  // namespace timer_thread::internal
