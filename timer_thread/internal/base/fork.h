// Not public. Tells an object that it was inherited through fork.
//
// A child handler of pthread_atfork is not enough, since the host's own may run before it and call
// the library. But every prepare handler runs before the fork, in whatever order. So ours marks a
// fork as under way, and while it is, whoever asks compares process ids.

#ifndef TIMER_THREAD_INTERNAL_BASE_FORK_H_
#define TIMER_THREAD_INTERNAL_BASE_FORK_H_

#include <atomic>
#include <cstdint>

#include "absl/base/optimization.h"

namespace timer_thread::internal {

class ForkDetector {
 public:
  ForkDetector();

  // True in a process forked since construction. There, the owner's mutexes may be held for ever.
  bool forked() const {
    return ABSL_PREDICT_FALSE(born_in_ != state_.load(std::memory_order_relaxed)) &&
           born_in_ != ForksByProcessId();
  }

  // How many forks lie between the first process and this one.
  static uint32_t forks() {
    const uint64_t state = state_.load(std::memory_order_relaxed);
    return ABSL_PREDICT_TRUE(state < kUnderWay) ? static_cast<uint32_t>(state) : ForksByProcessId();
  }

  // Equal to forks(), except that it may differ while a fork is under way. It makes no call.
  static uint64_t fingerprint() { return state_.load(std::memory_order_relaxed); }

 private:
  static constexpr uint64_t kUnderWay = uint64_t{1} << 32;

  static void RegisterHandlers();
  static uint32_t ForksByProcessId();
  static void CountFork(uint64_t inherited_state);

  // forks(), plus kUnderWay for each thread that is inside fork. Relaxed loads will do: a new child
  // has only the thread that added its own mark.
  static std::atomic<uint64_t> state_;

  const uint64_t born_in_ = forks();
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_FORK_H_
