// Not public. Gives the memory of a past peak back to the system, in short steps on the driver.
//
// A trim takes the blocks of idle buckets to the depot, goes over the slabs, and then tidies the
// queue. A block is given back when a trim finds it empty, and no bucket has taken it since the
// trim before. So memory goes 10 to 20 s after its last use, and a load that swings faster keeps
// what it needs.
//
// Trims are planned while the pool is large. A producer grows the pool and then reads
// Core::trim_is_planned, and the trimmer clears that and then reads the pool's size. So either the
// trimmer plans on, or the producer summons the driver.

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

  // When to call Work next. kNever while the pool is small.
  Nanos NextWorkAt(Nanos now);

  // One step, and more for up to an eighth of the time that the driver has kept it waiting, so that
  // slow callbacks cannot starve it. `queue` may be null. True when it has completed a trim.
  bool Work(queue::Queue* queue);

 private:
  enum class Stage { kIdle, kBuckets, kSlabs, kQueue };

  void Step(queue::Queue* queue);
  bool StripBuckets();
  bool TrimSlabs();
  bool TidyQueue(queue::Queue& queue);

  Core& core_;
  Nanos next_at_ = kNever;
  Nanos began_at_ = 0;
  Stage stage_ = Stage::kIdle;
  uint32_t next_ = 0;  // The bucket or the slab.
  size_t timers_ = 0;  // Those found in the slabs.
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_TRIMMER_H_
