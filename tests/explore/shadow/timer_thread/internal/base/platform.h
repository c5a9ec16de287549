// Stands in for the library's platform.h: the same names, on the modelled machine.

#ifndef TIMER_THREAD_INTERNAL_BASE_PLATFORM_H_
#define TIMER_THREAD_INTERNAL_BASE_PLATFORM_H_

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <cstring>
#include <string>

#include "tests/explore/world.h"
#include "timer_thread/internal/base/nanos.h"
#include "timer_thread/internal/base/thread_state.h"

namespace timer_thread::internal {

using explore::Site;

// As much of std::atomic as the library uses, with its layout.
template <class T>
class Atomic {
 public:
  using Order = std::memory_order;
  static constexpr Order kDefault = std::memory_order_seq_cst;
  static constexpr bool is_always_lock_free = true;

  Atomic() = default;
  constexpr Atomic(T value) : value_(value) {}  // NOLINT(*-explicit-constructor)
  Atomic(const Atomic&) = delete;
  Atomic& operator=(const Atomic&) = delete;
  ~Atomic() { explore::Destroy(word()); }

  T load(Order order = kDefault, Site site = Site::Here()) const {
    return Value(explore::Trace("loads", explore::Step(site).Load(word(), order)));
  }

  void store(T value, Order order = kDefault, Site site = Site::Here()) {
    explore::Step(site).Store(word(), Bits(value), order);
    explore::Trace("stores", Bits(value));
  }

  T exchange(T value, Order order = kDefault, Site site = Site::Here()) {
    return Update([=](T) { return value; }, order, site);
  }

  T fetch_add(T amount, Order order = kDefault, Site site = Site::Here()) {
    return Update([=](T old) { return static_cast<T>(old + amount); }, order, site);
  }

  T fetch_sub(T amount, Order order = kDefault, Site site = Site::Here()) {
    return Update([=](T old) { return static_cast<T>(old - amount); }, order, site);
  }

  T fetch_or(T bits, Order order = kDefault, Site site = Site::Here()) {
    return Update([=](T old) { return static_cast<T>(old | bits); }, order, site);
  }

  T fetch_and(T bits, Order order = kDefault, Site site = Site::Here()) {
    return Update([=](T old) { return static_cast<T>(old & bits); }, order, site);
  }

  T fetch_xor(T bits, Order order = kDefault, Site site = Site::Here()) {
    return Update([=](T old) { return static_cast<T>(old ^ bits); }, order, site);
  }

  bool compare_exchange_strong(T& expected, T desired, Order success, Order failure,
                               Site site = Site::Here()) {
    const uint64_t seen = explore::Step(site).CompareExchange(word(), Bits(expected), Bits(desired),
                                                              success, failure);
    if (seen != Bits(expected)) {
      expected = Value(explore::Trace("fails to swap, and sees", seen));
      return false;
    }
    explore::Trace("swaps in", Bits(desired));
    return true;
  }

  bool compare_exchange_strong(T& expected, T desired, Order order = kDefault,
                               Site site = Site::Here()) {
    return compare_exchange_strong(expected, desired, order, order, site);
  }

  // It fails only when the strong form does.
  bool compare_exchange_weak(T& expected, T desired, Order order = kDefault,
                             Site site = Site::Here()) {
    return compare_exchange_strong(expected, desired, order, order, site);
  }

  explore::Word word() const { return {&value_, kSize}; }

  // For a check. It is not a step, and orders nothing.
  T newest() const { return value_; }

 private:
  static constexpr size_t kSize = sizeof(T);  // NOLINT(bugprone-sizeof-expression)

  static uint64_t Bits(T value) {
    uint64_t bits = 0;
    std::memcpy(&bits, &value, kSize);
    return bits;
  }

  static T Value(uint64_t bits) {
    T value;
    std::memcpy(static_cast<void*>(&value), &bits, kSize);
    return value;
  }

  template <class Change>
  T Update(Change change, Order order, Site site) {
    explore::View& view = explore::Step(site);
    const T old = Value(view.Peek(word()));
    view.Update(word(), explore::Trace("updates to", Bits(change(old))), order);
    return old;
  }

  alignas(kSize) mutable T value_;
};

inline Nanos MonotonicNow(Site site = Site::Here()) { return explore::ReadClock(site); }

inline void FutexWait(const Atomic<uint32_t>& word, uint32_t expected, Nanos deadline,
                      Site site = Site::Here()) {
  explore::Wait(word.word(), expected, deadline, site);
}

inline void FutexWakeOne(const Atomic<uint32_t>* word, Site site = Site::Here()) {
  explore::WakeOne(word, site);
}

inline void FutexWakeAll(const Atomic<uint32_t>* word, Site site = Site::Here()) {
  explore::WakeAll(word, site);
}

inline void Backoff(uint32_t /*attempt*/, Site site = Site::Here()) { explore::Spin(kNever, site); }

// The model's clock stands still while the holder can run, so a spin would never end in giving up.
// With no spin the search sees both outcomes.
inline constexpr Nanos kLongestSpin = 0;

inline void CpuRelax(Site site = Site::Here()) {
  explore::Spin(explore::PeekClock() + kMicrosecond, site);
}

inline ThreadState& ThisThread() { return explore::CurrentThreadState(); }

inline uint32_t NextThreadNumber() { return static_cast<uint32_t>(explore::CurrentThread()) + 1; }

inline int StartThread(pthread_t* thread, void* (*body)(void*), void* argument) {
  *thread = explore::StartThread(body, argument);
  return 0;
}

inline void JoinThread(pthread_t thread, Site site = Site::Here()) {
  explore::JoinThread(thread, site);
}

inline void DetachThread(pthread_t /*thread*/) {}

inline void PrepareTimerThread(const std::string& /*name*/) {}

inline uint64_t RandomSeed() { return 0; }

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_PLATFORM_H_
