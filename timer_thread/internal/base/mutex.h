// Not public. A four-byte mutex whose uncontended path is inline: cheaper than std::mutex, and free
// of the process-wide deadlock detector that some builds of absl::Mutex turn on.

#ifndef TIMER_THREAD_INTERNAL_BASE_MUTEX_H_
#define TIMER_THREAD_INTERNAL_BASE_MUTEX_H_

#include <cstdint>

#include "absl/base/thread_annotations.h"
#include "timer_thread/internal/base/platform.h"

namespace timer_thread::internal {

// It may be destroyed as soon as another thread can take it, even while Unlock is still returning.
class ABSL_LOCKABLE Mutex {
 public:
  bool TryLock() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true) {
    uint32_t expected = kUnlocked;
    return word_.compare_exchange_strong(expected, kLocked);
  }

  void Lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    if (TryLock()) return;
    while (word_.exchange(kContended) != kUnlocked) {
      FutexWait(word_, kContended, MonotonicNow() + kPatience);
    }
  }

  void Unlock() ABSL_UNLOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    if (word_.exchange(kUnlocked) == kContended) FutexWakeOne(&word_);
  }

  // For a path that must make no call. After false, the mutex is still held.
  //
  // A load and a store, not an exchange, which would add a fifth to the cost of a request. The
  // price: it overlooks a waiter that arrives between the two. Nearly always that waiter's
  // FutexWait then sees the store and returns at once; for the rest, no wait lasts more than
  // kPatience. So it is not for a mutex that the driver takes.
  bool UnlockIfUncontended() {
    if (word_.load() == kContended) return false;
    word_.store(kUnlocked, std::memory_order_release);  // Pairs with TryLock and Lock.
    return true;
  }

 private:
  enum : uint32_t { kUnlocked, kLocked, kContended };
  static constexpr Nanos kPatience = kMillisecond;

  Atomic<uint32_t> word_{kUnlocked};
};

class ABSL_SCOPED_LOCKABLE MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : mutex_(mutex) {
    mutex_.Lock();
  }
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;
  ~MutexLock() ABSL_UNLOCK_FUNCTION() { mutex_.Unlock(); }

 private:
  Mutex& mutex_;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_MUTEX_H_
