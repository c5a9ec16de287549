// Not public. Decides whether a timer needs a place of the quota. It has no lock.
//
// A pool with no more tasks than max_pending cannot exceed that limit. While it has about half as
// many or fewer, and at most 65,536, it is small and counting is off: the usual request takes no
// place, and costs what it does without a limit. Before a bucket uses a block that takes the pool
// beyond the limit, every pending timer has been given a place. Counting goes off again at the
// first refill that finds the pool small. That takes a trim, which only a pool above 4 MB gets.
//
//   Off ──▶ Starting ──▶ On ◀──▶ Stopping ──▶ Off
//
// Starting. The thread that sets this stage goes over all tasks. Others go on meanwhile, until the
// pool outgrows the limit: then they do the same, so nobody waits for a thread that has stopped.
// Free tasks are flagged too. So a producer that locked its bucket, found counting off and was then
// held up fails to arm its task (Task::TryArm), and starts over.
//
// Stopping. One thread sets this stage and then reads the pool's size, while another grows the pool
// and then reads the stage. At least one sees the other.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_COUNTING_H_
#define TIMER_THREAD_INTERNAL_ENGINE_COUNTING_H_

#include <cstddef>
#include <cstdint>

#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/engine/quota.h"
#include "timer_thread/internal/store/pool.h"

namespace timer_thread::internal {

class Counting {
 public:
  explicit Counting(size_t limit);

  // For the holder of a bucket. Without a limit it is true for good.
  bool off() const { return stage_.load() % kStages == kOff; }

  // For a thread that has refilled its bucket, and has a place of a limited `quota`. After false it
  // has none, none was left, and the bucket must not use its free tasks.
  bool FollowPool(const Pool& pool, Quota& quota);

 private:
  enum : uint64_t { kOff, kStarting, kOn, kStopping, kStages };

  const size_t blocks_within_limit_;
  Atomic<uint64_t> stage_{kOff};  // It only rises, so a thread that comes late changes nothing.
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_COUNTING_H_
