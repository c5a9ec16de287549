// The model of the one timerfd of a PollableScheduler, and of the event loop that watches it. The
// explorer defines timerfd_create and timerfd_settime itself, so the library's calls come here.

#ifndef TESTS_EXPLORE_TIMERFD_H_
#define TESTS_EXPLORE_TIMERFD_H_

#include <cstddef>
#include <ctime>

#include "timer_thread/internal/base/platform.h"
#include "timer_thread/pollable_scheduler.h"

namespace timer_thread::explore {

// It must exist from before the scheduler's creation until after its destruction.
class EventLoop {
 public:
  EventLoop();

  // Starts a thread that calls RunDue whenever the timerfd is readable.
  void Start(PollableScheduler& scheduler);
  void Quit();

  // The system call, which takes effect in one step.
  void Set(const itimerspec& setting);

 private:
  static void* Poll(void* loop);
  void Signal();

  PollableScheduler* scheduler_ = nullptr;
  size_t thread_ = 0;
  internal::Atomic<Nanos> expiry_{kNever};
  internal::Atomic<bool> quit_{false};
  internal::Atomic<uint32_t> signals_{0};
};

}  // namespace timer_thread::explore

#endif  // TESTS_EXPLORE_TIMERFD_H_
