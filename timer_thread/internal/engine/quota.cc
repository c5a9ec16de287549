#include "timer_thread/internal/engine/quota.h"

#include <optional>

#include "timer_thread/internal/store/task_state.h"

namespace timer_thread::internal {

// No pool holds more timers than it has indexes, so a higher limit is none.
Quota::Quota(size_t limit, uint32_t shards)
    : count_(limit == 0 || limit > kIndexMask + 1 ? 0 : shards),
      shards_(limited() ? std::make_unique<Shard[]>(count_) : nullptr) {
  static_assert(kIndexMask + 1 < kOneReturn);
  for (uint32_t i = 0; i < count_; ++i) shards_[i].word.store((limit + i) / count_);
}

// If two laps find every shard empty, and no permit was returned between them, then all shards were
// empty at one instant. The counts of returns only rise, so their sum shows whether there was one.
bool Quota::TakeFromSomeShard() {
  ThreadState& thread = HashedThread();
  const uint32_t own = ShardOf(thread);
  for (std::optional<uint64_t> previous_sum;;) {
    uint64_t sum = 0;
    for (uint32_t step = 0, shard = own; step < count_; ++step) {
      Atomic<uint64_t>& word = shards_[shard].word;
      uint64_t seen = word.load();
      while (PermitsIn(seen) != 0) {
        if (!word.compare_exchange_strong(seen, seen - 1)) continue;
        if (shard != own) thread.quota_offset = HashFor(shard, count_) - thread.bucket_hash;
        return true;
      }
      sum += seen;
      if (++shard == count_) shard = 0;
    }
    if (sum == previous_sum) return false;
    previous_sum = sum;
  }
}

}  // namespace timer_thread::internal
