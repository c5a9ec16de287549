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

// The rest of Cancel, which jumps to one of these and so needs no stack frame. The first three come
// after EndIfFresh. Rows: real/shared_ptr, real/near_max_pending.
CancelResult GiveUpCallable(StateWord& state, Body& body, uint64_t next);
CancelResult GiveUpPlace(Core& core, StateWord& state, uint64_t next);
CancelResult GiveUpPlaceAndCallable(Core& core, StateWord& state, Body& body, uint64_t next);
CancelResult CancelAnyTimer(Core& core, TimerId id);

ABSL_ATTRIBUTE_ALWAYS_INLINE inline CancelResult Cancel(Core& core, TimerId id) {
  const uint32_t index = IndexOf(BitsOf(id));
  Slab* const slab = core.pool.FindSlab(index);
  if (ABSL_PREDICT_FALSE(!core.fast_path_open() || slab == nullptr)) {
    return CancelAnyTimer(core, id);
  }
  Task task = slab->task(index);
  uint64_t next = 0;
  switch (task.EndIfFresh(id, next)) {
    case Task::Left::kNothing:
      return CancelResult::kCancelled;
    case Task::Left::kCallable:
      return GiveUpCallable(task.state(), task.body(), next);
    case Task::Left::kPlace:
      return GiveUpPlace(core, task.state(), next);
    case Task::Left::kPlaceAndCallable:
      return GiveUpPlaceAndCallable(core, task.state(), task.body(), next);
    case Task::Left::kNotFresh:
      break;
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
