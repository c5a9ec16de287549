#include "timer_thread/internal/store/bucket.h"

#include <algorithm>
#include <bitset>

namespace timer_thread::internal {

bool Bucket::Refill(Depot& depot, absl::FunctionRef<bool()> reclaim) {
  const Pool& pool = depot.pool();
  uint32_t crowded = kNoBlock;
  if (size_ != 0 && offered_since_turn_ < kTasksPerBlock / 2) {
    // Tight blocks would shorten the lap, and short-lived timers would then seem to live long.
    crowded = PopBack();
  } else if (size_ != 0) {
    offered_since_turn_ = 0;
    const uint64_t free_tasks = pool.block(ring_[front_ % kMaxBlocksPerBucket]).FreeTasks();
    if (CountBits(free_tasks) >= freed_if_short_) {
      lifetime_ = Depot::Lifetime::kShort;
    } else if (size_ == kMaxBlocksPerBucket) {
      lifetime_ = Depot::Lifetime::kLong;
    }
    if (IsRoomy(free_tasks)) return MakeCurrent(pool, {PopFront(), free_tasks});
    // Either the lap is too short or the block's timers live long. Alternate the two remedies.
    grow_next_ = !grow_next_;
    if (!grow_next_ || size_ == kMaxBlocksPerBucket) crowded = PopFront();
  }
  const Depot::Offer tight = depot.Probe(lifetime_);
  if (tight) freed_if_short_ = std::min(CountBits(tight.free_tasks), kQuarter);
  if (crowded != kNoBlock) depot.PutCrowded(crowded);
  if (MakeCurrent(pool, tight) || MakeCurrent(pool, depot.TakeRoomy())) return true;
  if (reclaim() && MakeCurrent(pool, depot.TakeRoomy())) return true;
  if (MakeCurrent(pool, depot.TakeNew())) return true;

  // Out of memory: any free task will do.
  GiveAll(depot);
  return MakeCurrent(pool, depot.TakeAny());
}

bool Bucket::MakeCurrent(const Pool& pool, Depot::Offer offer) {
  if (!offer) return false;
  PushBack(offer.number);
  current_ = pool.block(offer.number);
  free_tasks_ = offer.free_tasks;
  offered_since_turn_ += CountBits(offer.free_tasks);
  return true;
}

uint32_t Bucket::GiveSurplus(Depot& depot) {
  constexpr uint32_t kSpareBlocks = 2;
  const uint32_t size = size_;
  if (size <= kSpareBlocks) return 0;
  uint32_t live = 0;
  std::bitset<kMaxBlocksPerBucket> roomy;
  for (uint32_t i = 0; i < size; ++i) {
    const uint32_t number = ring_[(front_ + i) % kMaxBlocksPerBucket];
    const uint64_t free_tasks = depot.pool().block(number).FreeTasks();
    live += kTasksPerBlock - CountBits(free_tasks);
    roomy[i] = IsRoomy(free_tasks);
  }
  const uint32_t share = kSpareBlocks + 2 * live / kTasksPerBlock;
  for (uint32_t i = 0; i < size; ++i) {
    const uint32_t number = PopFront();
    const bool is_current = i == size - 1;
    if (size_ >= share && roomy[i] && !is_current) {
      depot.PutRoomy(number);
    } else {
      PushBack(number);
    }
  }
  return size - size_;
}

void Bucket::GiveAll(Depot& depot) {
  free_tasks_ = 0;
  while (size_ != 0) depot.PutCrowded(PopFront());
}

}  // namespace timer_thread::internal
