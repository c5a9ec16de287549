#include "timer_thread/internal/base/counter.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <ctime>
#include <string_view>

namespace timer_thread::internal {

#if defined(__linux__) && (defined(__x86_64__) || defined(__aarch64__))

bool CounterDrivesClock() {
#ifdef __x86_64__
  constexpr std::string_view kCounter = "tsc\n";
#else
  constexpr std::string_view kCounter = "arch_sys_counter\n";
#endif
  // The caller is scheduling a timer, which neither sets errno nor is a cancellation point.
  const int saved_errno = errno;
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);

  std::array<char, 32> name = {};
  const int fd = open("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                      O_RDONLY | O_CLOEXEC);
  const bool drives =
      fd >= 0 && read(fd, name.data(), name.size() - 1) > 0 && name.data() == kCounter;
  if (fd >= 0) close(fd);

  pthread_setcancelstate(cancel_state, &cancel_state);
  errno = saved_errno;
  return drives;
}

Nanos UnslewedNow() {
  timespec now = {};
  clock_gettime(CLOCK_MONOTONIC_RAW, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
}

#else

bool CounterDrivesClock() { return false; }

Nanos UnslewedNow() { return 0; }  // Needed only where the counter drives the clock.

#endif

}  // namespace timer_thread::internal
