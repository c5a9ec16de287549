#include "timer_thread/internal/store/buckets.h"

namespace timer_thread::internal {

Bucket::Locked Buckets::LockAnother() const {
  Own().CountContention();
  uint32_t& hash = HashedThread().bucket_hash;
  for (uint32_t attempt = 0;; Backoff(attempt++)) {
    for (uint32_t step = 1; step <= count_; ++step) {
      const uint32_t number = (IndexFor(hash, count_) + step) % count_;
      Bucket::Locked locked = buckets_[number].IsLocked() ? nullptr : buckets_[number].TryLock();
      if (locked == nullptr) continue;
      hash = HashFor(number, count_);
      return locked;
    }
  }
}

void Buckets::AwaitHolders() const {
  for (uint32_t number = 0; number < count_; ++number) {
    for (uint32_t attempt = 0; buckets_[number].IsLocked(); ++attempt) Backoff(attempt);
  }
}

uint64_t Buckets::contended_locks() const {
  uint64_t total = 0;
  for (uint32_t number = 0; number < count_; ++number) total += buckets_[number].times_contended();
  return total;
}

size_t Buckets::memory_bytes() const {
  size_t total = count_ * sizeof(Bucket);
  for (uint32_t number = 0; number < count_; ++number) total += buckets_[number].heap_bytes();
  return total;
}

}  // namespace timer_thread::internal
