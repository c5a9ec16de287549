// Not public. How a timer gets its deadline: Schedule and Reschedule, as in Scheduler. A deadline
// or a delay may be kNan. A callable is a CallableRef or CallableWords.
//
// From the moment that a task is armed or moved, its callback may run and destroy the scheduler.
// Holding a bucket keeps the core alive until the deadline is announced, because Stop waits for
// every holder.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_ADMISSION_H_
#define TIMER_THREAD_INTERNAL_ENGINE_ADMISSION_H_

#include "absl/base/attributes.h"
#include "absl/base/optimization.h"
#include "timer_thread/internal/base/quick_clock.h"
#include "timer_thread/internal/engine/core.h"

namespace timer_thread::internal {

// Now plus `delay`, or a little later: see quick_clock.h.
Nanos DeadlineFor(const Core& core, Nanos delay);

TimerId Refuse(Core& core, Refusal why);

// Takes any timer, in any state of the scheduler.
TimerId Schedule(Core& core, Nanos deadline, Cadence cadence, CallableRef callable);

bool Reschedule(Core& core, TimerId id, Nanos deadline);

// The usual case of a request, which is bound by its count of instructions. It is inlined into
// Scheduler's functions, and leaves all else to the functions that are declared here.
namespace admission {

// `held` is null, or a bucket to unlock first. The callable comes in its parts, so that all fit in
// registers and the caller needs no stack frame.
TimerId StartOver(Core& core, Bucket* held, Nanos deadline, const CallableType* type,
                  void* callable);
TimerId StartOver(Core& core, Bucket* held, Nanos deadline, const CallableType* type, uintptr_t low,
                  uintptr_t high);

inline TimerId StartOver(Core& core, Bucket* held, Nanos deadline, CallableRef callable) {
  return StartOver(core, held, deadline, callable.type, callable.callable);
}
inline TimerId StartOver(Core& core, Bucket* held, Nanos deadline, CallableWords callable) {
  return StartOver(core, held, deadline, callable.type, callable.low, callable.high);
}

// Returns `id`.
TimerId AnnounceAndUnlock(Core& core, Bucket& bucket, TimerId id, Nanos deadline);

// The same, without a call if the driver knows enough already. `block` is the timer's.
ABSL_ATTRIBUTE_ALWAYS_INLINE inline TimerId CoverAndUnlock(Core& core, Bucket& bucket,
                                                           const Block& block, TimerId id,
                                                           Nanos deadline) {
  if (ABSL_PREDICT_FALSE(!core.wakeup.Covers(block, deadline))) {
    return AnnounceAndUnlock(core, bucket, id, deadline);
  }
  bucket.Unlock();
  return id;
}

template <class Callable>
ABSL_ATTRIBUTE_ALWAYS_INLINE inline TimerId Admit(Core& core, const ThreadState& thread,
                                                  Nanos deadline, Callable callable) {
  Bucket* const bucket = core.buckets.TryLockOwn(thread);
  if (ABSL_PREDICT_FALSE(bucket == nullptr || !core.fast_path_open() || !bucket->HasFreeTask() ||
                         (core.quota.limited() && !core.quota.TryTake(thread)))) {
    return StartOver(core, bucket, deadline, callable);
  }
  const TimerId id = bucket->TakeFreeTask().Arm(deadline, {}, callable);
  return CoverAndUnlock(core, *bucket, bucket->current(), id, deadline);
}

}  // namespace admission

template <class Callable>
ABSL_ATTRIBUTE_ALWAYS_INLINE inline TimerId ScheduleOnceAt(Core& core, Nanos deadline,
                                                           Callable callable) {
  if (ABSL_PREDICT_FALSE(deadline == kNan)) {
    return admission::StartOver(core, nullptr, deadline, callable);
  }
  return admission::Admit(core, ThisThread(), deadline, callable);
}

// For a delay that needs the system's clock. `parts` are the members of a Callable.
template <class Callable, class... Parts>
ABSL_ATTRIBUTE_NOINLINE TimerId ScheduleOnceByClock(Core& core, Nanos delay, Parts... parts) {
  return ScheduleOnceAt(core, DeadlineFor(core, delay), Callable{parts...});
}

template <class Callable, class... Parts>
ABSL_ATTRIBUTE_ALWAYS_INLINE inline TimerId ScheduleOnceAfter(Core& core, Nanos delay,
                                                              Parts... parts) {
  ThreadState& thread = ThisThread();
  Nanos deadline = 0;
  if (ABSL_PREDICT_FALSE(core.timeline != nullptr ||
                         !TryQuickDeadline(thread.clock, delay, deadline))) {
    return ScheduleOnceByClock<Callable>(core, delay, parts...);
  }
  return admission::Admit(core, thread, deadline, Callable{parts...});
}

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_ADMISSION_H_
