// Not public. How a feature that is built on a Scheduler reaches the engine behind it.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_CORE_ACCESS_H_
#define TIMER_THREAD_INTERNAL_ENGINE_CORE_ACCESS_H_

#include "timer_thread/internal/engine/core.h"

namespace timer_thread {

class Scheduler;

namespace internal {

struct CoreAccess {
  static Core& Of(const Scheduler& scheduler);  // Defined with Scheduler, whose friend this is.
};

}  // namespace internal
}  // namespace timer_thread

#endif  // TIMER_THREAD_INTERNAL_ENGINE_CORE_ACCESS_H_
