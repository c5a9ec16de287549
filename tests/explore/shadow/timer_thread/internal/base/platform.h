// Stands in for the library's platform.h: the same names, on the modelled machine.

#ifndef TIMER_THREAD_INTERNAL_BASE_PLATFORM_H_
#define TIMER_THREAD_INTERNAL_BASE_PLATFORM_H_

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <string>
#include <type_traits>

#include "absl/base/casts.h"
#include "tests/explore/world.h"
#include "timer_thread/internal/base/nanos.h"
#include "timer_thread/internal/base/thread_state.h"

namespace timer_thread::internal {

using explore::Site;

// As much of std::atomic as the library uses.
template <class T>
class Atomic {
 public:
  using Order = std::memory_order;
  static constexpr Order kDefault = std::memory_order_seq_cst;

  Atomic() = default;
  Atomic(T value) : word_{Bits(value)} {}  // NOLINT(*-explicit-constructor)
  Atomic(const Atomic&) = delete;
  Atomic& operator=(const Atomic&) = delete;
  ~Atomic() { explore::CurrentView().Flush(); }  // Its own thread's last store may still wait.

  T load(Order order = kDefault, Site site = Site::Here()) const {
    return Value(explore::Trace("loads", explore::Step(site).Load(word_, order)));
  }

  void store(T value, Order order = kDefault, Site site = Site::Here()) {
    explore::Step(site).Store(word_, Bits(value), order);
    explore::Trace("stores", Bits(value));
  }

  T exchange(T value, Order order = kDefault, Site site = Site::Here()) {
    return Update([=](T) { return value; }, order, site);
  }

  T fetch_add(T amount, Order order = kDefault, Site site = Site::Here()) {
    return Update([=](T old) { return old + amount; }, order, site);
  }

  T fetch_sub(T amount, Order order = kDefault, Site site = Site::Here()) {
    return Update([=](T old) { return old - amount; }, order, site);
  }

  bool compare_exchange_strong(T& expected, T desired, Order order = kDefault,
                               Site site = Site::Here()) {
    explore::View& view = explore::Step(site);
    if (view.Peek(word_) != Bits(expected)) {
      expected = Value(explore::Trace("fails to swap, and sees", view.Load(word_, order)));
      return false;
    }
    view.Update(word_, explore::Trace("swaps in", Bits(desired)), order);
    return true;
  }

  const explore::Word& word() const { return word_; }

 private:
  using Integer = std::conditional_t<std::is_pointer_v<T>, uintptr_t, T>;

  static uint64_t Bits(T value) { return static_cast<uint64_t>(absl::bit_cast<Integer>(value)); }
  static T Value(uint64_t bits) { return absl::bit_cast<T>(static_cast<Integer>(bits)); }

  template <class Change>
  T Update(Change change, Order order, Site site) {
    explore::View& view = explore::Step(site);
    const T old = Value(view.Peek(word_));
    view.Update(word_, explore::Trace("updates to", Bits(change(old))), order);
    return old;
  }

  explore::Word word_;
};

inline Nanos MonotonicNow(Site site = Site::Here()) { return explore::ReadClock(site); }

inline void FutexWait(const Atomic<uint32_t>& word, uint32_t expected, Nanos deadline,
                      Site site = Site::Here()) {
  explore::Wait(word.word(), expected, deadline, site);
}

inline void FutexWakeOne(const Atomic<uint32_t>* word, Site site = Site::Here()) {
  explore::WakeOne(&word->word(), site);
}

inline void FutexWakeAll(const Atomic<uint32_t>* word, Site site = Site::Here()) {
  explore::WakeAll(&word->word(), site);
}

inline void Backoff(uint32_t /*attempt*/, Site site = Site::Here()) { explore::Spin(kNever, site); }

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
