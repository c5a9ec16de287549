// Not public. The platform layer. Atomics, the futex, the clock, threads and thread-local state all
// pass through this header, so that tests/explore can replace it and run the rest of the library,
// unchanged, under a deterministic scheduler. It holds no logic of its own.

#ifndef TIMER_THREAD_INTERNAL_BASE_PLATFORM_H_
#define TIMER_THREAD_INTERNAL_BASE_PLATFORM_H_

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <string>

#include "timer_thread/internal/base/nanos.h"
#include "timer_thread/internal/base/thread_state.h"

namespace timer_thread::internal {

template <class T>
using Atomic = std::atomic<T>;

inline Nanos MonotonicNow() {
#ifdef __linux__
  // The same clock as steady_clock. In a server, the call through libstdc++ costs a cache miss.
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
#else
  return std::chrono::nanoseconds{std::chrono::steady_clock::now().time_since_epoch()}.count();
#endif
}

// Sleeps while `word` holds `expected`, until woken or until MonotonicNow() reaches `deadline`.
// It may return for no reason.
void FutexWait(const Atomic<uint32_t>& word, uint32_t expected, Nanos deadline);

// Both use only the address of the word, which may already be destroyed.
void FutexWakeOne(const Atomic<uint32_t>* word);
void FutexWakeAll(const Atomic<uint32_t>* word);

// One step of a wait for a thread that is a few instructions from done, but may be preempted.
// `attempt` counts from 0: the first steps spin, later ones sleep.
void Backoff(uint32_t attempt);

// How long to spin for a mutex, for a thread that must not sleep on it: enough to outlast a holder
// that is on a CPU. It is here because tests/explore needs another value.
inline constexpr Nanos kLongestSpin = 10 * kMicrosecond;

// One step of a busy wait for the clock.
inline void CpuRelax() {
#if defined(__x86_64__) || defined(__i386__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");  // A yield takes no time on a core that has one hardware thread.
#elif defined(__arm__) && __ARM_ARCH >= 7
  asm volatile("yield");
#endif
}

// Call it only from the library's .cc files. Inlined into a user's fiber, its result could be
// cached while the fiber moves to another thread.
inline ThreadState& ThisThread() {
  // Not initial-exec: dlopen would refuse a plugin that has thread-local data of its own. In a
  // program the linker removes the call that this costs; a shared object keeps it.
  static thread_local ThreadState state;
  return state;
}

// Counts 1, 2, 3 and so on, for the whole process.
uint32_t NextThreadNumber();

// Returns 0 or an errno value.
int StartThread(pthread_t* thread, void* (*body)(void*), void* argument);
void JoinThread(pthread_t thread);
void DetachThread(pthread_t thread);

// Names the calling thread, and asks the kernel not to add slack to its sleeps.
void PrepareTimerThread(const std::string& name);

// Differs from call to call and from process to process.
uint64_t RandomSeed();

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_PLATFORM_H_
