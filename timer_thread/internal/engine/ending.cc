#include "timer_thread/internal/engine/ending.h"

#include "timer_thread/internal/engine/frame.h"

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
      case Task::Progress::kEndingHere:
        return;
    }
  }
}

// Returns true if this thread, further up its stack, is destroying one of the callables.
bool DropPending(Core& core) {
  const Frame frame(&core, Frame::Kind::kStop);
  bool ending_here = false;
  core.pool.ForEachPresentTask([&](Task task) {
    const TimerId id = task.Occupant();
    if (!id) return;
    if (task.End(id, Task::Ender::kStop) == CancelResult::kCancelled) {
      Dispose(core, task, /*dropped=*/true);
    } else if (task.Watch(id) == Task::Progress::kEndingHere) {
      ending_here = true;
    }
  });
  return ending_here;
}

}  // namespace

CancelResult GiveUpCallable(StateWord& state, Body& body, uint64_t next) {
  Task::FreeFresh(state, &body, next);
  return CancelResult::kCancelled;
}

// The place must be free before CancelAndWait can see that the timer is over.
CancelResult GiveUpPlace(Core& core, StateWord& state, uint64_t next) {
  core.quota.Return();
  Task::FreeFresh(state, nullptr, next);
  return CancelResult::kCancelled;
}

CancelResult GiveUpPlaceAndCallable(Core& core, StateWord& state, Body& body, uint64_t next) {
  core.quota.Return();
  return GiveUpCallable(state, body, next);
}

ABSL_ATTRIBUTE_NOINLINE CancelResult CancelAnyTimer(Core& core, TimerId id) {
  if (!core.MayHold(id)) return CancelResult::kNotFound;
  Task task = core.pool.task(IndexOf(BitsOf(id)));
  const CancelResult result = task.End(id, Task::Ender::kCancel);
  if (result == CancelResult::kCancelled) Dispose(core, task, /*dropped=*/false);
  return result;
}

CancelResult CancelAndWait(Core& core, TimerId id) {
  const CancelResult result = Cancel(core, id);
  if (result == CancelResult::kCancelled || Frame::InsideCallbackOf(&core, id)) return result;
  if (core.MayHold(id)) AwaitRelease(core, core.pool.task(IndexOf(BitsOf(id))), id);
  return result;
}

void WakeWatchers(Core& core) {
  core.watched_releases.fetch_add(1);
  FutexWakeAll(&core.watched_releases);
}

bool Stop(Core& core) {
  // Under a Stop further up this stack, there is nothing left to do.
  if (core.forked() || Frame::Inside(&core, Frame::Kind::kStop)) return false;
  const CoreRef keep_alive = core.Ref();  // A dropped callable may own the scheduler.
  const bool called_back = Frame::Inside(&core);

  core.Close();
  core.buckets.AwaitHolders();  // From here on, no task is armed.
  core.wakeup.Dismiss();
  const bool destroying_a_callable = DropPending(core);
  if (called_back || destroying_a_callable) return false;

  core.pool.ForEachPresentTask([&](Task task) {
    if (const TimerId id = task.Occupant()) AwaitRelease(core, task, id);
  });
  for (uint32_t attempt = 0; core.in_pass(); ++attempt) Backoff(attempt);
  return true;
}

}  // namespace timer_thread::internal
