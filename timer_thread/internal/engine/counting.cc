#include "timer_thread/internal/engine/counting.h"

#include <algorithm>

namespace timer_thread::internal {
namespace {

// Bounds the work of a call that starts the counting. It is enough for the pool to be
// trimmed, and in a larger one cache misses cost more than the quota does.
constexpr size_t kMostUncountedBlocks = 1024;
static_assert(kMostUncountedBlocks >= kLargePoolBlocks);

// The caller's place goes to a timer that has none, and it takes another. So it holds at most one.
bool CountAll(const Pool& pool, Quota& quota) {
  bool has_place = true;
  uint32_t turn = 0;
  pool.ForEachPresentTask([&](Task task) {
    if (has_place && task.MakeCounted()) has_place = quota.TakeInTurn(turn++);
  });
  return has_place;
}

}  // namespace

Counting::Counting(size_t limit) : blocks_within_limit_(limit / kTasksPerBlock) {}

bool Counting::FollowPool(const Pool& pool, Quota& quota) {
  for (bool starter = false;;) {
    uint64_t seen = stage_.load();
    const uint64_t stage = seen % kStages;
    const uint32_t blocks = pool.present_blocks();
    const bool small = blocks <= std::min((blocks_within_limit_ + 1) / 2, kMostUncountedBlocks);
    if (stage == (small ? kOff : kOn)) return true;
    if (stage == kStarting) {
      // A small pool here has been trimmed since a start that did not finish.
      if (!starter && !small && blocks <= blocks_within_limit_) return true;
      if (!CountAll(pool, quota)) return false;
    }
    const uint64_t step = stage == kStopping && !small ? kStages - 1 : 1;
    starter = stage_.compare_exchange_strong(seen, seen + step) && stage == kOff;
  }
}

}  // namespace timer_thread::internal
