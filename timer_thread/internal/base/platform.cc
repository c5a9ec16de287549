#include "timer_thread/internal/base/platform.h"

#include <unistd.h>

#include <algorithm>
#include <thread>
#include <tuple>

#include "absl/hash/hash.h"

#ifdef __linux__
#include <sys/prctl.h>
#endif

namespace timer_thread::internal {

void Backoff(uint32_t attempt) {
  constexpr uint32_t kSpins = 64;
  if (attempt < kSpins) return CpuRelax();
  // Not a yield, which would never let a thread of lower real-time priority finish.
  std::this_thread::sleep_for(std::chrono::microseconds(1 << std::min(attempt - kSpins, 10U)));
}

uint32_t NextThreadNumber() {
  static std::atomic<uint32_t> threads{0};
  return ++threads;
}

int StartThread(pthread_t* thread, void* (*body)(void*), void* argument) {
  return pthread_create(thread, nullptr, body, argument);
}

void JoinThread(pthread_t thread) { pthread_join(thread, nullptr); }

void DetachThread(pthread_t thread) { pthread_detach(thread); }

void PrepareTimerThread([[maybe_unused]] const std::string& name) {
#if defined(__linux__)
  prctl(PR_SET_NAME, name.c_str());
  prctl(PR_SET_TIMERSLACK, 1UL);  // The default adds up to 50 us to every sleep.
#elif defined(__APPLE__)
  pthread_setname_np(name.c_str());
#endif
}

uint64_t RandomSeed() {
  static std::atomic<uint64_t> calls{0};
  std::tuple inputs(++calls, MonotonicNow(), getpid());
  return absl::Hash<decltype(inputs)>()(inputs);
}

}  // namespace timer_thread::internal
