// Not public. The blocks that no bucket holds, shared by all of them. It has no lock: a thread that
// stops in here keeps only the blocks that it has in hand.
//
// Cancel tells nobody that a task is free, so free tasks have to be found, as a garbage collector
// finds them. The pool grows by a block only when the depot has looked at the next kProbes crowded
// ones, and no roomy block is known. One lap over n crowded blocks so adds about n / kProbes at
// most, and a block that is still crowded at its turn is over five eighths live. Hence the depot
// holds under three times the peak number of live timers, whatever the rate and the timeouts, and
// even while the driver is stuck in a callback.
//
// The lowest roomy block goes out first. So when the load falls, it gathers at the start of the
// pool, and Trim finds the rest unused.

#ifndef TIMER_THREAD_INTERNAL_STORE_DEPOT_H_
#define TIMER_THREAD_INTERNAL_STORE_DEPOT_H_

#include <cstddef>
#include <cstdint>

#include "timer_thread/internal/store/pool.h"
#include "timer_thread/internal/store/shelf.h"

namespace timer_thread::internal {

class Depot {
 public:
  // A block that the caller now holds. It has a free task, or else it is no block.
  struct Offer {
    explicit operator bool() const { return free_tasks != 0; }

    uint32_t number = kNoBlock;
    uint64_t free_tasks = 0;
  };

  struct Trimmed {
    uint32_t blocks_seen = 0;
    size_t tasks_taken = 0;
  };

  explicit Depot(Pool& pool) : pool_(pool) {}

  Pool& pool() const { return pool_; }

  // A roomy block, or else a new one. It fails if memory has run out.
  Offer Take();

  // Any block with a free task, for when Take has failed.
  Offer TakeAny();

  void Put(uint32_t number) { crowded_.PutOne(number); }

  // Gives the system those blocks of a slab that are empty, and that no bucket has taken since the
  // last call for that slab. One caller at a time.
  Trimmed Trim(uint32_t slab);

 private:
  static constexpr uint32_t kProbes = 3;

  uint32_t NextCrowded();
  void Probe();
  Offer TakeRoomy();
  Offer TakeNew();
  Offer HandOut(uint32_t number, uint64_t free_tasks);
  uint64_t TakeIfEmpty(uint32_t slab, uint64_t blocks);
  Atomic<uint64_t>& UsedIn(uint32_t slab) const {
    return pool_.SegmentOfSlab(slab).used[slab % kSlabsPerSegment];
  }

  Pool& pool_;
  Shelf crowded_{pool_, &Segment::crowded};  // And those that have not been looked at.
  Shelf roomy_{pool_, &Segment::roomy};
  Shelf dormant_{pool_, &Segment::dormant};

  // Where the lap over the crowded blocks stands, and where it ends. Threads that race for them
  // probe a block twice, which does no harm, so they need no order.
  alignas(64) Atomic<uint32_t> lap_at_{0};
  Atomic<uint32_t> lap_end_{0};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_DEPOT_H_
