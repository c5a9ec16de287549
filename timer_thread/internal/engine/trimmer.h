// Not public. Gives the memory of a past peak back to the system, in short steps on the driver.
//
// A trim makes idle buckets abandon their slabs, goes over all slabs, and then shrinks the queue. A
// block is decommitted when a trim finds it empty, and no bucket has used it since the previous
// trim. So memory goes back 10 to 20 s after its last use, and a load that swings faster than that
// keeps what it needs.
//
// Trims are planned only while the pool is large. A producer grows the pool and then reads
// Core::trim_is_planned; the trimmer clears that flag and then reads the pool's size. So either the
// trimmer plans another trim, or the producer requests a pass, which does.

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

  // Does one step. If the call is late, it goes on for up to an eighth of that lateness, so that
  // slow callbacks cannot starve it. `queue` may be null. True when it has completed a trim.
  bool Work(queue::Queue* queue);

  // Completes the trims that have come due, for a driver whose clock leaps.
  void CatchUp(queue::Queue* queue);

 private:
  enum class Stage { kIdle, kSlabs, kQueue };

  void PlanAfter(Nanos time);
  void Step(queue::Queue* queue);
  void ReleaseIdleBuckets();

  // Each does one step of its stage, and returns true at the end of the stage.
  bool TrimSlabs();
  bool ShrinkQueue(queue::Queue& queue);

  Core& core_;
  Nanos next_at_ = kNever;
  Nanos began_at_ = 0;
  Stage stage_ = Stage::kIdle;
  bool shrinking_ = false;  // The queue has been swept, and has more memory to give back.
  uint32_t next_slab_ = 0;
  size_t timers_ = 0;  // How many this trim has found in the slabs.
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_TRIMMER_H_
