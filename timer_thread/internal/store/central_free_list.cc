#include "timer_thread/internal/store/central_free_list.h"

#include <algorithm>

namespace timer_thread::internal {
namespace {

uint32_t CountOccupied(Slab slab) {
  uint32_t occupied = kTasksPerSlab;
  if (slab.IsLocked()) return occupied;
  // The sweep reads slabs that have left the cache. This lets all of the misses overlap.
  for (uint32_t i = 0; i < kTasksPerSlab; i += 8) __builtin_prefetch(slab.block(0).states() + i);
  for (uint32_t i = 0; i < kBlocksPerSlab; ++i) occupied -= CountBits(slab.block(i).FreeTasks());
  return occupied;
}

bool IsWorthStealing(uint32_t occupied) { return occupied <= kTasksPerSlab / 2; }

}  // namespace

std::optional<Lease> CentralFreeList::Take(bool has_lost_a_slab) {
  Sweep();
  const uint32_t tasks = pool_.slab_count() * kTasksPerSlab;
  if (has_lost_a_slab && tasks * 2 <= occupied_last_lap_.load() * 3) {
    if (const std::optional<Lease> lease = Grow()) return lease;
  }
  for (uint32_t number = Pop(); number != kNoSlab; number = Pop()) {
    const Slab slab = pool_.slab(number);
    if (!IsWorthStealing(CountOccupied(slab))) continue;
    if (const std::optional<Lease> lease = slab.TrySteal()) return lease;
  }
  const std::optional<Lease> lease = Grow();
  return lease ? lease : StealAnyFreeTask();
}

void CentralFreeList::Sweep() {
  for (uint32_t left = std::min(kSweepStep, pool_.slab_count()); left > 0; --left) {
    const uint32_t number = NextToSweep();
    const Slab slab = pool_.slab(number);
    const uint32_t occupied = CountOccupied(slab);
    occupied_this_lap_.fetch_add(occupied);
    if (IsWorthStealing(occupied) && !slab.header().listed.exchange(true)) Push(number);
  }
}

// The pool must have a slab.
uint32_t CentralFreeList::NextToSweep() {
  for (uint32_t seen = sweep_at_.load();;) {
    const uint32_t number = seen < pool_.slab_count() ? seen : 0;
    if (!sweep_at_.compare_exchange_strong(seen, number + 1)) continue;
    if (number == 0) occupied_last_lap_.store(occupied_this_lap_.exchange(0));
    return number;
  }
}

// Another thread's sweep may find a new slab, and steal it first.
std::optional<Lease> CentralFreeList::Grow() {
  while (const std::optional<uint32_t> number = pool_.Grow()) {
    if (const std::optional<Lease> lease = pool_.slab(*number).TrySteal()) return lease;
  }
  return std::nullopt;
}

std::optional<Lease> CentralFreeList::StealAnyFreeTask() {
  // Bounded, so that a refusal is quick. The next call goes on where this one stopped.
  constexpr uint32_t kMostSlabs = 128;
  for (uint32_t left = std::min(kMostSlabs, pool_.slab_count()); left > 0; --left) {
    const Slab slab = pool_.slab(NextToSweep());
    if (CountOccupied(slab) == kTasksPerSlab) continue;
    if (const std::optional<Lease> lease = slab.TrySteal()) return lease;
  }
  return std::nullopt;
}

void CentralFreeList::Push(uint32_t slab) {
  Head head = head_.load();
  do {
    pool_.slab(slab).header().next_listed.store(head.slab);
  } while (!head_.compare_exchange_strong(head, {slab, head.changes + 1}));
}

uint32_t CentralFreeList::Pop() {
  for (Head head = head_.load(); head.slab != kNoSlab;) {
    SlabHeader& first = pool_.slab(head.slab).header();
    if (!head_.compare_exchange_strong(head, {first.next_listed.load(), head.changes + 1}))
      continue;
    [[maybe_unused]] const bool was_listed = first.listed.exchange(false);
    assert(was_listed);
    return head.slab;
  }
  return kNoSlab;
}

}  // namespace timer_thread::internal
