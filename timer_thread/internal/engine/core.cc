#include "timer_thread/internal/engine/core.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "absl/base/attributes.h"
#include "absl/base/optimization.h"
#include "absl/strings/str_cat.h"

namespace timer_thread::internal {
namespace {

constexpr size_t kMaxBuckets = 1024;

// A generous estimate of the time to drain one block. Smaller backlogs get no lead of their own.
constexpr Nanos kLeadPerBlock = 5 * kMicrosecond;
constexpr uint32_t kBacklogStep = 1024;

// docs/performance.md has the measurements behind this choice.
uint32_t BucketCount(size_t requested) {
  if (requested != 0) return static_cast<uint32_t>(requested);
  return std::clamp(4 * std::thread::hardware_concurrency(), 64U, uint32_t{kMaxBuckets});
}

}  // namespace

absl::Status Validate(const SchedulerOptions& options) {
  if (options.num_buckets > kMaxBuckets) {
    return absl::InvalidArgumentError(
        absl::StrCat("num_buckets is ", options.num_buckets, "; the limit is ", kMaxBuckets));
  }
  if (options.queue < QueueKind::kHeap || options.queue > QueueKind::kHierarchicalWheel) {
    return absl::InvalidArgumentError("queue must be one of the five values of QueueKind");
  }
  if (options.wheel_tick.nanos() <= 0 || options.wheel_tick.nanos() == kNever) {
    return absl::InvalidArgumentError("wheel_tick must be positive and finite");
  }
  if (options.slow_callback_threshold.nanos() < 0) {
    return absl::InvalidArgumentError("slow_callback_threshold must be zero or more");
  }
  return absl::OkStatus();
}

void CoreUnref::operator()(Core* core) const {
  // A forked child leaks the core: another thread may have been in the middle of changing it.
  if (!core->forked() && core->references_.fetch_sub(1) == 1) delete core;
}

CoreRef Core::Create(const SchedulerOptions& options, std::unique_ptr<Alarm> alarm,
                     TimeSource source, uint64_t first_generation) {
  // Leaves every task at least half of its generations.
  if (first_generation == 0) first_generation = 1 + RandomSeed() % (kLastGeneration / 2);
  return CoreRef(new Core(options, std::move(alarm), source, first_generation));
}

Core::Core(const SchedulerOptions& options, std::unique_ptr<Alarm> alarm, TimeSource source,
           uint64_t first_generation)
    : source_(source),
      max_pending_(options.max_pending),
      alarm_(std::move(alarm)),
      shortcuts_in_(max_pending_ == 0 ? ForkDetector::forks() : kNoShortcuts),
      buckets_(BucketCount(options.num_buckets)),
      pool_(first_generation),
      depot_(pool_),
      on_slow_callback_(options.on_slow_callback),
      slow_callback_threshold_(on_slow_callback_ ? options.slow_callback_threshold.nanos()
                                                 : kNever) {}

inline Task* Core::Find(TimerId id) const {
  const uint32_t index = IndexOf(id.value());
  return id && !forked() && pool_.Has(index) ? &pool_.task(index) : nullptr;
}

inline bool Core::TakePendingQuota() {
  if (max_pending_ == 0) return true;
  for (size_t pending = pending_.load(); pending < max_pending_;) {
    if (pending_.compare_exchange_strong(pending, pending + 1)) return true;
  }
  return false;
}

inline void Core::ReturnPendingQuota() {
  if (max_pending_ != 0) pending_.fetch_sub(1);
}

ABSL_ATTRIBUTE_ALWAYS_INLINE inline bool Core::Announce(uint32_t index, Nanos deadline) {
  const uint32_t backlog = pool_.Mark(index / kTasksPerBlock, alarm_->MarkFor(deadline));
  if (ABSL_PREDICT_FALSE(backlog != 0 && backlog % kBacklogStep == 0)) {
    // The driver made its plan for a smaller backlog.
    deadline = std::min(deadline, Subtract(pool_.EarliestMark(), BacklogLead()));
  }
  return alarm_->LowerTo(deadline);
}

Nanos Core::BacklogLead() const {
  const uint32_t backlog = pool_.backlog();
  return backlog < kBacklogStep / 2 ? 0 : backlog * kLeadPerBlock;
}

// From the moment that a task is armed or moved, its callback may run and destroy the scheduler.
// Holding a bucket keeps the core alive, because Stop waits for every holder. The wake-up is a
// system call, so it comes after the unlock, with a reference. Returns `id`, for a tail call.
TimerId Core::AnnounceAndUnlock(Bucket& bucket, TimerId id, Nanos deadline) {
  const CoreRef to_notify = Announce(IndexOf(id.value()), deadline) ? Ref() : nullptr;
  bucket.Unlock();
  if (to_notify != nullptr) alarm_->Notify();
  return id;
}

// After kNone, the bucket has a free task, and the timer counts as pending.
inline Refusal Core::Admit(Bucket& bucket) {
  if (stopped_.load()) return Refusal::kStopped;
  if (!TakePendingQuota()) return Refusal::kMaxPending;
  if (bucket.HasFreeTask() || bucket.Refill(depot_, buckets_)) return Refusal::kNone;
  ReturnPendingQuota();
  return Refusal::kNoMemory;
}

template <class... Callable>
ABSL_ATTRIBUTE_ALWAYS_INLINE inline TimerId Core::Accept(Nanos deadline, Cadence cadence,
                                                         Callable&... callable) {
  if (forked()) return Refuse(Refusal::kForked);
  if (deadline == kNan) return Refuse(Refusal::kNanTime);
  Bucket& bucket = buckets_.LockOne();
  const Refusal refusal = Admit(bucket);
  if (refusal == Refusal::kNone) return ArmAndUnlock(bucket, deadline, cadence, callable...);
  Refuse(refusal);  // Counted while the bucket keeps the core alive.
  bucket.Unlock();
  return TimerId(refusal);
}

TimerId Core::Schedule(Nanos deadline, Cadence cadence, Callback&& callback) {
  if (!callback) return Refuse(Refusal::kEmptyCallback);
  return Accept(deadline, cadence, callback);
}

TimerId Core::AcceptPlain(Nanos deadline, PlainCallable::Invoker invoke, uintptr_t low,
                          uintptr_t high, Bucket* held) {
  if (held != nullptr) held->Unlock();
  return Accept(deadline, {}, invoke, low, high);
}

bool Core::Reschedule(TimerId id, Nanos deadline) {
  Task* task = Find(id);
  if (task == nullptr || deadline == kNan) return false;
  Bucket& keep_alive = buckets_.LockOne();
  if (task->Move(id, deadline))
    return static_cast<bool>(AnnounceAndUnlock(keep_alive, id, deadline));
  keep_alive.Unlock();
  return false;
}

TimerId Core::Refuse(Refusal why) {
  recorder_.CountRefusal();
  return TimerId(why);
}

ABSL_ATTRIBUTE_ALWAYS_INLINE inline void Core::Retire(Task& task, bool dropped) {
  ReturnPendingQuota();
  if (dropped) recorder_.CountDrop();
  task.DestroyCallable();
  task.Release();
}

CancelResult Core::CancelAnyTimer(TimerId id) {
  Task* task = Find(id);
  if (task == nullptr) return CancelResult::kNotFound;
  const CancelResult result = task->End(id, Task::Ender::kCancel);
  if (result == CancelResult::kCancelled) Retire(*task, /*dropped=*/false);
  return result;
}

CancelResult Core::CancelAndWait(TimerId id) {
  const CancelResult result = Cancel(id);
  if (result == CancelResult::kCancelled || Frame::InsideCallbackOf(this, id)) return result;
  if (Task* task = Find(id)) AwaitRelease(*task, id);
  return result;
}

// A run can be long, so its watchers sleep until the runner wakes them. The end of a destructor is
// polled for instead, which spares Cancel a second atomic read-modify-write.
void Core::AwaitRelease(Task& task, TimerId id) {
  for (uint32_t attempt = 0;;) {
    const uint32_t releases = watched_releases_.load();
    switch (task.Watch(id)) {
      case Task::Progress::kRunning:
        FutexWait(watched_releases_, releases, kNever);
        break;
      case Task::Progress::kEnding:
        Backoff(attempt++);
        break;
      case Task::Progress::kOver:
      case Task::Progress::kEndingHere:
        return;
    }
  }
}

void Core::WakeWatchers() {
  watched_releases_.fetch_add(1);
  FutexWakeAll(&watched_releases_);
}

bool Core::Run(uint64_t ticket, Nanos& now) noexcept {
  Task& task = pool_.task(IndexOf(ticket));
  Recorder::Record record = {{}, now};
  if (!task.Start(ticket, record.run)) return false;
  const Task::Run& run = record.run;
  const bool periodic = run.cadence.periodic();
  if (!periodic) ReturnPendingQuota();

  const Frame frame(this, Frame::Kind::kCallback, run.id);
  recorder_.BeginRun(record);
  task.Invoke();
  if (forked()) return true;  // The callback has forked, and this is the child.

  Task::Outcome outcome;
  if (periodic) {
    EndRun(record, now);
    const Nanos next_tick = run.cadence.NextTick(run.due, now);
    outcome = task.Finish(next_tick);
    if (outcome.ending) {
      Retire(task, /*dropped=*/!outcome.cancelled);
    } else {
      Rearm(IndexOf(ticket), outcome.deadline, outcome.deadline == next_tick && next_tick <= now);
    }
  } else {
    outcome = task.Finish(kNever);
    task.DestroyCallable();  // Counts as part of the run: it delays other timers just the same.
    EndRun(record, now);
    task.Release();
  }
  if (outcome.watched) WakeWatchers();
  return true;
}

void Core::EndRun(Recorder::Record& record, Nanos& now) {
  now = Now();
  recorder_.EndRun(record, now);
  const Nanos ran_for = now - record.started;
  if (ran_for <= slow_callback_threshold_) return;
  on_slow_callback_(record.run.id, std::chrono::nanoseconds(ran_for));
  now = Now();
}

void Core::Rearm(uint32_t index, Nanos deadline, bool catching_up) {
  if (catching_up) catch_up_ticks_.fetch_add(1);
  if (Announce(index, deadline)) alarm_->Notify();
}

void Core::Discard(uint64_t ticket) {
  Task& task = pool_.task(IndexOf(ticket));
  const Nanos now = Now();
  const std::optional<Task::Outcome> outcome = task.Discard(ticket, now);
  if (!outcome) return;
  if (outcome->ending) return Retire(task, /*dropped=*/true);
  Rearm(IndexOf(ticket), outcome->deadline, outcome->deadline <= now);
}

bool Core::Stop() {
  // Under a Stop further up this stack, there is nothing left to do.
  if (forked() || Frame::Inside(this, Frame::Kind::kStop)) return false;
  const CoreRef keep_alive = Ref();  // A dropped callable may own the scheduler.
  const bool called_back = Frame::Inside(this);

  shortcuts_in_.store(kNoShortcuts);
  stopped_.store(true);
  buckets_.AwaitHolders();  // From here on, no task is armed.
  alarm_->Set(Alarm::kAwake);
  alarm_->Notify();
  const bool destroying_a_callable = DropPending();
  if (called_back || destroying_a_callable) return false;

  pool_.ForEachTask([this](Task& task) {
    if (const TimerId id = task.Occupant()) AwaitRelease(task, id);
  });
  for (uint32_t attempt = 0; in_pass_.load(); ++attempt) Backoff(attempt);
  return true;
}

// Returns true if this thread, further up its stack, is destroying one of the callables.
bool Core::DropPending() {
  const Frame frame(this, Frame::Kind::kStop);
  bool ending_here = false;
  pool_.ForEachTask([&](Task& task) {
    const TimerId id = task.Occupant();
    if (!id) return;
    if (task.End(id, Task::Ender::kStop) == CancelResult::kCancelled) {
      Retire(task, /*dropped=*/true);
    } else if (task.Watch(id) == Task::Progress::kEndingHere) {
      ending_here = true;
    }
  });
  return ending_here;
}

Stats Core::GetStats() {
  if (forked()) return {};
  Stats stats = recorder_.Read(pool_);
  stats.contended_locks = buckets_.contended_locks();
  stats.memory_bytes += sizeof(Core) + buckets_.memory_bytes();
  if (stats.running) stats.running->elapsed = ToTimePoint(Now()) - stats.running->since;
  return stats;
}

}  // namespace timer_thread::internal
