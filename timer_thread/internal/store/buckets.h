// Not public. All the buckets of a scheduler, and the choice of one for each thread.

#ifndef TIMER_THREAD_INTERNAL_STORE_BUCKETS_H_
#define TIMER_THREAD_INTERNAL_STORE_BUCKETS_H_

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/base/optimization.h"
#include "absl/types/span.h"
#include "timer_thread/internal/base/thread_hash.h"
#include "timer_thread/internal/store/bucket.h"

namespace timer_thread::internal {

class Buckets {
 public:
  explicit Buckets(uint32_t count) : buckets_(std::make_unique<Bucket[]>(count)), count_(count) {}

  absl::Span<Bucket> all() const { return {buckets_.get(), count_}; }
  Bucket& Own() const { return buckets_[IndexFor(HashedThread().bucket_hash, count_)]; }

  // Locks a bucket. A thread that finds its own locked takes the next free one and keeps to that,
  // so threads spread out. It waits only while every bucket is locked.
  Bucket::Locked Lock() const {
    Bucket::Locked own = Own().TryLock();
    return ABSL_PREDICT_TRUE(own != nullptr) ? std::move(own) : LockAnother();
  }

  // Returns once each thread that held a bucket at the time of the call has released it.
  void AwaitHolders() const;

 private:
  Bucket::Locked LockAnother() const;

  const std::unique_ptr<Bucket[]> buckets_;
  const uint32_t count_;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_BUCKETS_H_
