// Not public. The alarm of a driver that sleeps on a futex.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_FUTEX_ALARM_H_
#define TIMER_THREAD_INTERNAL_ENGINE_FUTEX_ALARM_H_

#include <cstdint>

#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/engine/alarm.h"

namespace timer_thread::internal {

class FutexAlarm final : public Alarm {
 public:
  FutexAlarm(Nanos slack, Nanos spin) : Alarm(/*grain=*/1 << 17), slack_(slack), spin_(spin) {}

  // Makes a system call only if the driver is asleep.
  void Notify() override {
    if (word_.exchange(kNotified) == kAsleep) FutexWakeOne(&word_);
  }

  // Returns at time() plus the slack, or sooner if Notify has been called since the last return.
  // True if the thread slept.
  bool Wait() {
    const Nanos until = Add(time(), slack_);
    const Nanos spin_from = until == kNever ? kNever : Subtract(until, spin_);
    bool slept = false;
    uint32_t expected = kQuiet;
    if (MonotonicNow() < spin_from && word_.compare_exchange_strong(expected, kAsleep)) {
      slept = true;
      do {
        FutexWait(word_, kAsleep, spin_from);
      } while (word_.load() == kAsleep && MonotonicNow() < spin_from);
    }
    while (word_.load() != kNotified && MonotonicNow() < until) CpuRelax();
    // A Notify that this erases is not lost: the driver looks at everything before it waits again.
    word_.store(kQuiet);
    return slept;
  }

 private:
  enum : uint32_t { kQuiet, kAsleep, kNotified };

  const Nanos slack_;
  const Nanos spin_;
  Atomic<uint32_t> word_{kQuiet};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_FUTEX_ALARM_H_
