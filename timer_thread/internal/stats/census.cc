#include "timer_thread/internal/stats/census.h"

#include <algorithm>

namespace timer_thread::internal {
namespace {

using namespace task_state;  // NOLINT(google-build-using-namespace)

void CountBlock(Block block, Nanos now, Census& census) {
  const uint64_t first_generation = block.first_generation().load();
  const bool marked_due = block.mark().load() <= now;
  for (uint32_t i = 0; i < kTasksPerBlock; ++i) {
    const uint64_t state = block.states()[i].load();
    census.ended += (state >> kIndexBits) - first_generation;
    if (!IsOccupied(state)) continue;
    ++census.occupied;
    census.pending += Phase(state) == kArmed || IsPeriodic(state) ? 1U : 0U;
    // Most timers are neither, and their bodies can stay out of the cache.
    if (marked_due || Has(state, kQueued)) {
      const Nanos due = block.task(i).DueAt();
      if (due <= now) census.oldest_due = std::min(census.oldest_due, due);
    }
  }
}

}  // namespace

Census TakeCensus(const Pool& pool, Nanos now) {
  Census total;
  for (uint32_t slab = 0, count = pool.slab_count(); slab < count;) {
    const Ledger::Reading reading = pool.ledger(slab).Read();
    Census with_slab = total;
    with_slab.ended += reading.ended;
    ForEachBit(reading.present, [&](uint32_t i) {
      CountBlock(pool.block(slab * kBlocksPerSlab + i), now, with_slab);
    });
    if (!pool.ledger(slab).IsCurrent(reading)) continue;
    total = with_slab;
    ++slab;
  }
  return total;
}

}  // namespace timer_thread::internal
