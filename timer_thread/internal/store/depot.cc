#include "timer_thread/internal/store/depot.h"

namespace timer_thread::internal {

uint32_t Depot::NextCrowded() {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  uint32_t number = crowded_.Find(lap_at_.load(kRelaxed));
  if (number >= lap_end_.load(kRelaxed)) {
    // Blocks added from here on wait for the next lap, or a growing pool would prolong this one.
    lap_end_.store(pool_.block_count(), kRelaxed);
    number = crowded_.Find(0);
  }
  if (number != kNoBlock) lap_at_.store(number + 1, kRelaxed);
  return number;
}

Depot::Offer Depot::Take() {
  Probe();
  const Offer roomy = TakeRoomy();
  return roomy ? roomy : TakeNew();
}

// Moves blocks that have become roomy to their own shelf.
void Depot::Probe() {
  for (uint32_t probes = 0; probes < kProbes; ++probes) {
    const uint32_t number = NextCrowded();
    if (number == kNoBlock) break;
    // Crowded blocks mostly lie together, so a later call is likely to look at this one.
    if (number + kProbes < pool_.block_count()) pool_.block(number + kProbes).PrefetchStates();
    if (IsRoomy(pool_.block(number).FreeTasks()) && crowded_.TakeOne(number)) roomy_.PutOne(number);
  }
}

Depot::Offer Depot::TakeRoomy() {
  for (;;) {
    const uint32_t number = roomy_.TakeLowest();
    if (number == kNoBlock) return {};
    const uint64_t free_tasks = pool_.block(number).FreeTasks();
    if (free_tasks != 0) return HandOut(number, free_tasks);
    Put(number);  // It was filled between a probe's look and its move.
  }
}

Depot::Offer Depot::TakeNew() {
  uint32_t number = kNoBlock;
  while ((number = dormant_.TakeLowest()) == kNoBlock) {
    const std::optional<uint32_t> slab = pool_.Grow();
    if (!slab) return {};
    dormant_.Put(*slab, kAllBlocksOfSlab);
  }
  pool_.Revive(number);
  return HandOut(number, kAllTasks);
}

Depot::Offer Depot::TakeAny() {
  // Bounded, so that a refusal is quick. The next call goes on where this one stopped.
  constexpr uint32_t kMostLooks = 1024;
  for (uint32_t looks = 0; looks < kMostLooks && looks < pool_.present_blocks(); ++looks) {
    const uint32_t number = NextCrowded();
    if (number == kNoBlock) break;
    if (pool_.block(number).FreeTasks() == 0 || !crowded_.TakeOne(number)) continue;
    roomy_.PutOne(number);
    if (const Offer offer = TakeRoomy()) return offer;
  }
  return TakeRoomy();
}

Depot::Offer Depot::HandOut(uint32_t number, uint64_t free_tasks) {
  Atomic<uint64_t>& used = UsedIn(number / kBlocksPerSlab);
  if ((used.load() & BitOfBlock(number)) == 0) used.fetch_or(BitOfBlock(number));
  return {number, free_tasks};
}

Depot::Trimmed Depot::Trim(uint32_t slab) {
  const uint64_t used = UsedIn(slab).exchange(0);
  const uint64_t shelved = crowded_.Peek(slab) | roomy_.Peek(slab);
  Trimmed trimmed;
  trimmed.blocks_seen = CountBits(shelved);
  uint64_t roomy = 0;
  uint64_t empty = 0;
  ForEachBit(shelved, [&](uint32_t i) {
    const uint64_t free_tasks = pool_.block(slab * kBlocksPerSlab + i).FreeTasks();
    trimmed.tasks_taken += kTasksPerBlock - CountBits(free_tasks);
    if (IsRoomy(free_tasks)) roomy |= uint64_t{1} << i;
    if (free_tasks == kAllTasks) empty |= uint64_t{1} << i;
  });
  roomy_.Put(slab, crowded_.Take(slab, roomy));

  const uint64_t released = TakeIfEmpty(slab, empty & ~used);
  if (released == 0) return trimmed;
  // Off their shelf, so that nobody revives one while a page that it shares is released.
  const uint64_t dormant = dormant_.Take(slab, kAllBlocksOfSlab);
  pool_.Release(slab, released, dormant);
  dormant_.Put(slab, released | dormant);
  return trimmed;
}

// Only the holder of a block can know that it stays empty.
uint64_t Depot::TakeIfEmpty(uint32_t slab, uint64_t blocks) {
  const uint64_t taken = roomy_.Take(slab, blocks);
  uint64_t empty = 0;
  ForEachBit(taken, [&](uint32_t i) {
    if (pool_.block(slab * kBlocksPerSlab + i).FreeTasks() == kAllTasks) empty |= uint64_t{1} << i;
  });
  crowded_.Put(slab, taken & ~empty);
  return empty;
}

}  // namespace timer_thread::internal
