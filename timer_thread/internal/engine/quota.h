// Not public. Keeps the number of pending timers within max_pending, exactly, with no lock and with
// no word that all threads write. Each pending timer holds one place.
//
// The places that are free lie in shards, one for each bucket. A thread takes from one shard and
// returns to it. When that runs dry, the thread moves to one that has places; the places themselves
// are never carried across, so a thread that stops holds only that of its own timer.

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
  // A limit of 0 is none.
  Quota(size_t limit, uint32_t shards);

  bool limited() const { return count_ != 0; }

  // False only if, at some instant during the call, no place was free.
  bool Take() { return !limited() || TakeFromSomeShard(); }

  void Return() {
    if (limited()) shards_[ShardOf(HashedThread())].word.fetch_add(kOneReturn + 1);
  }

  size_t memory_bytes() const { return count_ * sizeof(Shard); }

 private:
  // A shard's word holds its free places, below a count of the returns to it.
  static constexpr uint64_t kOneReturn = uint64_t{1} << 28;
  static uint64_t PlacesIn(uint64_t word) { return word % kOneReturn; }

  struct alignas(128) Shard {
    Atomic<uint64_t> word{0};
  };

  uint32_t ShardOf(const ThreadState& thread) const {
    return PlaceOf(thread.bucket_hash + thread.quota_offset, count_);
  }

  bool TakeFromSomeShard();

  const uint32_t count_;
  const std::unique_ptr<Shard[]> shards_;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_QUOTA_H_
