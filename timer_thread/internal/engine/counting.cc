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
  pool.ForEachPresentTask([&](Task task) {
    if (has_place && task.MakeCounted()) has_place = quota.Take();
  });
  return has_place;
}

}  // namespace

Counting::Counting(size_t limit)
    : most_uncounted_blocks_(
          static_cast<uint32_t>(std::min(limit / kTasksPerBlock, kMostUncountedBlocks))) {}

bool Counting::FollowPool(const Pool& pool, Quota& quota) {
  for (;;) {
    uint64_t seen = stage_.load();
    const bool small = pool.present_blocks() <= most_uncounted_blocks_;
    const uint64_t stage = seen % kStages;
    if (stage == (small ? kOff : kOn)) return true;
    if (stage == kStarting && !CountAll(pool, quota)) return false;
    const bool back_on = stage == kStopping && !small;
    stage_.compare_exchange_strong(seen, seen + (back_on ? kStages - 1 : 1));
  }
}

}  // namespace timer_thread::internal
