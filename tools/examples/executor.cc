// With an executor, a callback that blocks does not hold up the timers after it.

#include <future>
#include <iostream>
#include <utility>

#include "timer_thread/timer_thread.h"
#include "tools/examples/thread_pool.h"

int main() {
  using namespace std::chrono_literals;
  std::promise<void> second_ran;
  std::promise<bool> overtaken;

  ThreadPool pool(2);  // Declared first: the scheduler posts to it until it has stopped.
  timer_thread::SchedulerOptions options;
  options.executor = [&pool](timer_thread::Callback job) { pool.Post(std::move(job)); };
  const auto timers = timer_thread::TimerThread::Create(options).value();

  timers->ScheduleAfter(1ms, [&, second = second_ran.get_future()] {
    overtaken.set_value(second.wait_for(30s) == std::future_status::ready);
  });
  timers->ScheduleAfter(2ms, [&] { second_ran.set_value(); });

  if (!overtaken.get_future().get()) return 1;
  std::cout << "The second timer ran while the first was blocked.\n";
}
