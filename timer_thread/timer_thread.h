// TimerThread: a Scheduler with a thread of its own. It is the one to use for request timeouts.
//
//   TimerThread& timers = TimerThread::Global();
//   const TimerId timeout = timers.ScheduleAfter(100ms, [call] { call->Fail(); });
//   ...
//   if (timers.Cancel(timeout) == CancelResult::kCancelled) call->Succeed();

#ifndef TIMER_THREAD_TIMER_THREAD_H_
#define TIMER_THREAD_TIMER_THREAD_H_

#include <pthread.h>

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "timer_thread/scheduler.h"  // IWYU pragma: export

namespace timer_thread {

struct ThreadOptions {
  // The thread's name. Linux shows the first 15 bytes.
  std::string name = "timer_thread";

  // Runs on the thread before it runs any callback: the place to set its priority or affinity.
  // Create does not wait for it, but Stop does. Each spare thread runs its own copy, concurrently.
  std::function<void()> on_start = nullptr;

  // Trades CPU for precision: the thread busy-waits for this long before each deadline. It must be
  // zero or more. Even at zero, the thread ends its sleep early by the kernel's wake-up latency, up
  // to 50 us, and busy-waits for whatever is left.
  Delay spin_before_deadline = std::chrono::nanoseconds(0);

  // Trades lateness for fewer wake-ups: the thread sleeps this long past a deadline. It then runs
  // all that is due, and what comes due meanwhile. It must be zero or more, and finite.
  Delay slack = std::chrono::nanoseconds(0);

  // The thread blocks asynchronous signals from its start, so that they go to the program's own
  // threads. That is every signal except the faults, SIGABRT and SIGPROF. Threads and programs that
  // a callback starts inherit the mask.
  bool block_signals = false;

  // The least time between two wake-ups that run timers. So a lone timer is exact, and a dense
  // stream is served in batches, each timer at most this late. It does not delay Stop, or a timer
  // that is already due when a batch ends. A periodic timer with a shorter period loses no tick:
  // its ticks come in batches too. It must be zero or more, and finite. With 0, or with
  // spin_before_deadline, the thread wakes for each deadline.
  Delay min_wake_interval = std::chrono::microseconds(100);

  // Asks Linux 6.12 or later for a time slice of 100 us. With that, the thread usually preempts a
  // busy one when it wakes. It needs no privilege, and changes neither the thread's priority nor
  // its share of the CPU. A policy other than SCHED_OTHER, or a slice that on_start has set, is
  // left alone. Threads that a callback starts inherit the slice.
  //
  // Unset means on, unless the process has a seccomp filter, as in most containers: the filter
  // might kill the process for calling sched_setattr. Stats::short_slice shows the result.
  std::optional<bool> short_slice = std::nullopt;

  // Threads that take over when the timer thread is descheduled, or is stuck in a callback. At most
  // 32. As with an executor, callbacks may then run on any of the threads, and those of different
  // timers may overlap. So may calls of the executor, if there is one.
  //
  // The timer thread still runs callbacks itself. When a due timer has waited 200 us longer than
  // `slack` and `min_wake_interval` allow, a spare runs it, and serves until the timer thread is
  // back. That can be before the timer thread's on_start has returned. With N spares, N callbacks
  // may hang; each makes the timers that are due just then up to 200 us later.
  //
  // One spare at a time watches, so more than one help only against callbacks that hang. It wakes
  // shortly after deadlines, which costs CPU for each timer that fires. It cannot take over from a
  // thread that stalls while sorting timers, picking the next one or giving memory back.
  //
  // On Linux a waiting spare keeps off the CPU that the timer thread last used, within its own
  // affinity. It calls sched_setaffinity for that, if `short_slice` is on.
  size_t spare_threads = 0;
};

class TimerThread final : public Scheduler {
 public:
  // Like a std::thread, the thread inherits the caller's signal mask, affinity and priority.
  // InvalidArgument names a bad option. ResourceExhausted means that there was no memory, or that a
  // thread could not be started. After an error no thread is left, and on_start has not run.
  static absl::StatusOr<std::unique_ptr<TimerThread>> Create(SchedulerOptions options = {},
                                                             ThreadOptions thread_options = {});

  // One instance for the process. It is started on first use, and again on the first use after a
  // fork. If it cannot be started, the process aborts with a message.
  //
  // It is never destroyed. Stop on it returns at once, drops no timer and waits for no callback. So
  // each user must call CancelAndWait on its own timers.
  //
  // It inherits nothing from the thread that happens to start it. It blocks signals as with
  // block_signals, and on Linux it has the affinity, policy and nice value of the main thread. But
  // if the starting thread has SCHED_IDLE or a higher nice value, the kernel allows a better
  // priority only with CAP_SYS_NICE or RLIMIT_NICE.
  //
  // After the first use, dlclose does not unload the module that holds this library. So the first
  // use must not come from a destructor that dlclose runs.
  static TimerThread& Global();

  // Sets the options of Global(), for which block_signals is always on. The last call counts.
  // InvalidArgument names a bad option. FailedPrecondition means that Global() has already been
  // called in this process. A forked child inherits the options, and may set others. The options
  // are never destroyed.
  static absl::Status ConfigureGlobal(SchedulerOptions options, ThreadOptions thread_options = {});

  // Calls Stop, and joins the threads. Where Stop does not wait, as in one of this scheduler's
  // callbacks, the threads end by themselves instead.
  ~TimerThread() override;

  // The timer thread's handle, never a spare's.
  pthread_t native_handle() const { return threads_.front(); }

 private:
  explicit TimerThread(internal::Core& core)
      : Scheduler(core, internal::DriverInfo::Kind::kThread) {}

  static absl::Status Validate(const SchedulerOptions& options,
                               const ThreadOptions& thread_options);

  std::vector<pthread_t> threads_;  // The timer thread, and then the spares.
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_TIMER_THREAD_H_
