// The part of pin_1_2_test.cc that needs C++20.

#include <chrono>
#include <coroutine>
#include <cstdlib>
#include <sstream>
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
  const tt::Sleep second = tt::SleepFor(timers, 1s);
  out.push_back(co_await second);
  out.push_back(co_await tt::SleepUntil(timers, timers.Now()).WithStopToken(stop));
  out.push_back(co_await SleepFor(timers, 1h, stop));
  out.push_back(co_await SleepUntil(timers, tt::TimePoint::max()));
}

}  // namespace

int main() {
  const auto timers = tt::ManualScheduler::Create().value();
  std::stop_source source;
  std::vector<SleepResult> results;
  SleepFourTimes(*timers, source.get_token(), results);
  timers->Advance(2s);
  source.request_stop();
  timers->Stop();
  const std::vector expected = {SleepResult::kElapsed, SleepResult::kElapsed,
                                SleepResult::kCancelled, SleepResult::kStopped};
  std::ostringstream text;
  text << SleepResult::kRefused;
  return results == expected && text.str() == "kRefused" ? 0 : 1;
}
