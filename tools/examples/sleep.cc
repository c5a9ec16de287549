// A coroutine that retries with a growing pause, until it is told to stop.

#include "timer_thread/sleep.h"

#include <chrono>
#include <coroutine>
#include <exception>
#include <iostream>
#include <stop_token>

#include "timer_thread/manual_scheduler.h"

using std::chrono::seconds;
using timer_thread::SleepResult;

// The least that a coroutine needs. A framework's task type works the same way.
struct Task {
  struct promise_type {
    Task get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

// NOLINTNEXTLINE(performance-unnecessary-value-param): a coroutine must own its token.
Task Reconnect(timer_thread::Scheduler& timers, std::stop_token stop) {
  for (seconds pause(1);; pause *= 2) {
    const SleepResult result = co_await timer_thread::SleepFor(timers, pause, stop);
    if (result != SleepResult::kElapsed) break;
    std::cout << "trying again after " << pause.count() << " s\n";
  }
}

int main() {
  const auto timers = timer_thread::ManualScheduler::Create().value();
  std::stop_source stop;
  Reconnect(*timers, stop.get_token());
  timers->Advance(seconds(10));  // It tries at 1, 3 and 7 s.
  stop.request_stop();           // It ends inside this call.

  const timer_thread::Stats stats = timers->GetStats();
  return stats.fired == 3 && stats.cancelled == 1 ? 0 : 1;
}
