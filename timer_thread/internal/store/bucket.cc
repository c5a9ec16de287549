#include "timer_thread/internal/store/bucket.h"

#include <algorithm>

namespace timer_thread::internal {

bool Bucket::Refill(Depot& depot) {
  const Pool& pool = depot.pool();
  refilled_.store(true, std::memory_order_relaxed);  // A hint, which publishes nothing.
  if (size_ != 0) {
    const uint64_t free_tasks = pool.block(blocks_[0]).FreeTasks();
    if (IsRoomy(free_tasks)) return MakeCurrent(pool, {PopOldest(), free_tasks});
    if (size_ == kMaxBlocksPerBucket) depot.Put(PopOldest());
  }
  if (MakeCurrent(pool, depot.Take())) return true;

  // Out of memory: any free task will do.
  GiveAll(depot);
  return MakeCurrent(pool, depot.TakeAny());
}

bool Bucket::MakeCurrent(const Pool& pool, Depot::Offer offer) {
  if (!offer) return false;
  assert(size_ < kMaxBlocksPerBucket &&
         std::count(blocks_.begin(), blocks_.begin() + size_, offer.number) == 0);
  blocks_[size_++] = offer.number;
  current_ = pool.block(offer.number);
  free_tasks_ = offer.free_tasks;
  return true;
}

uint32_t Bucket::PopOldest() {
  const uint32_t oldest = blocks_[0];
  std::copy(blocks_.begin() + 1, blocks_.end(), blocks_.begin());
  --size_;
  return oldest;
}

void Bucket::GiveAll(Depot& depot) {
  free_tasks_ = 0;
  while (size_ != 0) depot.Put(blocks_[--size_]);
}

}  // namespace timer_thread::internal
