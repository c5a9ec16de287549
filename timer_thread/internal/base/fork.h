// Not public. Tells an object that it was inherited through fork.
//
// A pthread_atfork child handler is not enough, since the program's own child handler may run first
// and call the library. But every prepare handler runs before the fork, in whatever order. So ours
// marks a fork as under way, and while that mark is set, forks() compares process ids.

#ifndef TIMER_THREAD_INTERNAL_BASE_FORK_H_
#define TIMER_THREAD_INTERNAL_BASE_FORK_H_

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <memory>

#include "absl/base/optimization.h"

namespace timer_thread::internal {

// Counts the forks since this copy of the library was loaded.
class ForkCounter {
 public:
  static ForkCounter& Get();

  uint32_t forks() {
    const uint64_t state = state_.load(std::memory_order_relaxed);
    return ABSL_PREDICT_TRUE(state < kUnderWay) ? static_cast<uint32_t>(state) : ForksByProcessId();
  }

 private:
  static constexpr uint64_t kUnderWay = uint64_t{1} << 32;

  static void RegisterHandlers();
  uint32_t ForksByProcessId();
  void CountFork(uint64_t inherited_state);

  // forks(), plus kUnderWay for each thread that is inside fork. A relaxed load is enough, because
  // the only thread of a new child is the one that added kUnderWay.
  std::atomic<uint64_t> state_{0};
  std::atomic<pid_t> forking_process_{0};  // The parent in the forks that are under way.
};

class ForkDetector {
 public:
  ForkDetector() : counter_(&ForkCounter::Get()), born_in_(counter_->forks()) {}

  // True in a process forked since construction. There, the owner's mutexes may be held for ever.
  bool forked() const { return ABSL_PREDICT_FALSE(counter_->forks() != born_in_); }

 private:
  ForkCounter* const counter_;  // Stored, as a plugin's copy of the library has its own.
  const uint32_t born_in_;
};

// Takes over `object`. A forked child leaks it, as another thread may have been changing it.
template <class T>
std::shared_ptr<T> ShareAndLeakInChild(T* object) {
  return {object,
          [fork = ForkDetector()](T* shared) { delete (fork.forked() ? nullptr : shared); }};
}

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_FORK_H_
