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

  // CPU for precision: the thread busy-waits for this last part of each sleep. Zero or more. (Even
  // at zero it wakes early by what the kernel takes to wake it, up to 50 us, and may spin for
  // that.)
  Delay spin_before_deadline = std::chrono::nanoseconds(0);

  // Lateness for fewer wake-ups: the thread sleeps this long past a deadline, and then runs all
  // that is due, and what comes due meanwhile. Zero or more, and finite.
  Delay slack = std::chrono::nanoseconds(0);

  // The thread blocks asynchronous signals from its start, so that they go to the program's own
  // threads. Those are all but the faults, SIGABRT and SIGPROF. Threads and programs that a
  // callback starts inherit the mask.
  bool block_signals = false;

  // Once it has run timers, the thread runs no more until this long after it began on those. So a
  // lone timer is exact, and a dense stream is served in batches, each timer at most this late. It
  // delays neither what is already due when a batch ends, nor Stop. A periodic timer with a shorter
  // period is late, and so misses ticks: see MissedTicks. Zero or more, and finite. With 0, or with
  // spin_before_deadline, the thread wakes for each deadline.
  Delay min_wake_interval = std::chrono::microseconds(100);

  // Asks Linux, from 6.12, for a time slice of 100 us, with which the thread mostly preempts a busy
  // one as it wakes. That needs no privilege, and changes neither its priority nor its share of the
  // CPU. It leaves alone a policy other than SCHED_OTHER, and a slice that on_start has set.
  // Threads that a callback starts inherit the slice. Unset, it is on unless there is a seccomp
  // filter, which might kill the process for the call; most containers have one.
  std::optional<bool> short_slice = std::nullopt;
};

class TimerThread final : public Scheduler {
 public:
  // Like a std::thread, the thread inherits the caller's signal mask, affinity and priority.
  // InvalidArgument names a bad option; ResourceExhausted means no memory or no thread.
  static absl::StatusOr<std::unique_ptr<TimerThread>> Create(SchedulerOptions options = {},
                                                             ThreadOptions thread_options = {});

  // Started on first use, and again on the first use after a fork. If it cannot be started, the
  // process aborts with a message.
  //
  // It is never destroyed. Stop on it returns at once, drops no timer and waits for no callback, so
  // each user must CancelAndWait its own timers.
  //
  // Whichever thread starts it, it blocks signals as with block_signals, and on Linux has the
  // affinity, policy and nice value of the main thread. (Without CAP_SYS_NICE or RLIMIT_NICE, the
  // kernel will not raise it from a starter's SCHED_IDLE or higher nice value.) The module that
  // holds this library then stays loaded through dlclose, so the first use must not come from a
  // destructor that dlclose runs.
  static TimerThread& Global();

  // Sets the options of Global(), for which block_signals is always on. The last call counts.
  // InvalidArgument names a bad option; FailedPrecondition means that Global() has already been
  // called in this process. A forked child inherits the options, and may set others. They are
  // never destroyed.
  static absl::Status ConfigureGlobal(SchedulerOptions options, ThreadOptions thread_options = {});

  // Stops, and joins the thread. One of its own callbacks may destroy a TimerThread; the thread
  // then ends by itself.
  ~TimerThread() override;

  pthread_t native_handle() const { return *thread_; }

 private:
  explicit TimerThread(internal::Core& core) : Scheduler(core) {}

  static absl::Status Validate(const SchedulerOptions& options,
                               const ThreadOptions& thread_options);

  std::optional<pthread_t> thread_;  // Empty only inside Create.
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_TIMER_THREAD_H_
