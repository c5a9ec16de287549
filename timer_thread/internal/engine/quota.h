// Not public. Keeps the number of pending timers within max_pending. It is a sharded counting
// semaphore: exact, with no lock, and with no word that all threads write. Each pending timer holds
// one permit.
//
// There is a shard for each bucket. A thread takes permits from one shard and returns them to it.
// When that is empty, the thread changes to a shard that is not. No thread carries permits from one
// shard to another, so a thread that stops holds only the permit of its own timer.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_QUOTA_H_
#define TIMER_THREAD_INTERNAL_ENGINE_QUOTA_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/base/thread_hash.h"

namespace timer_thread::internal {

class Quota {
 public:
  // A `limit` of 0 means no limit.
  Quota(size_t limit, uint32_t shards);

  bool limited() const { return count_ != 0; }

  // False only if, at some instant during the call, no permit was free.
  bool Take() { return !limited() || TakeFromSomeShard(); }

  void Return() {
    if (limited()) shards_[ShardOf(HashedThread())].word.fetch_add(kOneReturn + 1);
  }

  size_t memory_bytes() const { return count_ * sizeof(Shard); }

 private:
  // The low bits of a shard's word are its free permits. The others count the returns to it.
  static constexpr uint64_t kOneReturn = uint64_t{1} << 28;
  static uint64_t PermitsIn(uint64_t word) { return word % kOneReturn; }

  struct alignas(128) Shard {
    Atomic<uint64_t> word{0};
  };

  uint32_t ShardOf(const ThreadState& thread) const {
    return IndexFor(thread.bucket_hash + thread.quota_offset, count_);
  }

  bool TakeFromSomeShard();

  const uint32_t count_;
  const std::unique_ptr<Shard[]> shards_;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_QUOTA_H_
