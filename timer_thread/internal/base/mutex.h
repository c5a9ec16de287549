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
    while (word_.exchange(kContended) != kUnlocked) FutexWait(word_, kContended, kNever);
  }

  void Unlock() ABSL_UNLOCK_FUNCTION() ABSL_NO_THREAD_SAFETY_ANALYSIS {
    if (word_.exchange(kUnlocked) == kContended) FutexWakeOne(&word_);
  }

 private:
  enum : uint32_t { kUnlocked, kLocked, kContended };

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
