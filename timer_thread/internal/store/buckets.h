// Not public. All the buckets of a scheduler: which one a thread uses, and how many blocks they
// keep among them.

#ifndef TIMER_THREAD_INTERNAL_STORE_BUCKETS_H_
#define TIMER_THREAD_INTERNAL_STORE_BUCKETS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/base/thread_hash.h"
#include "timer_thread/internal/store/bucket.h"
#include "timer_thread/internal/store/depot.h"

namespace timer_thread::internal {

class Buckets {
 public:
  Buckets(uint32_t count, Depot& depot) : buckets_(count), count_(count), depot_(depot) {}

  uint32_t count() const { return count_; }

  // A thread that has no hash yet uses the first bucket.
  Bucket& Own(const ThreadState& thread) { return buckets_[PlaceOf(thread.bucket_hash, count_)]; }

  // Locks some bucket. A thread that finds another producer in its own moves to the next and stays
  // there, so threads spread out. It waits only while every bucket is locked.
  Bucket& LockOne();

  // For the holder of `bucket`, which has no free task. False if memory has run out.
  bool Refill(Bucket& bucket) {
    return bucket.Refill(depot_, [this] { return Reclaim(); });
  }

  // Returns once each thread that held a bucket at the time of the call has released it.
  void AwaitHolders() const;

  // Gives the depot all blocks of one bucket, unless it is locked. Returns how many.
  uint32_t Strip(uint32_t number);

  uint64_t contended_locks() const;
  size_t memory_bytes() const { return count_ * sizeof(Bucket); }

 private:
  bool Reclaim();
  bool TakeAllowance();

  std::vector<Bucket> buckets_;
  const uint32_t count_;
  Depot& depot_;

  // For Reclaim.
  alignas(64) Atomic<uint32_t> allowance_{0};  // The pool may grow by so many blocks unchecked.
  Atomic<uint64_t> visits_{0};
  Atomic<uint32_t> reclaimed_in_lap_{0};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_BUCKETS_H_
