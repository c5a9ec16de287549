// Not public. How a timer ends without its last run, and how a thread waits for its end. Cancel,
// CancelAndWait and Stop have the contracts that scheduler.h gives them.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_ENDING_H_
#define TIMER_THREAD_INTERNAL_ENGINE_ENDING_H_

#include "timer_thread/internal/engine/scheduler_access.h"
#include "timer_thread/options.h"

namespace timer_thread::internal {

class Task;

CancelResult Cancel(Core& core, TimerId id);
CancelResult CancelAndWait(Core& core, TimerId id);

// False if it could not wait, because the caller is inside user code of this scheduler.
bool Stop(Core& core);

// Destroys the callable and frees the task. It is for the thread that has set the task to Ending,
// if the timer still counted as pending. If the callable was the scheduler's last owner, `core` may
// be deleted by the time this returns.
void Dispose(Core& core, Task& task, TimerId id, bool dropped);

// For a runner that has released a task for which threads are waiting.
void WakeWaiters(Core& core);

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_ENDING_H_
