#include "timer_thread/internal/engine/trimmer.h"

namespace timer_thread::internal {
namespace {

// The work of one step.
constexpr uint32_t kBlocksToMove = 256;
constexpr size_t kEntriesToSweep = 1024;

}  // namespace

Nanos Trimmer::NextStepAt(Nanos now) {
  if (next_at_ == kNever && core_.pool.IsLarge()) next_at_ = Add(now, kInterval);
  return next_at_;
}

bool Trimmer::Step(Nanos now, queue::Queue* queue) {
  next_at_ = kLongAgo;
  switch (stage_) {
    case Stage::kBuckets:
      if (StripBuckets()) stage_ = Stage::kSlabs;
      return false;
    case Stage::kSlabs:
      if (TrimSlabs()) stage_ = Stage::kQueue;
      return false;
    case Stage::kQueue:
      if (queue != nullptr && !TidyQueue(*queue)) return false;
  }
  stage_ = Stage::kBuckets;
  timers_ = 0;
  next_at_ = core_.pool.IsLarge() ? Add(now, kInterval) : kNever;
  return true;
}

bool Trimmer::StripBuckets() {
  for (uint32_t work = 0; next_ < core_.buckets.count(); ++next_) {
    if (work >= kBlocksToMove) return false;
    work += 1 + core_.buckets.Strip(next_);
  }
  next_ = 0;
  return true;
}

bool Trimmer::TrimSlabs() {
  for (uint32_t work = 0; next_ < core_.pool.slab_count(); ++next_) {
    if (work >= kBlocksToMove) return false;
    const Depot::Trimmed trimmed = core_.depot.Trim(next_);
    work += 1 + trimmed.blocks_seen;
    timers_ += trimmed.tasks_taken;
  }
  next_ = 0;
  return true;
}

// A queue with more entries than there are timers has stale ones.
bool Trimmer::TidyQueue(queue::Queue& queue) {
  if (queue.size() > timers_ && !queue.Sweep(kEntriesToSweep)) return false;
  queue.Shrink();
  return true;
}

}  // namespace timer_thread::internal
