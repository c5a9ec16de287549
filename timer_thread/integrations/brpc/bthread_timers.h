// Not public. The behaviour of brpc's bthread::TimerThread, for the header in compat/ and for
// integrations/brpc.cc. They are compiled as the user's program is, so this file is C++11 and shows
// no Abseil.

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

namespace internal {

// compat/bthread/timer_thread.h has the contract of each method.
class BthreadTimers {
 public:
  // As in SchedulerOptions and ThreadOptions.
  struct Settings {
    bool has_num_buckets = false;  // If so, 0 is an error, as in brpc.
    size_t num_buckets = 0;
    int64_t min_wake_interval_us = 100;
    bool has_short_slice = false;
    bool short_slice = false;
    void (*on_start)(void*) = nullptr;
    void* on_start_argument = nullptr;
  };

  BthreadTimers() = default;
  BthreadTimers(const BthreadTimers&) = delete;
  BthreadTimers& operator=(const BthreadTimers&) = delete;
  ~BthreadTimers();

  // With an errno value, `cause` gets the reason.
  int Start(const Settings& settings, std::string& cause);
  void Stop();

  uint64_t Schedule(void (*function)(void*), void* argument, const timespec& wall_time);
  int Unschedule(uint64_t id);

  pthread_t thread() const;

  // Null before Start.
  const Scheduler* scheduler() const;

 private:
  class Started;

  // Published by CAS: a forked child could inherit a mutex locked.
  std::atomic<Started*> started_{nullptr};
};

}  // namespace internal
}  // namespace timer_thread

#endif  // TIMER_THREAD_INTEGRATIONS_BRPC_BTHREAD_TIMERS_H_
