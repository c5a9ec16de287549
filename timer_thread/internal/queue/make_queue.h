// Not public. From SchedulerOptions::queue to a queue.

#ifndef TIMER_THREAD_INTERNAL_QUEUE_MAKE_QUEUE_H_
#define TIMER_THREAD_INTERNAL_QUEUE_MAKE_QUEUE_H_

#include <memory>

#include "timer_thread/internal/queue/queue.h"
#include "timer_thread/options.h"

namespace timer_thread::queue {

std::unique_ptr<Queue> MakeQueue(QueueKind kind, Nanos wheel_tick, IsStale is_stale);

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_MAKE_QUEUE_H_
