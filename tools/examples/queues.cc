// Selects a timing wheel, and shows that its timers are never early and at most one tick late.

#include <chrono>
#include <iostream>

#include "timer_thread/manual_scheduler.h"

int main() {
  using namespace std::chrono_literals;

  timer_thread::SchedulerOptions options;
  options.queue = timer_thread::QueueKind::kHierarchicalWheel;
  options.wheel_tick = 10ms;
  const auto timers = timer_thread::ManualScheduler::Create(options).value();

  int within_a_tick = 0;
  for (const std::chrono::milliseconds delay : {10ms, 25ms, 60'001ms}) {
    const timer_thread::TimePoint deadline = timers->DeadlineAfter(delay);
    timers->ScheduleAt(deadline, [&, delay, deadline] {
      const std::chrono::nanoseconds late = timers->Now() - deadline;
      std::cout << "the timer for " << delay.count() << " ms is " << late / 1ms << " ms late\n";
      if (late >= 0ms && late < 10ms) ++within_a_tick;
    });
  }
  timers->Advance(2min);
  return within_a_tick == 3 ? 0 : 1;
}
