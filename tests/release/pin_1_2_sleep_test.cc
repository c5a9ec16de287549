// The part of pin_1_2_test.cc that needs C++20.

#include <chrono>
#include <coroutine>
#include <cstdlib>
#include <stop_token>
#include <vector>

#include "timer_thread/manual_scheduler.h"
#include "timer_thread/sleep.h"

namespace {

namespace tt = timer_thread;
using namespace std::chrono_literals;
using tt::SleepResult;

struct Detached {
  struct promise_type {
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::abort(); }
  };
};

Detached SleepFourTimes(tt::Scheduler& timers, std::stop_token stop,
                        std::vector<SleepResult>& out) {
  tt::Sleep (*sleep_for)(tt::Scheduler&, tt::Delay, std::stop_token) = &tt::SleepFor;
  tt::Sleep (*sleep_until)(tt::Scheduler&, tt::Deadline, std::stop_token) = &tt::SleepUntil;
  const tt::Sleep second = tt::SleepFor(timers, 1s);
  out.push_back(co_await second);
  out.push_back(co_await tt::SleepUntil(timers, timers.Now(), {}));
  const tt::Sleep cancelled = sleep_for(timers, 1h, stop);
  out.push_back(co_await cancelled);
  const tt::Sleep stopped = sleep_until(timers, tt::TimePoint::max(), {});
  tt::Sleep::Awaiter awaiter = stopped.operator co_await();
  out.push_back(co_await awaiter);
}

}  // namespace

int main() {
  const auto timers = tt::ManualScheduler::Create({.num_buckets = 1, .max_pending = 2}).value();
  std::stop_source source;
  std::vector<SleepResult> results;
  SleepFourTimes(*timers, source.get_token(), results);
  timers->Advance(2s);
  source.request_stop();
  timers->Stop();
  const std::vector expected = {SleepResult::kElapsed, SleepResult::kElapsed,
                                SleepResult::kCancelled, SleepResult::kStopped};
  return results == expected && results.back() != SleepResult::kRefused ? 0 : 1;
}
