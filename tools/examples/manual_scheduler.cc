// Tests a retry policy that spans seconds, exactly and without sleeping.

#include "timer_thread/manual_scheduler.h"

#include <functional>
#include <iostream>
#include <utility>
#include <vector>

namespace {

using namespace std::chrono_literals;
using timer_thread::TimePoint;

// The code under test. It takes any Scheduler, and asks that for the time.
void Retry(timer_thread::Scheduler& timers, std::function<bool()> attempt,
           std::chrono::seconds backoff, TimePoint deadline) {
  if (attempt() || timers.DeadlineAfter(backoff) >= deadline) return;
  timers.ScheduleAfter(backoff, [&timers, attempt = std::move(attempt), backoff, deadline] {
    Retry(timers, attempt, 2 * backoff, deadline);
  });
}

}  // namespace

int main() {
  const auto timers = timer_thread::ManualScheduler::Create().value();
  const TimePoint start = timers->Now();
  std::vector<TimePoint> attempts;
  const auto always_fail = [&] {
    attempts.push_back(timers->Now());
    return false;
  };

  Retry(*timers, always_fail, 1s, timers->DeadlineAfter(10s));
  timers->Advance(1h);

  for (const TimePoint time : attempts) std::cout << "attempt at " << (time - start) / 1s << " s\n";
  return attempts == std::vector{start, start + 1s, start + 3s, start + 7s} ? 0 : 1;
}
