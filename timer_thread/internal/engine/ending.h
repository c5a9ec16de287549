// Not public. How a timer ends without its last run, and how to wait for its end: Cancel,
// CancelAndWait and Stop, as in Scheduler.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_ENDING_H_
#define TIMER_THREAD_INTERNAL_ENGINE_ENDING_H_

#include "absl/base/attributes.h"
#include "absl/base/optimization.h"
#include "timer_thread/internal/engine/core.h"

namespace timer_thread::internal {

// For whoever has set a task to Ending while its timer still counted as pending.
ABSL_ATTRIBUTE_ALWAYS_INLINE inline void Dispose(Core& core, Task task, bool dropped) {
  core.quota.Return();
  if (dropped) core.recorder.CountDrop();
  task.DestroyCallable();
  task.Release();
}

// The rest of Cancel. The first takes the task's parts, which travel in registers.
CancelResult CancelUsualTimer(Core& core, TimerId id, StateWord& state, Body& body);
CancelResult CancelAnyTimer(Core& core, TimerId id);

ABSL_ATTRIBUTE_ALWAYS_INLINE inline CancelResult Cancel(Core& core, TimerId id) {
  if (ABSL_PREDICT_FALSE(!core.fast_path_open() || !core.pool.Has(IndexOf(BitsOf(id))))) {
    return CancelAnyTimer(core, id);
  }
  Task task = core.pool.task(IndexOf(BitsOf(id)));
  // With a quota, the place must be free before CancelAndWait can see that the timer is over.
  if (!core.quota.limited() && task.FreeIfPlain(id)) return CancelResult::kCancelled;
  return CancelUsualTimer(core, id, task.state(), task.body());
}

CancelResult CancelAndWait(Core& core, TimerId id);

// For a runner that has released a task which was watched.
void WakeWatchers(Core& core);

// False if it could not wait.
bool Stop(Core& core);

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_ENDING_H_
