#include "timer_thread/internal/engine/admission.h"

#include <algorithm>

namespace timer_thread::internal {
namespace {

// The driver learns within this time that the pool has become large enough to need trimming.
constexpr Nanos kNewsOfGrowthDelay = kSecond;

void Rank(Core& core, uint32_t index) {
  if (core.timeline != nullptr) core.pool.rank(index).store(core.timeline->NextRank());
}

// After kNone, the bucket has a free task, and the timer counts as pending.
Refusal MakeRoom(Core& core, Bucket& bucket) {
  if (core.closed()) return Refusal::kStopped;
  if (!core.quota.Take()) return Refusal::kMaxPending;
  if (bucket.HasFreeTask() || core.buckets.Refill(bucket)) return Refusal::kNone;
  core.quota.Return();
  return Refusal::kNoMemory;
}

template <class Callable>
TimerId Accept(Core& core, Nanos deadline, Cadence cadence, Callable callable) {
  if (core.forked()) return Refuse(core, Refusal::kForked);
  if (deadline == kNan) return Refuse(core, Refusal::kNanTime);
  Bucket& bucket = core.buckets.LockOne();
  if (const Refusal refusal = MakeRoom(core, bucket); refusal != Refusal::kNone) {
    Refuse(core, refusal);  // Counted while the bucket keeps the core alive.
    bucket.Unlock();
    return TimerId(refusal);
  }
  Task task = bucket.TakeFreeTask();
  Rank(core, task.index());
  const TimerId id = task.Arm(deadline, cadence, callable);
  if (core.pool.TakeNewsOfGrowth()) {
    deadline = std::min(deadline, Add(core.Now(), kNewsOfGrowthDelay));  // A mark may be early.
  }
  return admission::AnnounceAndUnlock(core, bucket, id, deadline);
}

using MoveResult = Task::MoveResult;

MoveResult Move(Core& core, TimerId id, Nanos deadline) {
  const uint32_t index = IndexOf(BitsOf(id));
  const MoveResult result =
      core.pool.task(index).Move(id, deadline, core.queue_tick, [&] { return core.Now(); });
  if (result == MoveResult::kMoved) Rank(core, index);
  return result;
}

Block BlockOf(const Core& core, TimerId id) {
  return core.pool.block(IndexOf(BitsOf(id)) / kTasksPerBlock);
}

// Unlocks `held`, which may be null.
ABSL_ATTRIBUTE_NOINLINE bool RescheduleAnyTimer(Core& core, Bucket* held, TimerId id,
                                                Nanos deadline) {
  if (held != nullptr) {
    const MoveResult result = Move(core, id, deadline);
    if (result == MoveResult::kMoved) {
      admission::AnnounceAndUnlock(core, *held, id, deadline);
      return true;
    }
    held->Unlock();
    if (result == MoveResult::kTooLate) return false;
  }
  // A reference does as well, and keeps no bucket from others while this waits for another move.
  // But all threads share its count.
  const CoreRef keep_alive = core.Ref();
  MoveResult result = Move(core, id, deadline);
  for (uint32_t attempt = 0; result == MoveResult::kBehindAnother; ++attempt) {
    Backoff(attempt);
    result = Move(core, id, deadline);
  }
  if (result == MoveResult::kTooLate) return false;
  if (core.wakeup.Announce(BlockOf(core, id), deadline)) core.wakeup.Ring();
  return true;
}

}  // namespace

Nanos DeadlineFor(const Core& core, Nanos delay) {
  if (delay == kNan) return kNan;
  if (core.timeline != nullptr) return Add(core.timeline->Now(), delay);
  return QuickDeadline(ThisThread().clock, delay);
}

TimerId Refuse(Core& core, Refusal why) {
  core.recorder.CountRefusal();
  return TimerId(why);
}

TimerId Schedule(Core& core, Nanos deadline, Cadence cadence, CallableRef callable) {
  return Accept(core, deadline, cadence, callable);
}

// The usual case is kept short, so that the cache misses of successive calls overlap.
bool Reschedule(Core& core, TimerId id, Nanos deadline) {
  if (!core.MayHold(id) || deadline == kNan) return false;
  const uint32_t index = IndexOf(BitsOf(id));
  const Block block = BlockOf(core, id);
  ThreadState& thread = ThisThread();
  HashOf(thread);
  Bucket* const keep_alive = core.buckets.TryLockOwn(thread);
  if (keep_alive == nullptr || !block.task(index % kTasksPerBlock).MoveIfUsual(id, deadline)) {
    return RescheduleAnyTimer(core, keep_alive, id, deadline);
  }
  Rank(core, index);
  admission::CoverAndUnlock(core, *keep_alive, block, id, deadline);
  return true;
}

namespace admission {

TimerId StartOver(Core& core, Bucket* held, Nanos deadline, const CallableType* type,
                  void* callable) {
  if (held != nullptr) held->Unlock();
  return Accept(core, deadline, {}, CallableRef{type, callable});
}

TimerId StartOver(Core& core, Bucket* held, Nanos deadline, const CallableType* type, uintptr_t low,
                  uintptr_t high) {
  if (held != nullptr) held->Unlock();
  return Accept(core, deadline, {}, CallableWords{type, low, high});
}

// A ring may be a system call, so it comes after the unlock, with a reference.
TimerId AnnounceAndUnlock(Core& core, Bucket& bucket, TimerId id, Nanos deadline) {
  const CoreRef to_ring = core.wakeup.Announce(BlockOf(core, id), deadline) ? core.Ref() : nullptr;
  bucket.Unlock();
  if (to_ring != nullptr) to_ring->wakeup.Ring();
  return id;
}

}  // namespace admission
}  // namespace timer_thread::internal
