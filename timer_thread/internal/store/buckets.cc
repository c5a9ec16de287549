#include "timer_thread/internal/store/buckets.h"

#include <algorithm>

namespace timer_thread::internal {

Bucket& Buckets::LockOne() {
  ThreadState& thread = HashedThread();
  Bucket& own = Own(thread);
  // A thread that left because of a visit would need blocks in its new bucket, and so visit others.
  // On many cores that would feed on itself. So it only borrows a bucket, and the thread that it
  // meets there must stay too: with no bucket to spare, each would push the next round the ring.
  const bool visited = own.HasVisitor();
  if (own.TryLock()) {
    if (visited) own.ForgetBorrower();
    return own;
  }
  const bool moves = !visited && !own.HasVisitor();
  own.CountContention();
  for (uint32_t attempt = 0;; ++attempt) {
    for (uint32_t step = 1; step <= count_; ++step) {
      const uint32_t number = (PlaceOf(thread.bucket_hash, count_) + step) % count_;
      Bucket& other = buckets_[number];
      if (other.IsLocked()) continue;
      if (!moves) other.NoteBorrower();
      if (!other.TryLock()) continue;
      if (moves) thread.bucket_hash = HashFor(number, count_);
      return other;
    }
    Backoff(attempt);
  }
}

// Without this, every bucket would keep the blocks of its greatest burst. As in a garbage
// collector, the pool may grow by an eighth only after a lap over the buckets has found less than
// an eighth to spare. That bounds both the surplus and the cost of looking for it.
bool Buckets::Reclaim() {
  // Keeps one call short. The pool grows by a block for each call that stops here.
  constexpr uint32_t kMostBlocksSeen = 1024;
  for (uint32_t blocks_seen = 0; blocks_seen < kMostBlocksSeen && !TakeAllowance();) {
    const auto number = static_cast<uint32_t>(visits_.fetch_add(1) % count_);
    uint32_t reclaimed = 0;
    Bucket& bucket = buckets_[number];
    bucket.TryVisit([&] {
      blocks_seen += bucket.block_count();
      reclaimed = bucket.GiveSurplus(depot_);
    });
    ++blocks_seen;
    if (reclaimed != 0) reclaimed_in_lap_.fetch_add(reclaimed);
    if (number == count_ - 1) {
      const uint32_t step = 1 + std::max(depot_.pool().present_blocks() / 8, count_ / 16);
      if (reclaimed_in_lap_.exchange(0) < step) allowance_.store(step);
    }
    if (reclaimed != 0) return true;
  }
  return false;
}

bool Buckets::TakeAllowance() {
  for (uint32_t left = allowance_.load(); left != 0;) {
    if (allowance_.compare_exchange_strong(left, left - 1)) return true;
  }
  return false;
}

uint32_t Buckets::Strip(uint32_t number) {
  if (number == 0) allowance_.store(0);  // It was sized for a pool that may be about to shrink.
  Bucket& bucket = buckets_[number];
  uint32_t blocks = 0;
  bucket.TryVisit([&] {
    blocks = bucket.block_count();
    bucket.GiveAll(depot_);
  });
  return blocks;
}

void Buckets::AwaitHolders() const {
  for (const Bucket& bucket : buckets_) {
    for (uint32_t attempt = 0; bucket.IsLocked(); ++attempt) Backoff(attempt);
  }
}

uint64_t Buckets::contended_locks() const {
  uint64_t total = 0;
  for (const Bucket& bucket : buckets_) total += bucket.times_contended();
  return total;
}

}  // namespace timer_thread::internal
