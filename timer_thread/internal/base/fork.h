// Not public. Tells an object that it was inherited through fork.

#ifndef TIMER_THREAD_INTERNAL_BASE_FORK_H_
#define TIMER_THREAD_INTERNAL_BASE_FORK_H_

#include <cstdint>

namespace timer_thread::internal {

class ForkDetector {
 public:
  ForkDetector();

  // True in a process forked since construction. There, the owner's mutexes may be held for ever.
  bool forked() const { return born_in_ != forks_; }

  // How many forks lie between the first process and this one.
  static uint32_t forks() { return forks_; }

 private:
  // Written only in a new child, while it has one thread.
  static uint32_t forks_;

  const uint32_t born_in_ = forks_;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_FORK_H_
