// Not public. Where producers arm timers: a mutex and an unsorted ring of tasks, in blocks.
//
// The bet is that a timer is cancelled soon after it is armed. So a bucket goes round and round its
// own few blocks, which stay in the cache, and reuses the tasks that have been freed since the last
// lap. Such timers never reach the driver. A block that is still crowded when its turn comes holds
// longer-lived timers, and is swapped at the depot.

#ifndef TIMER_THREAD_INTERNAL_STORE_BUCKET_H_
#define TIMER_THREAD_INTERNAL_STORE_BUCKET_H_

#include <array>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "absl/numeric/bits.h"
#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/store/block.h"
#include "timer_thread/internal/store/depot.h"

namespace timer_thread::internal {

class alignas(128) Bucket {  // Processors fetch cache lines in pairs.
 public:
  // Nobody sleeps on the mutex: who finds it locked goes to another bucket. So a store unlocks it,
  // after which the bucket may be destroyed.
  bool TryLock() { return !locked_.exchange(true); }
  void Unlock() { locked_.store(false, std::memory_order_release); }  // Pairs with both reads.
  bool IsLocked() const { return locked_.load(); }

  // For a thread that comes for the bucket's blocks, and not to arm a timer. Unless the bucket is
  // locked, it locks it and calls `visit`. The caller must keep the bucket alive.
  template <class Visit>
  void TryVisit(Visit visit) {
    visitors_.fetch_add(kVisitor);
    if (TryLock()) {
      visit();
      Unlock();
    }
    visitors_.fetch_sub(kVisitor);
  }
  bool HasVisitor() const { return visitors_.load() != 0; }

  // A thread that uses the bucket for one call counts as a visitor too. It cannot take that back
  // after its unlock, so a later holder does. This only steers which bucket a thread chooses.
  void NoteBorrower() { visitors_.fetch_or(kBorrowed); }
  void ForgetBorrower() { visitors_.fetch_and(~kBorrowed); }

  void CountContention() { times_contended_.fetch_add(1); }
  uint64_t times_contended() const { return times_contended_.load(); }

  // The rest is for the thread that has locked the bucket.

  bool HasFreeTask() const { return free_tasks_ != 0; }
  void ForgetFreeTasks() { free_tasks_ = 0; }

  // Finds free tasks for a bucket that has none. False if memory has run out. Before the pool grows
  // it calls `reclaim`, which returns true if it has put blocks in the depot.
  bool Refill(Depot& depot, absl::FunctionRef<bool()> reclaim);

  // The caller must arm the task, or set it aside, before it unlocks the bucket.
  Task TakeFreeTask() {
    const auto i = static_cast<uint32_t>(__builtin_ctzll(free_tasks_));
    free_tasks_ &= free_tasks_ - 1;
    return current_.task(i);
  }

  // The block that TakeFreeTask takes from.
  const Block& current() const { return current_; }

  uint32_t block_count() const { return size_; }

  // Gives the depot what the bucket holds beyond twice its live timers and two blocks, which a
  // steady load does not exceed. Returns the number of blocks.
  uint32_t GiveSurplus(Depot& depot);

  void GiveAll(Depot& depot);

 private:
  static constexpr uint32_t kBorrowed = 1;  // In visitors_.
  static constexpr uint32_t kVisitor = 2;
  static constexpr uint32_t kQuarter = (kTasksPerBlock + 3) / 4;

  bool MakeCurrent(const Pool& pool, Depot::Offer offer);

  void PushBack(uint32_t number) { ring_[(front_ + size_++) % kMaxBlocksPerBucket] = number; }
  uint32_t PopBack() { return ring_[(front_ + --size_) % kMaxBlocksPerBucket]; }
  uint32_t PopFront() {
    --size_;
    return ring_[front_++ % kMaxBlocksPerBucket];
  }

  Atomic<bool> locked_{false};
  bool grow_next_ = false;
  Depot::Lifetime lifetime_ = Depot::Lifetime::kShort;  // Outlasts a trim, which empties the ring.
  uint64_t free_tasks_ = 0;                             // Of current_.
  Block current_;                                       // The back of the ring.
  uint32_t front_ = 0;
  uint32_t size_ = 0;
  uint32_t offered_since_turn_ = 0;  // The ring turns at most once for half a block of tasks.
  // What short-lived timers free in a block within a lap: a quarter, or all that a tight one had.
  uint32_t freed_if_short_ = kQuarter;
  Atomic<uint32_t> visitors_{0};
  Atomic<uint64_t> times_contended_{0};
  std::array<uint32_t, kMaxBlocksPerBucket> ring_ = {};
  static_assert(absl::has_single_bit(kMaxBlocksPerBucket), "front_ wraps round");
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_BUCKET_H_
