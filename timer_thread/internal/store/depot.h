// Not public. The blocks that no bucket holds, shared by all of them.
//
// Cancel tells nobody that a task is free, so free tasks have to be found, as a garbage collector
// finds them. For each block that it hands out, the depot looks at kProbes of the crowded ones,
// oldest first, and it grows the pool only when it knows of no roomy block. One lap over n crowded
// blocks so adds at most n / kProbes, and a block that is still crowded at its turn is more than
// half live. Hence the pool stays within about three times the peak number of live timers, whatever
// the rate and the timeouts, and even while the driver is stuck in a callback.

#ifndef TIMER_THREAD_INTERNAL_STORE_DEPOT_H_
#define TIMER_THREAD_INTERNAL_STORE_DEPOT_H_

#include <cstdint>

#include "absl/base/thread_annotations.h"
#include "timer_thread/internal/base/mutex.h"
#include "timer_thread/internal/store/block.h"
#include "timer_thread/internal/store/pool.h"

namespace timer_thread::internal {

class alignas(64) Depot {
 public:
  explicit Depot(Pool& pool) : pool_(pool) {}

  // Returns a block with a free task, or null if memory has run out. Takes `crowded`, if not null.
  Block* Exchange(Block* crowded) ABSL_LOCKS_EXCLUDED(mutex_);

  // Empties `blocks`.
  void TakeBack(BlockList& blocks) ABSL_LOCKS_EXCLUDED(mutex_);

 private:
  static constexpr uint32_t kProbes = 3;

  Block* FindAnyFreeTask() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Pool& pool_;
  Mutex mutex_;  // Taken after a bucket's. Also serialises Pool::Grow.
  BlockList crowded_ ABSL_GUARDED_BY(mutex_);
  BlockList roomy_ ABSL_GUARDED_BY(mutex_);
  uint32_t dice_ ABSL_GUARDED_BY(mutex_) =
      0;  // So that no pattern of lifetimes fools every sample.
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_DEPOT_H_
