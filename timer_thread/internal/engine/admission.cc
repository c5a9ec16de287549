#include "timer_thread/internal/engine/admission.h"

#include <algorithm>

namespace timer_thread::internal {
namespace {

// The driver learns within this time that the pool has become large enough to need trimming.
constexpr Nanos kNewsOfGrowthDelay = kSecond;

void Rank(Core& core, uint32_t index) {
  if (core.timeline != nullptr) core.pool.rank(index).store(core.timeline->NextRank());
}

// After kNone the bucket has a free task, and the caller a place if there is a limit.
Refusal MakeRoom(Core& core, Bucket& bucket) {
  if (core.closed()) return Refusal::kStopped;
  const bool limited = core.quota.limited();
  if (limited && !core.quota.Take()) return Refusal::kMaxPending;
  if (bucket.HasFreeTask()) return Refusal::kNone;
  if (!core.buckets.Refill(bucket)) {
    if (limited) core.quota.Return();
    return Refusal::kNoMemory;
  }
  if (!limited || core.counting.FollowPool(core.pool, core.quota)) return Refusal::kNone;
  bucket.ForgetFreeTasks();
  return Refusal::kMaxPending;
}

template <class Callable>
TimerId Accept(Core& core, Nanos deadline, Cadence cadence, Callable callable) {
  if (core.forked()) return Refuse(core, Refusal::kForked);
  if (deadline == kNan) return Refuse(core, Refusal::kNanTime);
  Bucket& bucket = core.buckets.LockOne();
  const Refusal refusal = MakeRoom(core, bucket);
  // A mark may be early, or stand for no timer: a call that is refused may have grown the pool too.
  const Nanos news_by = core.pool.TakeNewsOfGrowth() ? Add(core.Now(), kNewsOfGrowthDelay) : kNever;
  if (refusal != Refusal::kNone) {
    Refuse(core, refusal);  // Counted while the bucket keeps the core alive.
    if (news_by == kNever) {
      bucket.Unlock();
    } else {
      admission::AnnounceAndUnlock(core, news_by, bucket, /*id=*/0);  // In the first block.
    }
    return TimerId(refusal);
  }
  Task task = bucket.TakeFreeTask();
  Rank(core, task.index());
  const TimerId id = task.Arm(deadline, cadence, callable, /*counted=*/core.quota.limited());
  admission::AnnounceAndUnlock(core, std::min(deadline, news_by), bucket, BitsOf(id));
  return id;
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
      admission::AnnounceAndUnlock(core, deadline, *held, BitsOf(id));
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
  Bucket& keep_alive = core.buckets.Own(HashedThread());
  if (!keep_alive.TryLock()) return RescheduleAnyTimer(core, nullptr, id, deadline);
  if (!block.task(index % kTasksPerBlock).MoveIfUsual(id, deadline)) {
    return RescheduleAnyTimer(core, &keep_alive, id, deadline);
  }
  Rank(core, index);
  admission::CoverAndUnlock(core, deadline, keep_alive, block, BitsOf(id));
  return true;
}

namespace admission {

uint64_t StartOver(Core& core, Nanos deadline, Bucket* held, const CallableType* type,
                   void* callable) {
  if (held != nullptr) held->Unlock();
  return BitsOf(Accept(core, deadline, {}, CallableRef{type, callable}));
}

uint64_t StartOver(Core& core, Nanos deadline, Bucket* held, const CallableType* type,
                   uintptr_t low, uintptr_t high) {
  if (held != nullptr) held->Unlock();
  return BitsOf(Accept(core, deadline, {}, CallableWords{type, low, high}));
}

// The callable moves on from the task, and what it leaves there is destroyed under no lock.
uint64_t StartOverFromTask(Core& core, Nanos deadline, Bucket& held, uint64_t unborn) {
  const CoreRef keep_alive = core.Ref();
  Task task = core.pool.task(IndexOf(unborn));
  task.SetAside();
  const uint64_t id = StartOver(core, deadline, &held, &task.type(), task.callable());
  if (task.type().destroy != nullptr) task.type().destroy(task.callable());
  task.PutBack();
  return id;
}

// A ring may be a system call, so it comes after the unlock, with a reference.
uint64_t AnnounceAndUnlock(Core& core, Nanos deadline, Bucket& bucket, uint64_t id) {
  const Block block = core.pool.block(IndexOf(id) / kTasksPerBlock);
  const CoreRef to_ring = core.wakeup.Announce(block, deadline) ? core.Ref() : nullptr;
  bucket.Unlock();
  if (to_ring != nullptr) to_ring->wakeup.Ring();
  return id;
}

}  // namespace admission
}  // namespace timer_thread::internal
