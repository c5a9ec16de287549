// Not public. How a timer gets its deadline: Schedule and Reschedule, as in Scheduler. A deadline
// or a delay may be kNan. A callable is a CallableRef or CallableWords.
//
// From the moment that a task is armed or moved, its callback may run and destroy the scheduler.
// Holding a bucket keeps the core alive until the deadline is announced, because Stop waits for
// every holder.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_ADMISSION_H_
#define TIMER_THREAD_INTERNAL_ENGINE_ADMISSION_H_

#include <cstdint>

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

// The usual case of a request. It is inlined into Scheduler's functions, and leaves all else to the
// functions that are declared here. So that those are reached by a jump, an id is returned as its
// bits, and a callable comes as its members.
namespace admission {

// `held` is null, or a bucket to unlock first.
uint64_t StartOver(Core& core, Nanos deadline, Bucket* held, const CallableType* type,
                   void* callable);
uint64_t StartOver(Core& core, Nanos deadline, Bucket* held, const CallableType* type,
                   uintptr_t low, uintptr_t high);

// After a TryArm that failed to become the timer `unborn`.
uint64_t StartOverFromTask(Core& core, Nanos deadline, Bucket& held, uint64_t unborn);

// Returns `id`.
uint64_t AnnounceAndUnlock(Core& core, Nanos deadline, Bucket& bucket, uint64_t id);

// The same, without a call if the driver knows enough already. `block` is the timer's.
ABSL_ATTRIBUTE_ALWAYS_INLINE inline uint64_t CoverAndUnlock(Core& core, Nanos deadline,
                                                            Bucket& bucket, const Block& block,
                                                            uint64_t id) {
  if (ABSL_PREDICT_FALSE(!core.wakeup.Covers(block, deadline))) {
    return AnnounceAndUnlock(core, deadline, bucket, id);
  }
  bucket.Unlock();
  return id;
}

// The caller has locked `own`.
template <class Callable, class... Parts>
ABSL_ATTRIBUTE_ALWAYS_INLINE inline uint64_t Admit(Core& core, Nanos deadline, Bucket& own,
                                                   const ThreadState& thread, Parts... parts) {
  if (ABSL_PREDICT_FALSE(!core.fast_path_open() || !own.HasFreeTask())) {
    return StartOver(core, deadline, &own, parts...);
  }
  TimerId id;
  if (ABSL_PREDICT_FALSE(!core.counting.off())) {
    if (!core.quota.TryTake(thread)) return StartOver(core, deadline, &own, parts...);
    id = own.TakeFreeTask().Arm(deadline, {}, Callable{parts...}, /*counted=*/true);
  } else if (ABSL_PREDICT_FALSE(!own.TakeFreeTask().TryArm(deadline, Callable{parts...}, id))) {
    return StartOverFromTask(core, deadline, own, BitsOf(id));
  }
  return CoverAndUnlock(core, deadline, own, own.current(), BitsOf(id));
}

// For a thread whose anchor (quick_clock.h) has run out.
template <class Callable, class... Parts>
ABSL_ATTRIBUTE_NOINLINE uint64_t AdmitByClock(Core& core, Nanos delay, Bucket& own,
                                              Parts... parts) {
  return Admit<Callable>(core, DeadlineFor(core, delay), own, ThisThread(), parts...);
}

}  // namespace admission

// These return the bits of an id. `parts` are the members of a Callable.

template <class Callable, class... Parts>
ABSL_ATTRIBUTE_ALWAYS_INLINE inline uint64_t ScheduleOnceAt(Core& core, Nanos deadline,
                                                            Parts... parts) {
  const ThreadState& thread = ThisThread();
  Bucket& own = core.buckets.Own(thread);
  if (ABSL_PREDICT_FALSE(deadline == kNan || !own.TryLock())) {
    return admission::StartOver(core, deadline, nullptr, parts...);
  }
  return admission::Admit<Callable>(core, deadline, own, thread, parts...);
}

// For a delay that needs the scheduler's clock, or a thread whose bucket is taken.
template <class Callable, class... Parts>
ABSL_ATTRIBUTE_NOINLINE uint64_t ScheduleOnceByClock(Core& core, Nanos delay, Parts... parts) {
  return ScheduleOnceAt<Callable>(core, DeadlineFor(core, delay), parts...);
}

template <class Callable, class... Parts>
ABSL_ATTRIBUTE_ALWAYS_INLINE inline uint64_t ScheduleOnceAfter(Core& core, Nanos delay,
                                                               Parts... parts) {
  ThreadState& thread = ThisThread();
  Bucket& own = core.buckets.Own(thread);
  // The counter is read before the lock and tested after it, so that the two overlap. The other
  // orders are slower in the rows real/shared_ptr and real/hand_off.
  uint64_t ticks = 0;
  if (ABSL_PREDICT_FALSE(core.timeline != nullptr || !TryReadTicks(thread.clock, delay, ticks) ||
                         !own.TryLock())) {
    return ScheduleOnceByClock<Callable>(core, delay, parts...);
  }
  Nanos deadline = 0;
  if (ABSL_PREDICT_FALSE(!TryQuickDeadline(thread.clock, delay, ticks, deadline))) {
    return admission::AdmitByClock<Callable>(core, delay, own, parts...);
  }
  return admission::Admit<Callable>(core, deadline, own, thread, parts...);
}

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_ADMISSION_H_
