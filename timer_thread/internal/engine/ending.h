// Not public. How a timer ends without its last run, and how to wait for its end: Cancel,
// CancelAndWait and Stop, as in Scheduler.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_ENDING_H_
#define TIMER_THREAD_INTERNAL_ENGINE_ENDING_H_

#include "timer_thread/internal/engine/core.h"

namespace timer_thread::internal {

CancelResult Cancel(Core& core, TimerId id);
CancelResult CancelAndWait(Core& core, TimerId id);

// False if it could not wait.
bool Stop(Core& core);

// For whoever has set a task to Ending while its timer still counted as pending.
void Dispose(Core& core, Task task, TimerId id, bool dropped);

// For a runner that has released a task which was watched.
void WakeWatchers(Core& core);

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_ENDING_H_
