// Timers in an epoll loop: one descriptor for all of them, and no timer thread.

#include <sys/epoll.h>
#include <unistd.h>

#include <array>
#include <iostream>
#include <thread>

#include "timer_thread/pollable_scheduler.h"

int main() {
  using namespace std::chrono_literals;
  const auto timers = timer_thread::PollableScheduler::Create().value();
  std::array<int, 2> wire = {};
  if (pipe(wire.data()) != 0) return 1;
  const int epoll = epoll_create1(EPOLL_CLOEXEC);
  for (const int fd : {timers->fd(), wire[0]}) {
    epoll_event event = {};
    event.events = EPOLLIN;
    event.data.fd = fd;
    if (epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event) != 0) return 1;
  }

  // Callbacks run on the loop's thread, so they share its data without a lock.
  int ticks = 0;
  timers->ScheduleEvery(1ms, [&] {
    if (++ticks == 3) timers->Cancel(timers->CurrentTimer());
  });

  // The loop is late. By its first look the reply is there, and the timeout is due as well.
  bool timed_out = false;
  const timer_thread::TimerId timeout = timers->ScheduleAfter(10ms, [&] { timed_out = true; });
  std::this_thread::sleep_for(5ms);
  if (write(wire[1], "x", 1) != 1) return 1;
  std::this_thread::sleep_for(5ms);
  const auto serve = [&](int fd) {
    if (char reply = 0; read(fd, &reply, 1) == 1) timers->Cancel(timeout);
  };

  // Any thread may arm a timer, and the loop wakes for it.
  std::thread::id ran_on;
  std::thread other(
      [&] { timers->ScheduleAfter(5ms, [&] { ran_on = std::this_thread::get_id(); }); });

  while (ticks < 3 || ran_on == std::thread::id()) {
    std::array<epoll_event, 2> events;  // Room for every descriptor.
    bool timers_due = false;
    const int ready = epoll_wait(epoll, events.data(), events.size(), -1);
    for (int i = 0; i < ready; ++i) {
      const int fd = events[static_cast<size_t>(i)].data.fd;
      if (fd == timers->fd()) {
        timers_due = true;
      } else {
        serve(fd);
      }
    }
    if (timers_due) timers->RunDue();  // Last, so that a reply that has come beats its timeout.
  }

  other.join();
  for (const int fd : {epoll, wire[0], wire[1]}) close(fd);
  std::cout << timers->GetStats();
  const bool on_loop = ran_on == std::this_thread::get_id();
  return on_loop && !timed_out && timers->GetStats().pending == 0 ? 0 : 1;
}
