// Stands in for the library's platform.h: the same names, on the model of many cores.

#ifndef TIMER_THREAD_INTERNAL_BASE_PLATFORM_H_
#define TIMER_THREAD_INTERNAL_BASE_PLATFORM_H_

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include "bench/model/machine.h"

namespace timer_thread::internal {

namespace model = bench::model;

// An order that also knows which function passed it, or left it out.
struct Access {
  // NOLINTNEXTLINE(google-explicit-constructor)
  Access(std::memory_order /*order*/ = {}, const char* caller = __builtin_FUNCTION())
      : function(caller) {}

  const char* function;
};

template <class T>
class Atomic {
 public:
  Atomic() = default;
  constexpr Atomic(T value) : value_(value) {}  // NOLINT(google-explicit-constructor)
  Atomic(const Atomic&) = delete;
  Atomic& operator=(const Atomic&) = delete;

  T load(Access /*access*/ = {}) const {
    model::Read(this);
    return value_;
  }
  void store(T value, Access access = {}) { Own(access) = value; }
  T exchange(T value, Access access = {}) { return std::exchange(Own(access), value); }
  T fetch_add(T amount, Access access = {}) { return Update(access, std::plus<T>(), amount); }
  T fetch_sub(T amount, Access access = {}) { return Update(access, std::minus<T>(), amount); }
  T fetch_or(T bits, Access access = {}) { return Update(access, std::bit_or<T>(), bits); }
  T fetch_and(T bits, Access access = {}) { return Update(access, std::bit_and<T>(), bits); }
  T fetch_xor(T bits, Access access = {}) { return Update(access, std::bit_xor<T>(), bits); }

  bool compare_exchange_strong(T& expected, T desired, Access access = {}) {
    const T seen = Own(access);
    if (seen == expected) value_ = desired;
    return std::exchange(expected, seen) == seen;
  }

  // What the kernel sees.
  T peek() const { return value_; }

 private:
  T& Own(Access access) {
    model::Write(this, access.function);
    return value_;
  }

  template <class Operation>
  T Update(Access access, Operation operation, T operand) {
    const T old = Own(access);
    value_ = operation(old, operand);
    return old;
  }

  T value_;
};

inline Nanos MonotonicNow() { return model::Now(); }

// A sleeper looks at its word now and then, at no cost, and so needs no wake-up.
inline void FutexWait(const Atomic<uint32_t>& word, uint32_t expected, Nanos deadline) {
  while (word.peek() == expected && model::Now() < deadline) model::Work(10 * kMicrosecond);
}
inline void FutexWakeOne(const Atomic<uint32_t>* /*word*/) {}
inline void FutexWakeAll(const Atomic<uint32_t>* /*word*/) {}

inline void CpuRelax() { model::Work(40); }
inline void Backoff(uint32_t /*attempt*/) { CpuRelax(); }

inline ThreadState& ThisThread() { return model::CurrentThreadState(); }
inline uint32_t NextThreadNumber() { return static_cast<uint32_t>(model::CurrentCore()) + 1; }

inline int StartThread(pthread_t* /*thread*/, void* (*body)(void*), void* argument) {
  model::StartCore([=] { body(argument); });
  return 0;
}

// No thread of the model ends.
inline void JoinThread(pthread_t /*thread*/) {}
inline void DetachThread(pthread_t /*thread*/) {}

inline void PrepareTimerThread(const std::string& /*name*/) {}
inline uint64_t RandomSeed() { return 0; }

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_PLATFORM_H_
