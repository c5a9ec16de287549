// Not public. The behaviour of brpc's bthread::TimerThread, shared by the header in compat/ and by
// integrations/brpc.cc. Both are compiled with the user's flags, so this header is C++11 and
// includes no Abseil.

#ifndef TIMER_THREAD_INTEGRATIONS_BRPC_BTHREAD_TIMERS_H_
#define TIMER_THREAD_INTEGRATIONS_BRPC_BTHREAD_TIMERS_H_

#include <pthread.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <string>

namespace timer_thread {

class Scheduler;
class TimerThread;

namespace internal {

// compat/bthread/timer_thread.h has the contract of each method.
class BthreadTimers {
 public:
  // As in SchedulerOptions and ThreadOptions.
  struct Settings {
    bool has_num_buckets = false;  // If true, a count of 0 is an error, as in brpc.
    size_t num_buckets = 0;
    int64_t min_wake_interval_us = 100;
    bool has_short_slice = false;
    bool short_slice = false;
    void (*on_start)() = nullptr;
  };

  BthreadTimers() = default;
  BthreadTimers(const BthreadTimers&) = delete;
  BthreadTimers& operator=(const BthreadTimers&) = delete;
  ~BthreadTimers();

  // Returns 0, or an errno value with the reason in `cause`.
  int Start(const Settings& settings, std::string& cause);
  void Stop();

  uint64_t Schedule(void (*function)(void*), void* argument, const timespec& wall_time);
  int Unschedule(uint64_t id);

  pthread_t thread() const;

  // Null before Start.
  const Scheduler* scheduler() const;

 private:
  // Start sets it with a CAS, because a forked child could inherit a mutex in its locked state.
  std::atomic<TimerThread*> timers_{nullptr};
  std::atomic<bool> logged_a_refusal_{false};
};

// Both act on the calling thread's time slice, as ThreadOptions::short_slice does, and make system
// calls that a seccomp filter may forbid. The second undoes a short slice that was inherited.
void ShortenSliceOfThisThread();
void RestoreSliceOfThisThread();

}  // namespace internal
}  // namespace timer_thread

#endif  // TIMER_THREAD_INTEGRATIONS_BRPC_BTHREAD_TIMERS_H_
