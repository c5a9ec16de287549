// Not public. The behaviour of brpc's bthread::TimerThread, shared by the header in compat/ and by
// integrations/brpc.cc. Both are compiled with the user's flags, so this header is C++11 and
// includes no Abseil. It is built on the C API.

#ifndef TIMER_THREAD_INTEGRATIONS_BRPC_BTHREAD_TIMERS_H_
#define TIMER_THREAD_INTEGRATIONS_BRPC_BTHREAD_TIMERS_H_

#include <atomic>
#include <cstdint>
#include <ctime>

#include "timer_thread/c_api.h"

namespace timer_thread {
namespace internal {

// compat/bthread/timer_thread.h has the contract of each method.
class BthreadTimers {
 public:
  struct Settings {
    tt_options options = {};       // Start sets thread_name and min_wake_interval_ns.
    bool has_num_buckets = false;  // If true, a count of 0 is an error, as in brpc.
    int64_t min_wake_interval_us = 100;
  };

  BthreadTimers() = default;
  BthreadTimers(const BthreadTimers&) = delete;
  BthreadTimers& operator=(const BthreadTimers&) = delete;
  ~BthreadTimers();

  int Start(Settings settings);
  void Stop();

  uint64_t Schedule(void (*function)(void*), void* argument, const timespec& wall_time);
  int Unschedule(uint64_t id) const;

  // Null before Start.
  tt_scheduler* get() const { return timers_.load(); }

 private:
  // Start sets it with a CAS, because a forked child could inherit a mutex in its locked state.
  std::atomic<tt_scheduler*> timers_{nullptr};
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
