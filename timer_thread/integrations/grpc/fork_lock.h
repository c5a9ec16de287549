// Not public. Makes fork wait until no thread is inside a short stretch of code, whose locks the
// child would otherwise inherit held.

#ifndef TIMER_THREAD_INTEGRATIONS_GRPC_FORK_LOCK_H_
#define TIMER_THREAD_INTEGRATIONS_GRPC_FORK_LOCK_H_

#include <pthread.h>

#include <new>

#include "absl/base/thread_annotations.h"
#include "timer_thread/internal/base/mutex.h"

namespace timer_thread::internal {

class ForkLock {
 public:
  // One thread of the process at a time runs its `work`, which must not fork.
  template <class Work>
  static void Run(Work work) {
    static_cast<void>(registered_);
    const MutexLock lock(mutex_);
    work();
  }

 private:
  static void Close() ABSL_NO_THREAD_SAFETY_ANALYSIS { mutex_.Lock(); }
  static void Open() ABSL_NO_THREAD_SAFETY_ANALYSIS { mutex_.Unlock(); }
  static void OpenInChild() { new (&mutex_) Mutex; }  // Its waiters are the parent's.

  static inline Mutex mutex_;

  // On loading, so that the gate closes after the handlers that are registered later. One of those
  // may wait for a pool to drain, and a job in that pool for a thread to get through the gate.
  static inline const int registered_ = pthread_atfork(Close, Open, OpenInChild);
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTEGRATIONS_GRPC_FORK_LOCK_H_
