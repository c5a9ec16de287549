// Not public. The waker of one thread that sleeps on a futex. Like an event count, the thread first
// calls PrepareToWait, then checks whether it has work, and only then calls Wait.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_FUTEX_WAKER_H_
#define TIMER_THREAD_INTERNAL_ENGINE_FUTEX_WAKER_H_

#include <algorithm>
#include <cassert>
#include <cstdint>
#include <optional>

#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/engine/waker.h"

namespace timer_thread::internal {

class alignas(64) FutexWaker final : public Waker {
 public:
  struct Sleep {
    Nanos until;
    Nanos wake_for_before;  // Only a deadline before this one is a reason to end the sleep early.

    // If set, the thread leaves the kernel this long before `until`, and earlier still by the time
    // that the kernel takes to wake it. It spins for what is left.
    std::optional<Nanos> spin = std::nullopt;
  };

  bool NeedsWake(Nanos deadline) const override {
    return deadline < wake_for_before_.load() && StateOf(word_.load()) != kAwake;
  }

  // Makes a system call only if the thread is asleep. The state stays kWaking until some caller has
  // completed that call. A second caller that finds it so makes the call too, because the first may
  // have been preempted just before it.
  void Wake() override {
    uint32_t word = word_.load();
    while (StateOf(word) == kPrepared || StateOf(word) == kAsleep) {
      const uint32_t next = With(word, StateOf(word) == kPrepared ? kAwake : kWaking);
      if (word_.compare_exchange_strong(word, next)) word = next;
    }
    if (StateOf(word) == kAwake) return;
    FutexWakeOne(&word_);
    word_.compare_exchange_strong(word, With(word, kAwake));
  }

  // The rest is for the thread that sleeps.

  // Forgets earlier calls of Wake.
  void PrepareToWait() {
    wake_for_before_.store(kNever);
    prepared_ += kStates;
    word_.store(prepared_);
  }

  // Returns early if Wake has been called since PrepareToWait. `now` is the time on entry, and is
  // set to the time on return. True if the thread slept in the kernel.
  bool Wait(Nanos& now, Sleep sleep) {
    assert(prepared_ != kPrepared);
    wake_for_before_.store(sleep.wake_for_before);
    const Nanos early = sleep.spin ? Add(*sleep.spin, wake_latency_) : 0;
    const bool slept = Block(now, sleep.until == kNever ? kNever : Subtract(sleep.until, early));
    for (; now < sleep.until && StateOf(word_.load()) < kWaking; now = MonotonicNow()) CpuRelax();
    word_.store(With(prepared_, kAwake));
    return slept;
  }

 private:
  enum : uint32_t { kPrepared, kAsleep, kWaking, kAwake, kStates };

  static constexpr Nanos kMostWakeLatency = 50 * kMicrosecond;

  static uint32_t StateOf(uint32_t word) { return word % kStates; }
  static uint32_t With(uint32_t word, uint32_t state) { return word - StateOf(word) + state; }

  bool Block(Nanos& now, Nanos until) {
    const uint32_t asleep = With(prepared_, kAsleep);
    uint32_t expected = prepared_;
    if (now >= until || !word_.compare_exchange_strong(expected, asleep)) return false;
    do {
      FutexWait(word_, asleep, until);
      now = MonotonicNow();
    } while (now < until && word_.load() == asleep);
    if (now >= until) {
      wake_latency_ = std::min({now - until, wake_latency_ + kMicrosecond, kMostWakeLatency});
    }
    return true;
  }

  // The estimate falls at once and rises slowly, so it is near the smallest recent latency.
  Nanos wake_latency_ = 0;
  uint32_t prepared_ = kPrepared;  // What PrepareToWait last stored.

  // The low bits are the state. The others count the waits, so that a slow caller of Wake cannot
  // mark a later sleep as ended.
  Atomic<uint32_t> word_{kAwake};
  Atomic<Nanos> wake_for_before_{kNever};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_FUTEX_WAKER_H_
