#include "timer_thread/internal/engine/trimmer.h"

#include <algorithm>

namespace timer_thread::internal {
namespace {

// The work of one step.
constexpr uint32_t kSlabsPerStep = 32;
constexpr size_t kEntriesToSweep = 1024;

// If a queue takes more than this for each entry, its entries are scattered and worth compacting.
constexpr size_t kMostBytesPerEntry = 64;

}  // namespace

Nanos Trimmer::NextWorkAt(Nanos now) {
  if (next_at_ == kNever && core_.pool.IsLarge()) PlanAfter(now);
  return next_at_;
}

void Trimmer::PlanAfter(Nanos time) {
  next_at_ = Add(time, kInterval);
  core_.trim_is_planned.store(true);
}

bool Trimmer::Work(queue::Queue* queue) {
  Nanos now = core_.Now();
  const Nanos until = Add(now, std::max<Nanos>(now - next_at_, 0) / 8);
  if (stage_ == Stage::kIdle) began_at_ = now;
  do {
    Step(queue);
    next_at_ = now = core_.Now();
  } while (stage_ != Stage::kIdle && now < until && !core_.closed());
  if (stage_ != Stage::kIdle) return false;

  next_at_ = kNever;
  core_.trim_is_planned.store(false);
  if (core_.pool.IsLarge() || core_.pool.IsScattered()) PlanAfter(began_at_);
  return true;
}

void Trimmer::CatchUp(queue::Queue* queue) {
  const Nanos now = core_.Now();
  const Nanos due = NextWorkAt(now);
  // After two trims in a row, a third would find nothing.
  for (int left = due > now ? 0 : Add(due, kInterval) > now ? 1 : 2; left > 0;) {
    if (Work(queue)) --left;
  }
}

void Trimmer::Step(queue::Queue* queue) {
  if (stage_ == Stage::kIdle) {
    ReleaseIdleBuckets();
    next_slab_ = 0;
    timers_ = 0;
    stage_ = Stage::kSlabs;
  } else if (stage_ == Stage::kSlabs) {
    if (TrimSlabs()) stage_ = Stage::kQueue;
  } else if (queue == nullptr || ShrinkQueue(*queue)) {
    stage_ = Stage::kIdle;
  }
}

// With the most buckets, this reads about as many cache lines as a step of TrimSlabs.
void Trimmer::ReleaseIdleBuckets() {
  for (Bucket& bucket : core_.buckets.all()) {
    if (!bucket.WasIdle()) continue;
    if (const Bucket::Locked locked = bucket.TryLock()) locked->AbandonSlabs();
  }
}

bool Trimmer::TrimSlabs() {
  const uint32_t end = std::min(next_slab_ + kSlabsPerStep, core_.pool.slab_count());
  for (; next_slab_ < end; next_slab_ += Pool::kSlabsPerTrim)
    timers_ += core_.pool.Trim(next_slab_);
  return next_slab_ >= core_.pool.slab_count();
}

// A queue with more entries than there are timers has stale ones.
bool Trimmer::ShrinkQueue(queue::Queue& queue) {
  const bool wasteful =
      queue.size() > timers_ || queue.memory_bytes() / kMostBytesPerEntry > queue.size();
  if (wasteful && !shrinking_ && !queue.Sweep(kEntriesToSweep)) return false;
  const size_t bytes = queue.memory_bytes();
  queue.Shrink();
  shrinking_ = queue.memory_bytes() + queue::Queue::kShrinkStepBytes <= bytes;
  return !shrinking_;
}

}  // namespace timer_thread::internal
