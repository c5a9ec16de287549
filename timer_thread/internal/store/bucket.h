// Not public. Where producers arm timers: a mutex and a few blocks of unsorted tasks.
//
// The bet is that a timer is cancelled soon after it is armed. So a bucket goes round its own
// blocks, and reuses the tasks that have been freed since. Such timers never reach the driver. If
// the oldest block is still crowded at its turn, the bucket takes one more; once it has
// kMaxBlocksPerBucket, it swaps that one at the depot. It gives up the rest when it falls idle.

#ifndef TIMER_THREAD_INTERNAL_STORE_BUCKET_H_
#define TIMER_THREAD_INTERNAL_STORE_BUCKET_H_

#include <array>
#include <cassert>
#include <cstdint>

#include "absl/base/thread_annotations.h"
#include "timer_thread/internal/base/mutex.h"
#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/store/block.h"
#include "timer_thread/internal/store/depot.h"

namespace timer_thread::internal {

class alignas(128) Bucket {  // Processors fetch cache lines in pairs.
 public:
  // Nobody sleeps on the mutex: who finds it locked goes to another bucket. BucketLock unlocks it.
  bool TryLock() ABSL_NO_THREAD_SAFETY_ANALYSIS { return mutex_.TryLock(); }
  bool IsLocked() const { return mutex_.IsLocked(); }

  void CountContention() { times_contended_.fetch_add(1); }
  uint64_t times_contended() const { return times_contended_.load(); }

  // True if it has not been refilled since the last call.
  bool WasIdle() { return !refilled_.exchange(false); }

  // The rest is for the thread that has locked the bucket.

  bool HasFreeTask() const { return free_tasks_ != 0; }

  // Finds free tasks for a bucket that has none. False if memory has run out.
  bool Refill(Depot& depot);

  // The caller must arm the task before it unlocks the bucket. It is in current().
  Task TakeFreeTask() {
    assert(HasFreeTask());
    const Task task = current_.task(LowestBit(free_tasks_));
    free_tasks_ &= free_tasks_ - 1;
    return task;
  }
  Block current() const { return current_; }

  // In a server the next task has left the cache, and Arm's fence would wait for it.
  void PrefetchNextTask() const {
    if (HasFreeTask()) current_.task(LowestBit(free_tasks_)).Prefetch();
  }

  void GiveAll(Depot& depot);

 private:
  friend class BucketLock;

  bool MakeCurrent(const Pool& pool, Depot::Offer offer);
  uint32_t PopOldest();

  Mutex mutex_;
  uint32_t size_ = 0;
  uint64_t free_tasks_ = 0;  // Of current_.
  Block current_;            // The newest of blocks_.
  Atomic<bool> refilled_{false};
  Atomic<uint64_t> times_contended_{0};
  std::array<uint32_t, kMaxBlocksPerBucket> blocks_ = {};  // The oldest first.
};

// Takes over a bucket that is locked, or null. The bucket may be destroyed once this has gone.
class [[nodiscard]] BucketLock {
 public:
  explicit BucketLock(Bucket* locked) : bucket_(locked) {}
  BucketLock(const BucketLock&) = delete;
  BucketLock& operator=(const BucketLock&) = delete;
  ~BucketLock() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    if (bucket_ != nullptr) bucket_->mutex_.UnlockWithoutWaiters();
  }

  static BucketLock Try(Bucket& bucket) { return BucketLock(bucket.TryLock() ? &bucket : nullptr); }

  explicit operator bool() const { return bucket_ != nullptr; }
  Bucket& operator*() const { return *bucket_; }
  Bucket* operator->() const { return bucket_; }

 private:
  Bucket* const bucket_;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_BUCKET_H_
