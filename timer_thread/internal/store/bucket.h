// Not public. Where producers arm timers: a mutex and an unsorted list of tasks, in blocks.
//
// The bet is that a timer is cancelled soon after it is armed. So a bucket goes round and round its
// own few blocks, which stay in the cache, and reuses the tasks that have been freed since the last
// lap. Such timers never reach the driver. A block that is still crowded when its turn comes holds
// longer-lived timers, and is swapped at the depot.

#ifndef TIMER_THREAD_INTERNAL_STORE_BUCKET_H_
#define TIMER_THREAD_INTERNAL_STORE_BUCKET_H_

#include <cstdint>
#include <vector>

#include "absl/base/optimization.h"
#include "absl/base/thread_annotations.h"
#include "absl/numeric/bits.h"
#include "timer_thread/internal/base/mutex.h"
#include "timer_thread/internal/store/block.h"
#include "timer_thread/internal/store/depot.h"

namespace timer_thread::internal {

class Buckets;

// Every method is for the thread that has locked the bucket, through Buckets.
class alignas(128) Bucket {  // Two cache lines, because processors prefetch them in pairs.
 public:
  struct Slot {
    Block& block;
    Task& task;
    uint32_t index;
  };

  bool HasFreeTask() const { return free_tasks_ != 0; }

  // Finds free tasks for a bucket that has none. False if memory has run out.
  bool Refill(Depot& depot, Buckets& all);

  // The caller must arm the task before it unlocks the bucket.
  Slot TakeFreeTask() {
    const auto i = static_cast<uint32_t>(absl::countr_zero(free_tasks_));
    free_tasks_ &= free_tasks_ - 1;
    return {*current_, current_->tasks[i], current_->number * kTasksPerBlock + i};
  }

  void Unlock() ABSL_NO_THREAD_SAFETY_ANALYSIS { mutex_.Unlock(); }
  bool UnlockIfUncontended() { return mutex_.UnlockIfUncontended(); }

 private:
  friend class Buckets;

  bool MakeCurrent(Block& block, uint64_t free_tasks);

  Mutex mutex_;  // Guards all but the counter.
  bool grow_next_ = false;
  bool refilled_ = false;     // Since ReclaimIdle last came by.
  uint64_t free_tasks_ = 0;   // Of current_.
  Block* current_ = nullptr;  // The back of blocks_.
  BlockList blocks_;
  Atomic<uint64_t> times_contended_{0};
};

class Buckets {
 public:
  explicit Buckets(uint32_t count) : buckets_(count), count_(count) {}

  // Locks the calling thread's bucket, unless it is locked already or the thread has none yet.
  bool TryLockOwn(Bucket*& own) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    const uint32_t hash = ThisThread().bucket_hash;
    own = &At(hash);
    return hash != 0 && own->mutex_.TryLock();
  }

  // Locks some bucket. A thread that finds its own locked moves to another and stays there, so
  // threads spread out, and a preempted holder blocks nobody.
  Bucket& LockOne() {
    Bucket* own = nullptr;
    return TryLockOwn(own) ? *own : LockAnother();
  }

  // Returns once each thread that held a bucket at the time of the call has released it.
  void AwaitHolders();

  // Visits the next few buckets, and gives the depot the blocks of those that were not refilled
  // since the last visit. Otherwise every bucket that a thread ever used would keep its peak.
  void ReclaimIdle(Depot& depot);

  uint64_t contended_locks() const;
  size_t memory_bytes() const { return count_ * sizeof(Bucket); }

 private:
  Bucket& At(uint32_t hash) { return buckets_[uint64_t{hash} * count_ >> 32]; }
  Bucket& LockAnother();

  std::vector<Bucket> buckets_;
  const uint32_t count_;
  Atomic<uint32_t> next_to_visit_{0};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_BUCKET_H_
