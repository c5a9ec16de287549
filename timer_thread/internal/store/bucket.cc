#include "timer_thread/internal/store/bucket.h"

#include <algorithm>
#include <utility>

#include "timer_thread/internal/base/allocation.h"

namespace timer_thread::internal {
namespace {

// Three eighths free. A lower threshold would take less memory under random cancels, but the bucket
// would read more state words for each free task that it finds.
bool IsWorthRefilling(uint64_t free_tasks) {
  return CountBits(free_tasks) * 8 >= kTasksPerBlock * 3;
}

}  // namespace

bool Bucket::Refill(CentralFreeList& central) {
  assert(!HasFreeTask());
  Pool& pool = central.pool();
  refilled_.store(true, std::memory_order_relaxed);  // A hint, which publishes nothing.
  if (has_locked_slab()) {
    // With few timers in flight, the slab's first block is enough, and it stays in the cache. No
    // other block is read again this soon, because other cores may still be cancelling in it.
    if (current_.number % kBlocksPerSlab == 0) {
      free_tasks_ = current_.FreeTasks();
      if (IsWorthRefilling(free_tasks_)) return true;
    }
    const Block next = {current_.segment, current_.number + 1};
    if (next.number % kBlocksPerSlab != 0 && FindFreeTasksFrom(next, pool)) return true;
    // With a few more, one slab is enough.
    const Block first = Slab(current_).block(0);
    if (IsWorthRefilling(first.FreeTasks())) return FindFreeTasksFrom(first, pool);
  }
  for (;;) {
    UnlockSlab();
    FindPartialSlabs(pool);
    std::optional<Lease> lease = LockPartialSlab(pool);
    if (!lease) lease = AddSlab(central);
    if (!lease) return false;
    if (FindFreeTasksFrom(pool.slab(lease->slab).block(0), pool)) return true;
  }
}

// Looks as far as the end of the slab, which this bucket has locked.
bool Bucket::FindFreeTasksFrom(Block first, Pool& pool) {
  for (current_ = first;; ++current_.number) {
    pool.Use(current_);
    free_tasks_ = current_.FreeTasks();
    if (HasFreeTask() || (current_.number + 1) % kBlocksPerSlab == 0) return HasFreeTask();
  }
}

void Bucket::UnlockSlab() {
  free_tasks_ = 0;
  if (has_locked_slab()) Slab(std::exchange(current_, {})).Unlock();
}

// Samples one block of each full slab in turn, and moves the slabs that have room to the partial
// stack. It checks several slabs for each one that is filled, so the stack does not empty during a
// run of long-lived timers. A wrong guess costs only speed, because the bound on memory rests on
// the central free list.
void Bucket::FindPartialSlabs(const Pool& pool) {
  constexpr size_t kMostSlabs = 64;
  size_t left = std::min(kMostSlabs, slabs_.size() - partial_count_);
  for (uint32_t still_full = 0; left > 0; --left) {
    // If the stack is empty, check more slabs: giving up adds a slab that the bucket then keeps.
    if (still_full >= (partial_count_ > 0 ? 3 : 8)) break;
    if (next_full_ >= slabs_.size()) {
      next_full_ = 0;
      sampled_block_ = (sampled_block_ + 1) % kBlocksPerSlab;
    }
    next_full_ = std::max(next_full_, partial_count_);
    Lease& lease = slabs_[next_full_++];
    const Slab slab = pool.slab(lease.slab);
    // A stolen slab goes on the stack too, where LockPartialSlab drops it.
    const bool stolen = slab.version() != lease.version;
    if (stolen || IsWorthRefilling(slab.block(sampled_block_).FreeTasks())) {
      std::swap(lease, slabs_[partial_count_++]);
    } else {
      ++still_full;
    }
  }
}

std::optional<Lease> Bucket::LockPartialSlab(const Pool& pool) {
  while (partial_count_ > 0) {
    Lease& lease = slabs_[--partial_count_];  // It now counts as full.
    const Slab slab = pool.slab(lease.slab);
    if (slab.version() != lease.version) {
      lease = slabs_.back();
      slabs_.pop_back();
      has_lost_a_slab_ = true;
    } else if (slab.TryLock(lease.version)) {
      return lease;
    }
  }
  return std::nullopt;
}

std::optional<Lease> Bucket::AddSlab(CentralFreeList& central) {
  const std::optional<Lease> lease = central.Take(std::exchange(has_lost_a_slab_, false));
  // If the list cannot grow, the bucket fills the slab once and then forgets it.
  if (lease) TryAllocating([&] { slabs_.push_back(*lease); });
  heap_bytes_.store(slabs_.capacity() * sizeof(Lease));
  return lease;
}

void Bucket::AbandonSlabs() {
  UnlockSlab();
  slabs_ = std::vector<Lease>();
  partial_count_ = 0;
  heap_bytes_.store(0);
}

}  // namespace timer_thread::internal
