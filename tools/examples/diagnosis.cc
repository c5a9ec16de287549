// One stuck callback makes a timeout late. Stats, the slow-callback hook and the metrics show why.

#include <future>
#include <iostream>
#include <string>
#include <thread>

#include "timer_thread/timer_thread.h"

int main() {
  using namespace std::chrono_literals;
  using timer_thread::TimerId;
  std::promise<void> release;
  std::promise<void> timed_out;
  TimerId first_slow;

  timer_thread::SchedulerOptions options;
  options.slow_callback_threshold = 5ms;
  options.on_slow_run = [&](const timer_thread::RunningCallback& run) {
    std::cerr << run.name << " ran for " << run.elapsed / 1ms << " ms\n";
    if (!first_slow) first_slow = run.id;
  };
  const auto timers = timer_thread::TimerThread::Create(options).value();

  const TimerId stuck = timers->ScheduleAfter(0ms, [gate = release.get_future()] { gate.wait(); });
  timers->ScheduleAfter(1ms, [&] { timed_out.set_value(); });
  const timer_thread::TimePoint overdue = timers->DeadlineAfter(21ms);

  // Any thread can name the callback while it is still stuck.
  timer_thread::Stats during;
  while (!during.running || during.running->elapsed < 20ms || timers->Now() < overdue) {
    std::this_thread::sleep_for(5ms);
    during = timers->GetStats();
  }
  std::cerr << during;

  release.set_value();
  timed_out.get_future().wait();
  timers->Stop();
  const timer_thread::Stats after = timers->GetStats();
  const std::string metrics = timer_thread::ToPrometheusText(after, "rpc");
  std::cout << metrics;

  const bool blamed = during.running->id == stuck && first_slow == stuck;
  const bool measured = after.lateness.max() >= 20ms && during.overdue > 0ms;
  const bool exported = metrics.find("fired_total{scheduler=\"rpc\"} 2\n") != std::string::npos;
  return blamed && measured && exported ? 0 : 1;
}
