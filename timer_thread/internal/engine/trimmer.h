// Not public. Gives the memory of a past peak back to the system, in short steps on the driver.
//
// A trim takes the buckets' blocks to the depot, goes over the slabs, and then tidies the queue. A
// block is given back when a trim finds it empty, and no bucket has taken it since the trim before.
// So memory goes 10 to 20 s after its last use, and a load that swings faster keeps what it needs.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_TRIMMER_H_
#define TIMER_THREAD_INTERNAL_ENGINE_TRIMMER_H_

#include <cstddef>
#include <cstdint>

#include "timer_thread/internal/engine/core.h"
#include "timer_thread/internal/queue/queue.h"

namespace timer_thread::internal {

class Trimmer {
 public:
  static constexpr Nanos kInterval = 10 * kSecond;

  explicit Trimmer(Core& core) : core_(core) {}

  // When the next step is due. kNever while the pool is small.
  Nanos NextStepAt(Nanos now);

  // `queue` may be null. True when it has completed a trim.
  bool Step(Nanos now, queue::Queue* queue);

 private:
  enum class Stage { kBuckets, kSlabs, kQueue };

  bool StripBuckets();
  bool TrimSlabs();
  bool TidyQueue(queue::Queue& queue);

  Core& core_;
  Nanos next_at_ = kNever;  // kLongAgo during a trim.
  Stage stage_ = Stage::kBuckets;
  uint32_t next_ = 0;  // The bucket or the slab.
  size_t timers_ = 0;  // Those found in the slabs.
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_TRIMMER_H_
