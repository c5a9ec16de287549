// Not public. How an add-on reaches the engine behind a Scheduler.

#ifndef TIMER_THREAD_INTERNAL_ADDONS_CORE_ACCESS_H_
#define TIMER_THREAD_INTERNAL_ADDONS_CORE_ACCESS_H_

#include "timer_thread/internal/engine/core.h"
#include "timer_thread/scheduler.h"

namespace timer_thread::internal {

struct CoreAccess {
  static Core& Of(const Scheduler& scheduler) { return scheduler.core(); }
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ADDONS_CORE_ACCESS_H_
