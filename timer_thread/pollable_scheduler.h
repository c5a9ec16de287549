// PollableScheduler: a Scheduler with no thread, and one timerfd for all its timers. Linux only.
//
//   Add fd() to the event loop, level- or edge-triggered, and call RunDue() when it is readable.
//
// Any thread may schedule and cancel. Arming a new nearest timer makes fd() readable at once, so
// that RunDue can set the timerfd for it. Until that RunDue, further timers make no system call.
// Nor do timers with later deadlines, except for one in about 60,000 while their number grows: that
// one makes fd() readable, so that RunDue can start to sort them in good time.

#ifndef TIMER_THREAD_POLLABLE_SCHEDULER_H_
#define TIMER_THREAD_POLLABLE_SCHEDULER_H_

#include <cstddef>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "timer_thread/scheduler.h"  // IWYU pragma: export

namespace timer_thread {
namespace internal {
class Dispatcher;
class TimerfdWaker;
}  // namespace internal

class PollableScheduler final : public Scheduler {
 public:
  // InvalidArgument names a bad option; ResourceExhausted means no memory or no descriptor.
  static absl::StatusOr<std::unique_ptr<PollableScheduler>> Create(SchedulerOptions options = {});

  // Stops, and closes fd().
  ~PollableScheduler() override;

  // Readable while RunDue has work, even housekeeping that runs no callback. Do not read it.
  int fd() const;

  // Runs what is due. Returns the number of callbacks run, or of jobs given to the executor. It may
  // stop early, after skipping many thousands of cancelled or moved timers. Then fd() turns
  // readable again, with a new edge, and the next call finishes this pass before it starts its own.
  // While another RunDue is in progress, on this thread or another, it returns 0 at once.
  size_t RunDue();

  // RunDue, but it stops after `max_runs`, so that the loop can serve its sockets in the middle of
  // a mass expiry. The rest stay due, in order, and fd() stays readable. It may run fewer, or none,
  // if it must first sort tens of thousands of timers. So only fd() tells whether work is left.
  size_t RunDueUpTo(size_t max_runs);

  // When to call RunDue next, for a loop that passes a timeout to poll instead of watching fd().
  // It may be early, and is never late, except for a timer that another thread arms afterwards.
  // Empty if there is nothing to wait for. From a callback it is Now().
  std::optional<TimePoint> NextDeadline();

  // NextDeadline as the timeout of epoll_wait or poll: in milliseconds, rounded up so that the loop
  // does not spin, at most INT_MAX, and -1 for no timeout.
  int NextTimeoutMs();

 private:
  PollableScheduler(std::shared_ptr<internal::Dispatcher> dispatcher,
                    internal::TimerfdWaker& waker);

  std::shared_ptr<internal::Dispatcher> dispatcher_;
  internal::TimerfdWaker& waker_;
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_POLLABLE_SCHEDULER_H_
