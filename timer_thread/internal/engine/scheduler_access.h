// Not public. How a feature or an integration reaches what lies behind a Scheduler. It includes
// nothing of the engine, so public headers may use it.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_SCHEDULER_ACCESS_H_
#define TIMER_THREAD_INTERNAL_ENGINE_SCHEDULER_ACCESS_H_

#include <memory>

#include "timer_thread/internal/base/callable.h"
#include "timer_thread/timer_id.h"

namespace timer_thread::internal {

class Core;

// A counted reference to a core. It lets its holder call Cancel and CancelAndWait of ending.h even
// after the scheduler is destroyed.
struct CoreUnref {
  void operator()(Core* core) const;
};
using CoreRef = std::unique_ptr<Core, CoreUnref>;
CoreRef Ref(Core& core);

// What drives a scheduler. It is written before the scheduler is handed to its user, and is stored
// in the Scheduler itself: a static table would exist once in each shared object that hides its
// symbols, and dynamic_cast would need RTTI.
struct DriverInfo {
  enum class Kind { kThread, kPollable, kManual, kStandaloneAsio, kBoostAsio };

  Kind kind = Kind::kThread;
  void* state = nullptr;  // Owned by the integration that `kind` names.
};

// The friend of Scheduler. These are templates only because that class is in a higher layer.
struct SchedulerAccess {
  template <class Scheduler>
  static Core& CoreOf(const Scheduler& scheduler) {
    return scheduler.core();
  }

  template <class Scheduler>
  static auto& DriverOf(Scheduler& scheduler) {
    return scheduler.driver_info_;
  }

  // As Schedule*, but a refusal leaves `callable` with the caller. `when` is a Delay, a Deadline,
  // or the first deadline, the period and the MissedTicks of a periodic timer.
  template <class Scheduler, class F, class... When>
  static TimerId TrySchedule(Scheduler& scheduler, F& callable, When... when) {
    static_assert(kFitsInTask<F>, "a larger one would be moved to the heap first");
    return WithCallableRef(callable, [&](const auto& f) { return scheduler.Submit(when..., f); });
  }
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_SCHEDULER_ACCESS_H_
