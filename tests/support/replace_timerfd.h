// For the one file of a program that replaces timerfd_settime. A static musl has all three timerfd
// calls in one object file, so the program must define the other two as well.

#ifndef TIMER_THREAD_TESTS_SUPPORT_REPLACE_TIMERFD_H_
#define TIMER_THREAD_TESTS_SUPPORT_REPLACE_TIMERFD_H_

#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

inline constexpr bool kTimerfdIsNoexcept = noexcept(timerfd_create(0, 0));  // In glibc, not musl.

// NOLINTNEXTLINE(readability-inconsistent-*,misc-definitions-in-headers)
extern "C" int timerfd_create(int clock, int flags) noexcept(kTimerfdIsNoexcept) {
  return static_cast<int>(syscall(SYS_timerfd_create, clock, flags));
}

// NOLINTNEXTLINE(readability-inconsistent-*,misc-definitions-in-headers)
extern "C" int timerfd_gettime(int fd, itimerspec* value) noexcept(kTimerfdIsNoexcept) {
  return static_cast<int>(syscall(SYS_timerfd_gettime, fd, value));
}

#endif  // TIMER_THREAD_TESTS_SUPPORT_REPLACE_TIMERFD_H_
