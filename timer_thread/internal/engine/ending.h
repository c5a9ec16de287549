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
  if (task.counted()) core.quota.Return();
  if (dropped) core.recorder.CountDrop();
  task.DestroyCallable();
  task.Release();
}

// The rest of Cancel. `slab` has the id's task.
CancelResult CancelUsualTimer(Core& core, TimerId id, Slab& slab);
CancelResult CancelAnyTimer(Core& core, TimerId id);

ABSL_ATTRIBUTE_ALWAYS_INLINE inline CancelResult Cancel(Core& core, TimerId id) {
  const uint32_t index = IndexOf(BitsOf(id));
  if (ABSL_PREDICT_FALSE(!core.fast_path_open() || !core.pool.Has(index))) {
    return CancelAnyTimer(core, id);
  }
  Slab& slab = core.pool.SlabOf(index);
  if (ABSL_PREDICT_TRUE(slab.task(index).FreeIfPlain(id))) return CancelResult::kCancelled;
  return CancelUsualTimer(core, id, slab);
}

CancelResult CancelAndWait(Core& core, TimerId id);

// For a runner that has released a task which was watched.
void WakeWatchers(Core& core);

// False if it could not wait.
bool Stop(Core& core);

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_ENDING_H_
