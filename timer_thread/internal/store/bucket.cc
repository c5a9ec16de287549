#include "timer_thread/internal/store/bucket.h"

#include <algorithm>
#include <utility>

namespace timer_thread::internal {
namespace {

// 2^32 over the golden ratio: its multiples spread evenly over any number of buckets.
constexpr uint32_t kGoldenStep = 0x9E3779B9;

constexpr uint32_t kMaxMoves = 8;
constexpr uint32_t kVisitsPerNewBlock = 4;

}  // namespace

bool Bucket::Refill(Depot& depot, Buckets& all) {
  refilled_ = true;
  Block* crowded = nullptr;
  if (!blocks_.empty()) {
    const uint64_t free_tasks = blocks_.front().FreeTasks();
    if (Block::IsRoomy(free_tasks)) return MakeCurrent(blocks_.Pop(), free_tasks);
    // Either the lap is too short or the block's timers live long. Alternate the two remedies.
    grow_next_ = !grow_next_;
    if (!grow_next_ || blocks_.size() == kMaxBlocksPerBucket) crowded = &blocks_.Pop();
  }
  if (crowded == nullptr) all.ReclaimIdle(depot);  // This bucket grows, so others may shrink.
  if (Block* block = depot.Exchange(crowded)) return MakeCurrent(*block, block->FreeTasks());

  // Out of memory: any free task will do.
  for (uint32_t left = blocks_.size(); left > 0; --left) {
    Block& block = blocks_.Pop();
    if (MakeCurrent(block, block.FreeTasks())) return true;
  }
  return false;
}

bool Bucket::MakeCurrent(Block& block, uint64_t free_tasks) {
  blocks_.Push(block);
  current_ = &block;
  free_tasks_ = free_tasks;
  return free_tasks != 0;
}

Bucket& Buckets::LockAnother() ABSL_NO_THREAD_SAFETY_ANALYSIS {
  uint32_t& hash = ThisThread().bucket_hash;
  if (hash == 0) {
    hash = NextThreadNumber() * kGoldenStep;
    if (At(hash).mutex_.TryLock()) return At(hash);
  }
  At(hash).times_contended_.fetch_add(1);
  for (uint32_t moves = std::min(count_ - 1, kMaxMoves); moves > 0; --moves) {
    hash += kGoldenStep;
    if (At(hash).mutex_.TryLock()) return At(hash);
  }
  At(hash).mutex_.Lock();
  return At(hash);
}

void Buckets::ReclaimIdle(Depot& depot) {
  const uint32_t visits = std::min(count_, kVisitsPerNewBlock);
  const uint32_t first = next_to_visit_.fetch_add(visits);
  for (uint32_t i = 0; i < visits; ++i) {
    Bucket& bucket = buckets_[(first + i) % count_];
    if (!bucket.mutex_.TryLock()) continue;
    if (!std::exchange(bucket.refilled_, false) && !bucket.blocks_.empty()) {
      bucket.free_tasks_ = 0;
      depot.TakeBack(bucket.blocks_);
    }
    bucket.mutex_.Unlock();
  }
}

void Buckets::AwaitHolders() {
  for (Bucket& bucket : buckets_) const MutexLock lock(bucket.mutex_);
}

uint64_t Buckets::contended_locks() const {
  uint64_t total = 0;
  for (const Bucket& bucket : buckets_) total += bucket.times_contended_.load();
  return total;
}

}  // namespace timer_thread::internal
