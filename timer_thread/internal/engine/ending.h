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

// Cancel, for an id that the pool may hold.
CancelResult CancelAnyTimer(Core& core, TimerId id);

ABSL_ATTRIBUTE_ALWAYS_INLINE inline CancelResult Cancel(Core& core, TimerId id) {
  if (ABSL_PREDICT_FALSE(!core.MayHold(id))) return CancelResult::kNotFound;
  // With a quota, the place must be free before CancelAndWait can see that the timer is over.
  if (!core.quota.limited() && core.pool.task(IndexOf(BitsOf(id))).FreeIfPlain(id)) {
    return CancelResult::kCancelled;
  }
  return CancelAnyTimer(core, id);
}

CancelResult CancelAndWait(Core& core, TimerId id);

// For a runner that has released a task which was watched.
void WakeWatchers(Core& core);

// False if it could not wait.
bool Stop(Core& core);

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_ENDING_H_
