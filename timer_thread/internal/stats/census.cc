#include "timer_thread/internal/stats/census.h"

#include <algorithm>

namespace timer_thread::internal {
namespace {

using namespace task_state;  // NOLINT(google-build-using-namespace)

// Adds all but `ended` to the census, and returns the sum of the block's generations.
uint64_t CountBlock(Block block, Nanos now, Census& census) {
  const bool marked_due = block.mark().Get() <= now;
  uint64_t generations = 0;
  for (uint32_t i = 0; i < kTasksPerBlock; ++i) {
    const uint64_t state = block.states()[i].load();
    generations += state >> kIndexBits;
    if (!IsOccupied(state)) continue;
    ++census.occupied;
    census.pending += Phase(state) == kArmed || IsPeriodic(state) ? 1U : 0U;
    // Any other timer cannot be due, so its body can stay out of the cache.
    if (marked_due || Has(state, kQueued)) {
      const Nanos due = block.task(i).DueAt();
      if (due <= now) census.oldest_due = std::min(census.oldest_due, due);
    }
  }
  return generations;
}

}  // namespace

Census TakeCensus(const Pool& pool, Nanos now) {
  Census total;
  for (uint32_t number = 0, count = pool.slab_count(); number < count;) {
    const Slab slab = pool.slab(number);
    const CommitRecord commits = slab.header().commits.load();
    Census with_slab = total;
    uint64_t generations = 0;
    ForEachBit(commits.committed(),
               [&](uint32_t i) { generations += CountBlock(slab.block(i), now, with_slab); });
    with_slab.ended += commits.TimersEnded(generations);
    // If a block was decommitted meanwhile, its words may have read as zero. Count the slab again.
    if (!(slab.header().commits.load() == commits)) continue;
    total = with_slab;
    ++number;
  }
  return total;
}

}  // namespace timer_thread::internal
