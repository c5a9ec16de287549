#include <future>

#include "timer_thread/timer_thread.h"

int main() {
  using namespace std::chrono_literals;
  std::promise<void> timed_out;
  auto timers = timer_thread::TimerThread::Create().value();
  auto first = timers->ScheduleAfter(30s, [] { /* Fail the first request. */ });
  timers->ScheduleAfter(10ms, [&] { timed_out.set_value(); });
  timed_out.get_future().wait();  // The second request got no reply, so its timeout fires.
  // The first one gets its reply. kCancelled means that its timeout will never run.
  return timers->Cancel(first) == timer_thread::CancelResult::kCancelled ? 0 : 1;
}
