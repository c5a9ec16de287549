// Not public. A thread's id in the system, and the state that a thread inherits from the one that
// starts it. os_scheduling.h has the affinity, the policy and the time slice.

#ifndef TIMER_THREAD_INTERNAL_BASE_OS_THREAD_H_
#define TIMER_THREAD_INTERNAL_BASE_OS_THREAD_H_

#include <pthread.h>

#include <csignal>
#include <cstdint>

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

// The calling thread's number in debuggers and in top, or 0 on a system that has none. It opens no
// file.
int64_t SystemThreadId();

// Gives the calling thread the main thread's nice value and I/O priority, the default
// floating-point environment, and a mask of just the asynchronous signals. Like
// ScheduleLikeProcess, it ignores a refusal by the kernel, and does not set a priority that is
// already right.
void ResetInheritedState();

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_OS_THREAD_H_
