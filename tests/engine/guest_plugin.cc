// A plugin with a private copy of the library, which plugin_test.cc loads and unloads.

#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>

#include "timer_thread/calendar.h"
#include "timer_thread/pollable_scheduler.h"
#include "timer_thread/timer_group.h"
#include "timer_thread/timer_thread.h"

namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;
using timer_thread::CancelResult;
using timer_thread::Scheduler;
using timer_thread::TimerId;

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

// Keeps the timer thread in this plugin's code nearly all of the time.
[[gnu::visibility("default")]] bool TickForAWhile(Scheduler* timers) {
  std::atomic<int> ticks{0};
  const TimerId id = timers->ScheduleEvery(microseconds(10), [&] {
    const auto end = timers->DeadlineAfter(microseconds(50));
    while (timers->Now() < end) continue;
    ++ticks;
  });
  while (id && ticks < 2) usleep(50);
  return timers->CancelAndWait(id) != CancelResult::kNotFound;
}

[[gnu::visibility("default")]] bool CancelFromInside(Scheduler* timers) {
  std::atomic<bool> ran{false};
  CancelResult result = CancelResult::kNotFound;
  const TimerId id = timers->ScheduleAfter(milliseconds(0), [&] {
    result = timers->CancelAndWait(timers->CurrentTimer());
    ran = true;
  });
  while (id && !ran) usleep(50);
  timers->CancelAndWait(id);
  return result == CancelResult::kRunning;
}

[[gnu::visibility("default")]] bool CancelEntryFromInside(timer_thread::Calendar* calendar) {
  std::atomic<bool> ran{false};
  CancelResult result = CancelResult::kNotFound;
  const auto id = calendar->ScheduleAt(absl::UnixEpoch(), [&] {
    result = calendar->CancelAndWait(calendar->CurrentEntry());
    ran = true;
  });
  while (id.ok() && !ran) usleep(50);
  return result == CancelResult::kRunning;
}

[[gnu::visibility("default")]] bool CloseGroupFromInside(timer_thread::TimerGroup* group) {
  std::atomic<bool> ran{false};
  const TimerId id = group->ScheduleAfter(milliseconds(0), [&] {
    group->Close();
    ran = true;
  });
  while (id && !ran) usleep(50);
  return ran;
}

[[gnu::visibility("default")]] bool RunOneDueTimer(timer_thread::PollableScheduler* timers) {
  return timers->RunDue() == 1;
}

// True if a new timer is accepted, and both it and `other` are then cancelled.
[[gnu::visibility("default")]] bool ScheduleAndCancel(Scheduler* timers, TimerId other) {
  const TimerId own = timers->ScheduleAfter(std::chrono::hours(1), [] {});
  return timers->Cancel(own) == CancelResult::kCancelled &&
         (!other || timers->Cancel(other) == CancelResult::kCancelled);
}
}
