// Not public. Wakes a sleeping driver. wakeup.h says when that is needed.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_WAKER_H_
#define TIMER_THREAD_INTERNAL_ENGINE_WAKER_H_

#include "timer_thread/internal/base/nanos.h"

namespace timer_thread::internal {

// The base class itself serves a driver that never sleeps. No method of a waker waits for another
// thread.
class Waker {
 public:
  // For NeedsWake: a pass is wanted at once, for a reason other than a deadline.
  static constexpr Nanos kUrgent = kNan;

  Waker() = default;
  Waker(const Waker&) = delete;
  Waker& operator=(const Waker&) = delete;
  virtual ~Waker() = default;

  // False if the driver will notice a new timer with this deadline in time, without a Wake.
  virtual bool NeedsWake(Nanos /*deadline*/) const { return false; }

  // For any thread. After this call, the driver reads the marks before it sleeps on.
  virtual void Wake() {}

  // For Stop. Threads wake up to exit, and a descriptor stops being readable.
  virtual void ShutDown() { Wake(); }
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_WAKER_H_
