// Not public. Keeps a new thread from taking after the thread that starts it.

#ifndef TIMER_THREAD_INTERNAL_BASE_OS_THREAD_H_
#define TIMER_THREAD_INTERNAL_BASE_OS_THREAD_H_

#include <pthread.h>

#include <csignal>

namespace timer_thread::internal {

// If `enabled`, the calling thread blocks asynchronous signals while this exists. A thread that it
// starts meanwhile has them blocked from its first instruction.
class ScopedSignalBlock {
 public:
  explicit ScopedSignalBlock(bool enabled);
  ScopedSignalBlock(const ScopedSignalBlock&) = delete;
  ScopedSignalBlock& operator=(const ScopedSignalBlock&) = delete;
  ~ScopedSignalBlock();

 private:
  const bool enabled_;
  sigset_t previous_ = {};
};

// In both functions below, "the process" is its main thread, as it is for taskset and chrt. They
// leave as it is whatever the kernel refuses to change, and do not set what is already right: a
// sandbox may kill the process for the call.

// Gives `thread` the affinity and the scheduling policy of the process. The starter must do this:
// a thread that shares the one CPU of a busy real-time starter would not get to do it itself.
void ScheduleLikeProcess(pthread_t thread);

// Does the rest, for the calling thread: the process's nice value and I/O priority, the default
// floating-point environment, and a mask of just the asynchronous signals.
void ResetInheritedState();

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_OS_THREAD_H_
