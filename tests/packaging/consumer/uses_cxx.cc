#include <chrono>
#include <future>

#include "timer_thread/timer_thread.h"

int main() {
  std::promise<void> fired;
  const auto timers = timer_thread::TimerThread::Create().value();
  timers->ScheduleAfter(std::chrono::milliseconds(1), [&] { fired.set_value(); });
  fired.get_future().wait();
  return timers->GetStats().fired == 1 ? 0 : 1;
}
