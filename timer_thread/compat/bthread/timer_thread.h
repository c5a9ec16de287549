// The interface of brpc's bthread::TimerThread, for a program that has no brpc. It needs only
// C++14. A program that has brpc links timer_thread::brpc instead: see docs/brpc.md.

#ifndef TIMER_THREAD_COMPAT_BTHREAD_TIMER_THREAD_H_
#define TIMER_THREAD_COMPAT_BTHREAD_TIMER_THREAD_H_

#include <pthread.h>

#include <cstddef>
#include <cstdint>
#include <ctime>
#include <string>

#include "timer_thread/c_api.h"
#include "timer_thread/integrations/brpc/bthread_timers.h"

namespace bthread {

struct TimerThreadOptions {
  size_t num_buckets = 64;  // From 1 to 1024.

  // Ignored, as there are no bvars without brpc. TimerThread::diagnose() has the figures.
  std::string bvar_prefix;

  // Not in brpc. As in timer_thread::ThreadOptions; short_slice is a TT_SLICE_ value of c_api.h.
  int64_t min_wake_interval_us = 100;
  int short_slice = TT_SLICE_DEFAULT;
};

// Every method is thread-safe. In a forked child, an inherited TimerThread counts as stopped.
class TimerThread {
 public:
  using TaskId = uint64_t;
  static const TaskId INVALID_TASK_ID = 0;

  TimerThread() = default;
  TimerThread(const TimerThread&) = delete;
  TimerThread& operator=(const TimerThread&) = delete;

  // Stops, drops the pending timers and joins the thread.
  ~TimerThread();

  // Returns 0, EINVAL for a bad option, or EAGAIN for no thread or no memory; the cause goes to
  // stderr. With null options, the CPU count decides num_buckets. Once a call has succeeded,
  // further calls return 0 and do nothing.
  int start(const TimerThreadOptions* options);

  // Returns when no callback is running or will run. Called from a callback, it does not wait.
  // Before start it does nothing. Timers that were pending never run, but can still be unscheduled.
  void stop_and_join();

  // Runs fn(arg) at `abstime` on the wall clock. The time is converted to the monotonic clock in
  // this call, so a later step of the wall clock does not move the timer. Returns INVALID_TASK_ID
  // before start, after stop, and when there is no memory, which is also logged once to stderr.
  TaskId schedule(void (*fn)(void*), void* arg, const timespec& abstime);

  // 0: removed, and will not run. 1: running now. -1: it has run, or there is no such timer.
  // Never waits.
  int unschedule(TaskId task_id);

  // A zero value before start.
  pthread_t thread_id() const;

  // Not in brpc. As tt_diagnose in c_api.h, and all zero before start.
  tt_diagnosis diagnose() const;

 private:
  timer_thread::internal::BthreadTimers timers_;
};

// Null until get_or_create_global_timer_thread has started it.
TimerThread* get_global_timer_thread();

// Started by the first call, and never destroyed. Null if it cannot be started.
TimerThread* get_or_create_global_timer_thread();

}  // namespace bthread

#endif  // TIMER_THREAD_COMPAT_BTHREAD_TIMER_THREAD_H_
