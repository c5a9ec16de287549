// Not public. The system's semaphore, where it has one whose timeout ignores the wall clock.

#ifndef TIMER_THREAD_INTERNAL_BASE_SEMAPHORE_H_
#define TIMER_THREAD_INTERNAL_BASE_SEMAPHORE_H_

#include <algorithm>
#include <ctime>

#include "timer_thread/internal/base/platform.h"

#ifdef __APPLE__
#include <mach/mach.h>
#else
#include <semaphore.h>
#endif

namespace timer_thread::internal {

// Each version has the same contract. The other calls need an Open that succeeded in this process.
// WaitUntil takes a time of MonotonicNow(), and may return for no reason. It is never closed.

#if defined(__APPLE__)

// Not a dispatch semaphore, whose timed-out sleeper waits for a post that has begun.
class Semaphore {
 public:
  bool Open() {
    return semaphore_create(mach_task_self(), &port_, SYNC_POLICY_FIFO, 0) == KERN_SUCCESS;
  }
  void Post() { semaphore_signal(port_); }
  bool TryWait() { return semaphore_timedwait(port_, {0, 0}) == KERN_SUCCESS; }
  void WaitUntil(Nanos deadline) {
    const Nanos left = std::max<Nanos>(deadline - MonotonicNow(), 0);
    semaphore_timedwait(
        port_, {static_cast<unsigned>(left / kSecond), static_cast<clock_res_t>(left % kSecond)});
  }

 private:
  semaphore_t port_ = {};
};

#elif defined(__FreeBSD__) || __GLIBC__ * 100 + __GLIBC_MINOR__ >= 230

class Semaphore {
 public:
  bool Open() { return sem_init(&semaphore_, /*pshared=*/0, 0) == 0; }
  void Post() { sem_post(&semaphore_); }
  bool TryWait() { return sem_trywait(&semaphore_) == 0; }
  void WaitUntil(Nanos deadline) {
    timespec until = {};
    until.tv_sec = static_cast<time_t>(deadline / kSecond);
    until.tv_nsec = static_cast<int32_t>(deadline % kSecond);
#ifdef __FreeBSD__
    sem_clockwait_np(&semaphore_, CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr);
#else
    sem_clockwait(&semaphore_, CLOCK_MONOTONIC, &until);
#endif
  }

 private:
  sem_t semaphore_ = {};
};

#else

// All that is left is sem_timedwait, which a step of the wall clock would stretch.
class Semaphore {
 public:
  bool Open() { return false; }
  void Post() {}
  bool TryWait() { return false; }
  void WaitUntil(Nanos /*deadline*/) {}
};

#endif

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_SEMAPHORE_H_
