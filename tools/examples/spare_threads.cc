// With a spare thread, a callback that blocks does not hold up the timers after it.

#include <future>
#include <iostream>

#include "timer_thread/timer_thread.h"

int main() {
  using namespace std::chrono_literals;
  std::promise<void> second_ran;
  std::promise<bool> overtaken;

  timer_thread::ThreadOptions options;
  options.spare_threads = 1;
  const auto timers = timer_thread::TimerThread::Create({}, options).value();

  timers->ScheduleAfter(1ms, [&, second = second_ran.get_future()] {
    overtaken.set_value(second.wait_for(30s) == std::future_status::ready);
  });
  timers->ScheduleAfter(2ms, [&] { second_ran.set_value(); });

  if (!overtaken.get_future().get()) return 1;
  std::cout << "The second timer ran while the first was blocked.\n";
}
