#include "timer_thread/internal/engine/admission.h"

#include "absl/base/optimization.h"

namespace timer_thread::internal {
namespace {

// Wakeup::Wake may be a system call, so it must not be made under a bucket's mutex. An object of
// this class is declared before the lock, makes the call after the unlock, and keeps the core
// alive.
class DeferredWake {
 public:
  DeferredWake() = default;
  DeferredWake(const DeferredWake&) = delete;
  DeferredWake& operator=(const DeferredWake&) = delete;
  ~DeferredWake() {
    if (ABSL_PREDICT_FALSE(core_ != nullptr)) core_->wakeup.Wake();
  }

  void Request(Core& core) { core_ = Ref(core); }

 private:
  CoreRef core_;
};

Refusal CheckRequest(const Core& core, When when, const CallableRef& callable) {
  if (callable.kind == CallableRef::kEmpty) return Refusal::kEmptyCallback;
  if (callable.kind == CallableRef::kNoMemory) return Refusal::kNoMemory;
  if (core.forked()) return Refusal::kForked;
  return when.deadline == kNan ? Refusal::kNanTime : Refusal::kNone;
}

// After kNone the bucket has a free task, and the caller has a permit of the quota.
Refusal Reserve(Core& core, Bucket& bucket, DeferredWake& wake) {
  if (ABSL_PREDICT_FALSE(core.stopped())) return Refusal::kStopped;
  if (ABSL_PREDICT_FALSE(!core.quota.Take())) return Refusal::kMaxPending;
  if (ABSL_PREDICT_TRUE(bucket.HasFreeTask())) return Refusal::kNone;
  if (!bucket.Refill(core.central_free_list)) {
    core.quota.Return();
    return Refusal::kNoMemory;
  }
  const bool needs_trim = !core.trim_is_planned.load() && core.pool.IsLarge();
  if (needs_trim && core.wakeup.RequestPass()) wake.Request(core);
  return Refusal::kNone;
}

void AssignSequenceNumber(Core& core, Task task) {
  if (core.virtual_time == nullptr) return;
  core.pool.sequence_number(task.index()).store(core.virtual_time->NextSequenceNumber());
}

Task::MoveResult TryToMove(Core& core, Task task, TimerId id, When when) {
  DeferredWake wake;
  // Either a bucket or a reference keeps the core alive. The bucket is tried first, because all
  // threads would contend for the reference count.
  const Bucket::Locked bucket = core.buckets.Own().TryLock();
  const CoreRef reference = bucket ? nullptr : Ref(core);
  const Task::MoveResult result = task.Move(id, when, core.queue_tick, [&] { return core.Now(); });
  if (result != Task::MoveResult::kMoved) return result;
  AssignSequenceNumber(core, task);
  if (core.wakeup.Announce(core.pool.BlockOf(task), when.deadline)) wake.Request(core);
  return result;
}

}  // namespace

TimerId Refuse(Core& core, Refusal why) {
  core.recorder.CountRefusal();
  return TimerId(why);
}

TimerId Schedule(Core& core, When when, Cadence cadence, const CallableRef& callable) {
  Refusal why = CheckRequest(core, when, callable);
  if (ABSL_PREDICT_FALSE(why != Refusal::kNone)) return Refuse(core, why);

  DeferredWake wake;
  const Bucket::Locked bucket = core.buckets.Lock();
  why = Reserve(core, *bucket, wake);
  if (ABSL_PREDICT_FALSE(why != Refusal::kNone)) return Refuse(core, why);

  Task task = bucket->TakeFreeTask();
  AssignSequenceNumber(core, task);
  const TimerId id = task.Arm(when, cadence, callable);
  if (core.wakeup.Announce(bucket->current_block(), when.deadline)) wake.Request(core);
  bucket->PrefetchNextTask();
  return id;
}

bool Reschedule(Core& core, TimerId id, When when) {
  const std::optional<Task> task = core.Find(id);
  if (!task || when.deadline == kNan) return false;
  task->Prefetch();  // So that the misses of the state word and the body overlap.
  for (uint32_t attempt = 0;; Backoff(attempt++)) {
    const Task::MoveResult result = TryToMove(core, *task, id, when);
    if (result != Task::MoveResult::kBehindAnother) return result == Task::MoveResult::kMoved;
  }
}

}  // namespace timer_thread::internal
