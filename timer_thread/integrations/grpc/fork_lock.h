// Not public. Makes fork wait until no thread is inside a short piece of code that takes locks. A
// child would otherwise inherit those locks in their locked state.

#ifndef TIMER_THREAD_INTEGRATIONS_GRPC_FORK_LOCK_H_
#define TIMER_THREAD_INTEGRATIONS_GRPC_FORK_LOCK_H_

#include <pthread.h>

#include <new>
#include <shared_mutex>

namespace timer_thread::internal {

class ForkLock {
 public:
  // Calls `work`, which must not fork. Calls on different threads may overlap.
  template <class Work>
  static void Run(Work work) {
    static_cast<void>(registered_);
    const std::shared_lock lock(mutex_);
    work();
  }

 private:
  static inline std::shared_mutex mutex_;

  // Registered when the program is loaded, so that fork takes `mutex_` after it has run the
  // handlers that are registered later. One of those may wait for a thread pool to drain, while a
  // job in that pool waits for another thread's call of Run.
  static inline const int registered_ =
      pthread_atfork([] { mutex_.lock(); }, [] { mutex_.unlock(); },
                     [] { new (&mutex_) std::shared_mutex; });  // Forgets the parent's waiters.
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTEGRATIONS_GRPC_FORK_LOCK_H_
