// Timers in an epoll loop: one descriptor for all of them, and no timer thread.

#include <sys/epoll.h>
#include <unistd.h>

#include <iostream>
#include <thread>

#include "timer_thread/pollable_scheduler.h"

int main() {
  using namespace std::chrono_literals;
  const auto timers = timer_thread::PollableScheduler::Create().value();
  const int epoll = epoll_create1(EPOLL_CLOEXEC);
  epoll_event event = {};
  event.events = EPOLLIN;
  event.data.fd = timers->fd();
  if (epoll_ctl(epoll, EPOLL_CTL_ADD, timers->fd(), &event) != 0) return 1;

  // Callbacks run on the loop's thread, so they share its data without a lock.
  int ticks = 0;
  timers->ScheduleEvery(1ms, [&] {
    if (++ticks == 3) timers->Cancel(timers->CurrentTimer());
  });

  // Any thread may arm a timer, and the loop wakes for it.
  std::thread::id ran_on;
  std::thread other(
      [&] { timers->ScheduleAfter(5ms, [&] { ran_on = std::this_thread::get_id(); }); });

  while (ticks < 3 || ran_on == std::thread::id()) {
    if (epoll_wait(epoll, &event, 1, -1) != 1) continue;
    if (event.data.fd == timers->fd()) timers->RunDue();  // A server's sockets are the other cases.
  }

  other.join();
  close(epoll);
  std::cout << timers->GetStats();
  return ran_on == std::this_thread::get_id() && timers->GetStats().pending == 0 ? 0 : 1;
}
