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
  for (const Bucket& bucket : all()) {
    for (uint32_t attempt = 0; bucket.IsLocked(); ++attempt) Backoff(attempt);
  }
}

}  // namespace timer_thread::internal
