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
    size_t spare_threads = 0;
    void (*on_start)() = nullptr;
  };

  BthreadTimers() = default;
  BthreadTimers(const BthreadTimers&) = delete;
  BthreadTimers& operator=(const BthreadTimers&) = delete;
  ~BthreadTimers();

  int Start(const Settings& settings);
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

// For brpc.cc, which cannot include internal/base/os_scheduling.h. The last two make system calls
// that a seccomp filter may forbid.
bool HasSeccompFilter();
void ShortenSliceOfThisThread();
void RestoreSliceOfThisThread();

}  // namespace internal
}  // namespace timer_thread

#endif  // TIMER_THREAD_INTEGRATIONS_BRPC_BTHREAD_TIMERS_H_
