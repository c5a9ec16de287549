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

  // Nothing is exported under it. The host can export TimerThread::diagnose().
  std::string bvar_prefix;

  // Not in brpc. As in timer_thread::ThreadOptions.
  int64_t min_wake_interval_us = 100;
  int short_slice = TT_SLICE_DEFAULT;
};

// Every method is thread-safe. A forked child's copy counts as stopped.
class TimerThread {
 public:
  using TaskId = uint64_t;
  static const TaskId INVALID_TASK_ID = 0;

  TimerThread() = default;
  TimerThread(const TimerThread&) = delete;
  TimerThread& operator=(const TimerThread&) = delete;

  // Stops, drops the pending timers and reaps the thread.
  ~TimerThread();

  // Returns 0, EINVAL for a bad option, or EAGAIN for no thread or no memory. Null options choose
  // the buckets from the CPU count. After one success, a call changes nothing.
  int start(const TimerThreadOptions* options);

  // Returns when no callback is running or will run. From a callback it does not wait. Before start
  // it does nothing. The pending timers stay until they are unscheduled.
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

// Started on the first call, and never destroyed. Null, after a message, if it cannot be started.
TimerThread* get_or_create_global_timer_thread();

}  // namespace bthread

#endif  // TIMER_THREAD_COMPAT_BTHREAD_TIMER_THREAD_H_
