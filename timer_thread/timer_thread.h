// TimerThread: a Scheduler with a thread of its own. The one to use for request timeouts.
//
//   TimerThread& timers = TimerThread::Global();
//   const TimerId timeout = timers.ScheduleAfter(100ms, [call] { call->Fail(); });
//   ...
//   if (timers.Cancel(timeout) == CancelResult::kCancelled) call->Succeed();

#ifndef TIMER_THREAD_TIMER_THREAD_H_
#define TIMER_THREAD_TIMER_THREAD_H_

#include <pthread.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "timer_thread/scheduler.h"  // IWYU pragma: export

namespace timer_thread {

struct ThreadOptions {
  // Linux shows the first 15 bytes.
  std::string name = "timer_thread";

  // Runs first, on the thread: the place to set its priority or affinity. Create does not wait for
  // it; Stop does.
  std::function<void()> on_start = nullptr;

  // CPU for precision: the thread busy-waits for this last part of each sleep. Zero or more.
  Delay spin_before_deadline = std::chrono::nanoseconds(0);

  // Lateness for fewer wake-ups: the thread sleeps this long past a deadline, and then runs all
  // that is due. Zero or more, and finite.
  Delay slack = std::chrono::nanoseconds(0);
};

class TimerThread final : public Scheduler {
 public:
  // InvalidArgument names a bad option; ResourceExhausted means no memory or no thread.
  static absl::StatusOr<std::unique_ptr<TimerThread>> Create(SchedulerOptions options = {},
                                                             ThreadOptions thread_options = {});

  // Started on first use, and again on the first use after a fork. It is never destroyed, and Stop
  // does nothing to it. If it cannot be started, the process aborts with a message.
  static TimerThread& Global();

  // Stops, and joins the thread. One of its own callbacks may destroy a TimerThread; the thread
  // then ends by itself.
  ~TimerThread() override;

  pthread_t native_handle() const { return *thread_; }

 private:
  explicit TimerThread(internal::Core& core) : Scheduler(core) {}

  std::optional<pthread_t> thread_;  // Empty only inside Create.
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_TIMER_THREAD_H_
