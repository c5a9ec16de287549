// A plugin with a private copy of the library, which guest_test.cc loads and unloads.

#include <array>
#include <atomic>
#include <chrono>

#include "timer_thread/timer_thread.h"

namespace {

using std::chrono::milliseconds;

// Far more than the loader keeps spare for modules that need static thread-local storage.
thread_local std::array<volatile char, 65536> own_data;

}  // namespace

extern "C" {

// Has the global scheduler call `host_function` every millisecond.
[[gnu::visibility("default")]] bool TickOnGlobal(void (*host_function)()) {
  return static_cast<bool>(
      timer_thread::TimerThread::Global().ScheduleEvery(milliseconds(1), host_function));
}

// Runs one timer on a scheduler of its own, and leaves nothing behind.
[[gnu::visibility("default")]] bool FireOnOwnThread() {
  own_data.back() = 1;
  std::atomic<bool> fired{false};
  const auto timers = timer_thread::TimerThread::Create();
  if (!timers.ok() || !(*timers)->ScheduleAfter(milliseconds(1), [&] { fired = true; })) {
    return false;
  }
  while (!fired) sched_yield();
  return own_data.back() == 1;
}
}
