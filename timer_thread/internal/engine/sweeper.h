// Not public. Decides when to remove the stale entries of cancelled and moved timers from the
// queue.
//
// A sweep starts once the queue has doubled since the last one, and has more entries than the pool
// has tasks; until then, all of them may be live. It then outpaces the pushes, so the queue stays
// within a small multiple of the pool.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_SWEEPER_H_
#define TIMER_THREAD_INTERNAL_ENGINE_SWEEPER_H_

#include <algorithm>
#include <cstddef>

#include "timer_thread/internal/queue/queue.h"

namespace timer_thread::internal {

class Sweeper {
 public:
  // `pushes` counts those since the previous call.
  void Step(queue::Queue& queue, size_t pushes, size_t tasks_in_pool) {
    size_after_sweep_ = std::min(size_after_sweep_, queue.size());
    const size_t threshold = std::max(2 * size_after_sweep_, tasks_in_pool) + kShortestStep;
    if (!sweeping_ && queue.size() < threshold) return;
    sweeping_ = !queue.Sweep(std::min(kShortestStep + 4 * pushes, 8 * kShortestStep));
    if (!sweeping_) size_after_sweep_ = queue.size();
  }

  bool sweeping() const { return sweeping_; }

 private:
  static constexpr size_t kShortestStep = 1024;  // In entries.

  bool sweeping_ = false;
  size_t size_after_sweep_ = 0;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_SWEEPER_H_
