// Not public. Where producers arm timers: a mutex and an unsorted list of tasks, in blocks.
//
// The bet is that a timer is cancelled soon after it is armed. So a bucket goes round and round its
// own few blocks, which stay in the cache, and reuses the tasks that have been freed since the last
// lap. Such timers never reach the driver. A block that is still crowded when its turn comes holds
// longer-lived timers, and is swapped at the depot.

#ifndef TIMER_THREAD_INTERNAL_BUCKET_H_
#define TIMER_THREAD_INTERNAL_BUCKET_H_

#include <cstdint>
#include <vector>

#include "absl/base/optimization.h"
#include "absl/base/thread_annotations.h"
#include "absl/numeric/bits.h"
#include "timer_thread/internal/block.h"
#include "timer_thread/internal/depot.h"
#include "timer_thread/internal/mutex.h"

namespace timer_thread::internal {

// All but the mutex and the counter is guarded by the mutex, which only a LockedBucket takes.
class alignas(128) Bucket {  // Two cache lines, because processors prefetch them in pairs.
 public:
  struct Slot {
    Task* task = nullptr;  // Null if memory has run out.
    uint32_t index = 0;
  };

  // The caller must arm the task before it unlocks the bucket.
  Slot TakeFreeTask(Depot& depot) {
    if (ABSL_PREDICT_FALSE(free_tasks_ == 0) && !Refill(depot)) return {};
    const auto i = static_cast<uint32_t>(absl::countr_zero(free_tasks_));
    free_tasks_ &= free_tasks_ - 1;
    return {&current_->tasks[i], current_->number * kTasksPerBlock + i};
  }

 private:
  friend class Buckets;
  friend class LockedBucket;

  bool Refill(Depot& depot);
  bool MakeCurrent(Block& block, uint64_t free_tasks);

  Mutex mutex_;
  bool grow_next_ = false;
  uint64_t free_tasks_ = 0;   // Of current_.
  Block* current_ = nullptr;  // The back of blocks_.
  BlockList blocks_;
  Atomic<uint64_t> times_contended_{0};
};

class Buckets {
 public:
  explicit Buckets(uint32_t count) : buckets_(count), count_(count) {}

  // Returns once each thread that held a bucket at the time of the call has released it.
  void AwaitHolders();

  uint64_t contended_locks() const;
  size_t memory_bytes() const { return count_ * sizeof(Bucket); }

 private:
  friend class LockedBucket;

  Bucket& At(uint32_t hash) { return buckets_[uint64_t{hash} * count_ >> 32]; }

  // Both return with the bucket's mutex held.
  Bucket& LockOne() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    const uint32_t hash = ThisThread().bucket_hash;
    Bucket& bucket = At(hash);
    return ABSL_PREDICT_TRUE(hash != 0 && bucket.mutex_.TryLock()) ? bucket : LockAnother();
  }
  Bucket& LockAnother();

  std::vector<Bucket> buckets_;
  const uint32_t count_;
};

// Holds the calling thread's bucket. A thread that finds its bucket locked moves to another and
// stays there, so threads spread out, and a preempted holder blocks nobody.
class LockedBucket {
 public:
  explicit LockedBucket(Buckets& buckets) : bucket_(buckets.LockOne()) {}
  LockedBucket(const LockedBucket&) = delete;
  LockedBucket& operator=(const LockedBucket&) = delete;
  ~LockedBucket() ABSL_NO_THREAD_SAFETY_ANALYSIS { bucket_.mutex_.Unlock(); }

  Bucket* operator->() const { return &bucket_; }

 private:
  Bucket& bucket_;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BUCKET_H_
