#include "timer_thread/internal/store/census.h"

#include <algorithm>

namespace timer_thread::internal {
namespace {

using namespace task_state;  // NOLINT(google-build-using-namespace)

void CountBlock(const Pool& pool, uint32_t number, Nanos now, Census& census) {
  const Block block = pool.block(number);
  const uint64_t first_generation = pool.first_generation(number).load();
  const bool marked_due = block.mark->load() <= now;
  for (uint32_t i = 0; i < kTasksPerBlock; ++i) {
    const uint64_t state = block.states[i].load();
    census.ended += (state >> kIndexBits) - first_generation;
    if (Phase(state) == kFree) continue;
    census.ended += Phase(state) == kWithheld && Has(state, kWornOut) ? 1U : 0U;
    census.occupied += IsOccupied(state) ? 1U : 0U;
    census.pending += Phase(state) == kArmed || Has(state, kPeriodic) ? 1U : 0U;
    // Most timers are neither, and their bodies can stay out of the cache.
    if (marked_due || IsQueued(state)) {
      const Nanos deadline = block.task(i).ArmedDeadline();
      if (deadline <= now) census.oldest_due = std::min(census.oldest_due, deadline);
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
    ForEachBit(reading.present,
               [&](uint32_t i) { CountBlock(pool, slab * kBlocksPerSlab + i, now, with_slab); });
    if (!pool.ledger(slab).IsCurrent(reading)) continue;
    total = with_slab;
    ++slab;
  }
  return total;
}

}  // namespace timer_thread::internal
