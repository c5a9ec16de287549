// Not public. What wakes a sleeping driver. wakeup.h says when it must ring.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_BELL_H_
#define TIMER_THREAD_INTERNAL_ENGINE_BELL_H_

#include "timer_thread/internal/base/nanos.h"
#include "timer_thread/internal/base/platform.h"

namespace timer_thread::internal {

// When the driver looks at the timers next.
struct Alarm {
  // During a pass, and after Stop. It is earlier than any deadline.
  static constexpr Nanos kAwake = kNan;

  // The time that has been asked for. Producers lower it, and the driver sets it.
  Atomic<Nanos> wanted{kAwake};
  // The driver will look by this time even if every producer stops for good where it is.
  Atomic<Nanos> promised{kAwake};
};

// This base class serves a driver that never sleeps. No method of a bell waits for another thread.
class Bell {
 public:
  Bell() = default;
  Bell(const Bell&) = delete;
  Bell& operator=(const Bell&) = delete;
  virtual ~Bell() = default;

  // False if Ring would change nothing.
  virtual bool NeedsRing() const { return false; }

  // For any thread. Once it has returned, the driver will look by `alarm.wanted`.
  virtual void Ring(Alarm& /*alarm*/) {}

  // For Stop: a thread wakes up to end, and a descriptor falls quiet.
  virtual void Dismiss(Alarm& alarm) { Ring(alarm); }
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_BELL_H_
