// Not public. Where a bucket gets a slab when none of its own has free tasks. It steals one that is
// at least half free, and the pool grows only if no such slab is known. Buckets in a steady state
// do not come here, and so share no cache line that either of them writes. No call waits for
// another thread.
//
// Cancel tells nobody that a task is free, so free slabs have to be found, as an incremental
// garbage collector finds them. Each Take sweeps over the next kSweepStep slabs of the pool, and
// lists those that are half free. A listed slab stays with its owner, who may fill it again, so
// Take checks it once more before stealing it.
//
// That bounds the pool. Suppose that it has n slabs and grows because the list is empty. The last
// lap of the sweep took n / 4 calls, which stole n / 4 slabs at most. Each of the others was
// locked, which is one for each bucket, or was over half full when it was last looked at. So the
// pool has under 8 / 3 tasks for each live timer, whatever the rate and the timeouts, wherever the
// load moves, and even while the driver is stuck. The looks are not all at one instant, so
// scheduler.h promises 4: to exceed that, a load would have to keep filling the very slabs that the
// sweep is about to look at.
//
// If busy buckets together need a few more slabs than the pool has, they would steal from each
// other for ever. So for a bucket that has lost a slab, the pool grows first, if the last lap found
// it two thirds occupied. That threshold is far above 3 / 8, because a lap may count a load more
// than once as it moves between buckets.

#ifndef TIMER_THREAD_INTERNAL_STORE_CENTRAL_FREE_LIST_H_
#define TIMER_THREAD_INTERNAL_STORE_CENTRAL_FREE_LIST_H_

#include <cstdint>
#include <optional>

#include "timer_thread/internal/store/pool.h"

namespace timer_thread::internal {

class CentralFreeList {
 public:
  explicit CentralFreeList(Pool& pool) : pool_(pool) {}

  Pool& pool() const { return pool_; }

  // Returns a slab, locked. If the pool cannot grow, one free task is enough for a slab to be
  // stolen; the result is empty if none is found.
  std::optional<Lease> Take(bool has_lost_a_slab);

 private:
  static constexpr uint32_t kSweepStep = 4;
  static constexpr uint32_t kNoSlab = ~uint32_t{0};

  // The head of a Treiber stack. The count of changes prevents the ABA problem.
  struct alignas(8) Head {
    bool operator==(Head other) const { return slab == other.slab && changes == other.changes; }

    uint32_t slab = kNoSlab;
    uint32_t changes = 0;
  };

  void Sweep();
  std::optional<Lease> Grow();
  uint32_t NextToSweep();
  std::optional<Lease> StealAnyFreeTask();
  void Push(uint32_t slab);
  uint32_t Pop();

  Pool& pool_;
  alignas(64) Atomic<Head> head_{Head()};
  Atomic<uint32_t> sweep_at_{0};

  // The occupied tasks that the sweep has counted. A locked slab counts as full.
  Atomic<uint32_t> occupied_this_lap_{0};
  Atomic<uint32_t> occupied_last_lap_{0};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_CENTRAL_FREE_LIST_H_
