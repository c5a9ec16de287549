#include "bench/brpc/wall_clock.h"

#include <dlfcn.h>
#include <sys/time.h>

#include <atomic>
#include <cstdint>
#include <ctime>

namespace {

constexpr int64_t kNanosPerSecond = 1'000'000'000;

std::atomic<int64_t> nanos_behind{0};

}  // namespace

void bench::StepWallClockBack(std::chrono::nanoseconds step) { nanos_behind += step.count(); }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  static const auto real =
      reinterpret_cast<int (*)(clockid_t, timespec*)>(dlsym(RTLD_NEXT, "clock_gettime"));
  const int result = real(clock, time);
  const int64_t behind = nanos_behind.load();
  if (behind != 0 && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)) {
    const int64_t nanos = time->tv_sec * kNanosPerSecond + time->tv_nsec - behind;
    *time = {nanos / kNanosPerSecond, nanos % kNanosPerSecond};
  }
  return result;
}

extern "C" int gettimeofday(timeval* time, void* /*zone*/) noexcept {
  timespec now = {};
  clock_gettime(CLOCK_REALTIME, &now);
  *time = {now.tv_sec, now.tv_nsec / 1000};
  return 0;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
