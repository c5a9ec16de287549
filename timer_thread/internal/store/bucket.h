// Not public. Where producers arm timers: a mutex, and any number of slabs of unsorted tasks.
//
// The design expects that a timer is cancelled soon after it is armed. So a bucket goes round its
// own slabs and reuses the tasks that have been freed, and such timers never reach the driver. As
// in a slab allocator, each slab is either partial (known to have free tasks) or full (not known
// to). The bucket keeps one slab locked, and fills its blocks in turn. Then it takes its next
// partial slab, and goes to the central free list only if it has none.

#ifndef TIMER_THREAD_INTERNAL_STORE_BUCKET_H_
#define TIMER_THREAD_INTERNAL_STORE_BUCKET_H_

#include <atomic>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/store/central_free_list.h"
#include "timer_thread/stats.h"

namespace timer_thread::internal {

class alignas(128) Bucket {  // Processors fetch cache lines in pairs.
 public:
  struct Unlocker {
    void operator()(Bucket* bucket) const { bucket->Unlock(); }
  };
  using Locked = std::unique_ptr<Bucket, Unlocker>;

  // Null if the bucket is locked. No thread sleeps on the mutex: it goes to another bucket instead.
  Locked TryLock() { return Locked((mutex_.fetch_or(kLocked) & kLocked) == 0 ? this : nullptr); }
  bool IsLocked() const { return (mutex_.load() & kLocked) != 0; }

  void CountContention() { times_contended_.fetch_add(1); }

  // Both count every timer so far. Stats::scheduled includes a timer before it can fire, and
  // timers_armed only from the unlock, when other threads can see it in its task.
  uint64_t timers_armed() const { return mutex_.load() / kOneTimer; }
  void AddTo(Stats& stats) const {
    stats.scheduled += taken_.load();
    stats.contended_locks += times_contended_.load();
    stats.memory_bytes += sizeof(Bucket) + heap_bytes_.load();
  }

  // True if it has not been refilled since the last call.
  bool WasIdle() { return !refilled_.exchange(false); }

  // The rest is for the thread that has locked the bucket.

  bool HasFreeTask() const { return free_tasks_ != 0; }

  // Finds free tasks for a bucket that has none. False if memory has run out.
  bool Refill(CentralFreeList& central);

  // The task is in current_block(). The caller must arm it before it unlocks the bucket.
  Task TakeFreeTask() {
    assert(HasFreeTask());
    const Task task = current_.task(LowestBit(free_tasks_));
    free_tasks_ &= free_tasks_ - 1;
    taken_.store(taken_.load() + 1, std::memory_order_relaxed);  // Task::Arm publishes it.
    return task;
  }
  Block current_block() const { return current_; }

  // Between two requests of a server, the next task leaves the cache. Task::Arm would wait for it.
  void PrefetchNextTask() const {
    if (HasFreeTask()) current_.task(LowestBit(free_tasks_)).Prefetch();
  }

  // Unlocks its slab and forgets all of its slabs. The central free list will find them again.
  void AbandonSlabs();

 private:
  static constexpr uint64_t kLocked = 1;
  static constexpr uint64_t kOneTimer = 2;

  // Pairs with TryLock, IsLocked and timers_armed. Do not touch the bucket afterwards: Stop may
  // return, and the scheduler may be destroyed.
  void Unlock() { mutex_.store(taken_.load() * kOneTimer, std::memory_order_release); }

  bool has_locked_slab() const { return current_.segment != nullptr; }

  bool FindFreeTasksFrom(Block first, Pool& pool);
  void UnlockSlab();
  void FindPartialSlabs(const Pool& pool);
  std::optional<Lease> LockPartialSlab(const Pool& pool);
  std::optional<Lease> AddSlab(CentralFreeList& central);

  Atomic<uint64_t> mutex_{0};  // kLocked, plus kOneTimer times what taken_ was at the last unlock.
  std::atomic<uint64_t> taken_{0};  // Calls of TakeFreeTask.
  uint64_t free_tasks_ = 0;         // A bitmask of the tasks of current_.
  Block current_;                   // In the slab that this bucket has locked, if it has one.
  Atomic<bool> refilled_{false};

  // First a stack of the partial slabs, and after them the full ones. Since the stack's top is
  // reused first, the slabs that a past peak left at its bottom stay unused, and are trimmed.
  std::vector<Lease> slabs_;
  uint32_t partial_count_ = 0;
  uint32_t next_full_ = 0;        // The index of the full slab to look at next.
  uint32_t sampled_block_ = 0;    // Which block of that slab to look at.
  bool has_lost_a_slab_ = false;  // One was found stolen since the last AddSlab.

  std::atomic<size_t> heap_bytes_{0};  // Of slabs_.
  Atomic<uint64_t> times_contended_{0};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_BUCKET_H_
