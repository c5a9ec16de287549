// Not public. The waker of a driver that sleeps on a futex.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_FUTEX_WAKER_H_
#define TIMER_THREAD_INTERNAL_ENGINE_FUTEX_WAKER_H_

#include <algorithm>
#include <cstdint>

#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/engine/waker.h"

namespace timer_thread::internal {

class FutexWaker final : public Waker {
 public:
  explicit FutexWaker(Nanos spin) : spin_(spin) {}

  bool NeedsRing() const override { return StateOf(word_.load()) != kRung; }

  // Makes a system call only if the driver is asleep. The word reads kRinging until one such call
  // has been made, so a thread that finds it so relies on nobody, and makes the call too.
  void Ring() override {
    uint32_t word = word_.load();
    while (StateOf(word) == kQuiet || StateOf(word) == kAsleep) {
      const uint32_t next = With(word, StateOf(word) == kQuiet ? kRung : kRinging);
      if (word_.compare_exchange_strong(word, next)) word = next;
    }
    if (StateOf(word) == kRung) return;
    FutexWakeOne(&word_);
    word_.compare_exchange_strong(word, With(word, kRung));
  }

  // Returns at `until`, or sooner if Ring has been called since the last return. `now` is the time
  // on entry and on return. True if the thread slept. If `exact`, it allows for the time that the
  // kernel takes to wake it, and spins if that turns out shorter.
  bool Wait(Nanos& now, Nanos until, bool exact) {
    const Nanos lead = Add(spin_, exact ? wake_time_ : 0);
    const bool slept = Sleep(now, until == kNever ? kNever : Subtract(until, lead));
    for (; now < until && StateOf(word_.load()) < kRinging; now = MonotonicNow()) CpuRelax();
    // A ring that this erases is not lost: the driver looks at the marks before it waits again.
    quiet_ += kStates;
    word_.store(quiet_);
    return slept;
  }

 private:
  enum : uint32_t { kQuiet, kAsleep, kRinging, kRung, kStates };

  static constexpr Nanos kMostWakeTime = 50 * kMicrosecond;

  static uint32_t StateOf(uint32_t word) { return word % kStates; }
  static uint32_t With(uint32_t word, uint32_t state) { return word - StateOf(word) + state; }

  bool Sleep(Nanos& now, Nanos until) {
    const uint32_t asleep = With(quiet_, kAsleep);
    uint32_t expected = quiet_;
    if (now >= until || !word_.compare_exchange_strong(expected, asleep)) return false;
    do {
      FutexWait(word_, asleep, until);
      now = MonotonicNow();
    } while (now < until && word_.load() == asleep);
    if (now >= until)
      wake_time_ = std::min({now - until, wake_time_ + kMicrosecond, kMostWakeTime});
    return true;
  }

  const Nanos spin_;
  Nanos wake_time_ = 0;      // It falls at once and rises slowly, so it is about the least of late.
  uint32_t quiet_ = kQuiet;  // The driver's copy of what it last stored.

  // A state, below a count of waits: a slow ringer must not mark a later sleep as rung.
  Atomic<uint32_t> word_{kQuiet};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_FUTEX_WAKER_H_
