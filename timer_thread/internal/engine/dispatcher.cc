#include "timer_thread/internal/engine/dispatcher.h"

#include <algorithm>
#include <cassert>
#include <utility>

#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/engine/job.h"
#include "timer_thread/internal/queue/make_queue.h"

namespace timer_thread::internal {
namespace {

// What a call of Queue::PopDue that only sorts takes from the budget. A stale entry takes 1.
constexpr int64_t kCostOfQueueStep = 512;

// A trim waits for the end of a pass, but for no longer than this.
constexpr Nanos kLongestTrimWait = 100 * kMillisecond;

// After the queue has run out of memory, a new one is made this much later.
constexpr Nanos kTimeWithoutQueue = kSecond;

std::function<void(Claim)> HandOverTo(std::function<void(Callback)> executor, Core& core) {
  if (!executor) return nullptr;
  return [executor = std::move(executor), &core](Claim claim) { executor(Job(Ref(core), claim)); };
}

std::unique_ptr<queue::Queue> MakeQueueFor(const Core& core, QueueKind kind) {
  const Pool& pool = core.pool;
  std::unique_ptr<queue::Queue> made = queue::MakeQueue(
      kind, core.queue_tick,
      [&pool](uint64_t ticket) { return !pool.task(IndexOf(ticket)).Holds(ticket); });
  if (core.virtual_time == nullptr) return made;
  return queue::MakeSequencedQueue(std::move(made), [&pool](uint64_t ticket) {
    return pool.sequence_number(IndexOf(ticket)).load();
  });
}

}  // namespace

Dispatcher::Dispatcher(CoreRef core, SchedulerOptions options, PassRules rules)
    : core_(std::move(core)),
      rules_(rules),
      hand_over_(HandOverTo(std::move(options.executor), *core_)),
      make_queue_([this, kind = options.queue] { return MakeQueueFor(*core_, kind); }),
      drainer_(*core_),
      runner_(*core_, core_->recorder.driver_log(), Task::Starter::kPass),
      trimmer_(*core_) {}

Dispatcher::Pass Dispatcher::RunPass(size_t max_runs) {
  if (core_->forked() || !core_->TryLockPass()) return {};
  const Frame frame(core_->frames, Frame::Kind::kPass);
  size_t runs = 0;
  const auto run_next = [&] {
    if (runs == max_runs) return false;
    if (Fire(PopClaim())) {
      ++runs;
      budget_ = rules_.budget;
    }
    return true;
  };
  WorkAndPlan([&] {
    // A pass that an earlier call began runs only what was due then, so a new pass must follow it.
    int passes = pass_is_unfinished_ ? 2 : 1;
    while (passes > 0 && ContinuePass(max_runs != kNoLimit, run_next)) --passes;
  });
  const Pass pass = {true, runs, pass_time_};
  core_->UnlockPass();
  return pass;
}

Claim Dispatcher::TakeNextRun() {
  Claim taken;
  const auto take = [&] {
    if (const Claim claim = PopClaim(); claim.id && TaskOf(claim).MarkDue(claim)) taken = claim;
    return !taken.id;
  };
  WorkAndPlan([&] { ContinuePass(/*limits_runs=*/false, take); });
  return taken;
}

void Dispatcher::WorkAndPlan(absl::FunctionRef<void()> work) {
  core_->wakeup.ClearPlan();
  budget_ = rules_.budget;
  // After DeleteQueue, passes have no queue for kTimeWithoutQueue, and allocate nothing.
  while (!core_->closed() && !TryAllocating(work)) DeleteQueue();
  if (!core_->closed()) core_->wakeup.Plan(NextPassAt(), pass_time_);
  ReportQueueBytes();
}

// Drain, run, tidy. True if the pass is over.
bool Dispatcher::ContinuePass(bool limits_runs, RunNext run_next) {
  if (!pass_is_unfinished_) BeginPass();
  // With no limit on runs, draining the blocks that have due timers is not charged to the budget.
  if (queue_ != nullptr && !drainer_.DrainDue(*queue_, budget_, limits_runs)) return false;
  while (!batch_.empty() || FillBatch()) {
    if (budget_ <= 0 || !RunBatch(run_next)) return false;
  }
  pass_is_unfinished_ = false;
  Tidy();
  return true;
}

void Dispatcher::BeginPass() {
  assert(batch_.empty());
  pass_time_ = core_->Now();
  if (queue_ == nullptr && pass_time_ >= make_queue_at_) queue_ = make_queue_();
  pass_is_unfinished_ = true;
  drainer_.BeginPass(pass_time_);
}

// False at the end of what is due, or if the queue has used up the budget in sorting.
bool Dispatcher::FillBatch() {
  const absl::Span<queue::Entry> storage = absl::MakeSpan(batch_storage_);
  do {
    batch_ = storage.first(queue_ != nullptr ? queue_->PopDue(pass_time_, storage)
                                             : drainer_.TakeDueFromNextBlock(storage));
    if (!batch_.empty() || queue_ == nullptr || queue_->NextWake() > pass_time_) break;
    // The queue may be sorting timers that are not due yet. That must not hold up the next pass.
    budget_ -= kCostOfQueueStep;
  } while (budget_ > 0);
  for (const queue::Entry& entry : batch_) core_->pool.task(IndexOf(entry.ticket)).Prefetch();
  return !batch_.empty();
}

// False if the call must return.
bool Dispatcher::RunBatch(RunNext run_next) {
  runner_.BeginSeries();
  while (!batch_.empty()) {
    if (TrimIfDueBy(runner_.now() - kLongestTrimWait)) runner_.BeginSeries();
    if (core_->closed() || !run_next()) return false;
  }
  return !core_->closed();
}

// The claim has a null id if the entry is stale.
Claim Dispatcher::PopClaim() {
  const uint64_t ticket = batch_.front().ticket;
  batch_.remove_prefix(1);
  --budget_;
  return core_->pool.task(IndexOf(ticket)).Redeem(ticket, pass_time_);
}

// False if the claim is null, or has lapsed.
bool Dispatcher::Fire(Claim claim) noexcept {
  if (!claim.id) return false;
  if (!hand_over_) return runner_.Run(claim);
  if (!TaskOf(claim).MarkDue(claim)) return false;
  hand_over_(claim);
  return true;
}

void Dispatcher::Dispatch(Claim claim) const noexcept {
  hand_over_ ? hand_over_(claim) : RunOutsidePass(*core_, claim);
}

void Dispatcher::Tidy() {
  if (queue_ != nullptr) {
    drainer_.DrainAhead(*queue_);
    const size_t tasks = size_t{core_->pool.committed_blocks()} * kTasksPerBlock;
    sweeper_.Step(*queue_, drainer_.TakePushCount(), tasks);
  }
  TrimIfDueBy(pass_time_);
}

bool Dispatcher::TrimIfDueBy(Nanos time) {
  const bool due = rules_.trims && trimmer_.NextWorkAt(pass_time_) <= time && !core_->closed();
  if (due) trimmer_.Work(queue_.get());
  return due;
}

Nanos Dispatcher::NextPassAt() {
  if (pass_is_unfinished_ || sweeper_.sweeping()) return kLongAgo;
  const Nanos trim_at = rules_.trims ? trimmer_.NextWorkAt(pass_time_) : kNever;
  if (queue_ == nullptr) return trim_at;
  return std::min({trim_at, queue_->NextWake(), drainer_.NextDrainAheadAt()});
}

void Dispatcher::Trim() {
  if (core_->closed() || !core_->TryLockPass()) return;
  if (!TryAllocating([this] { trimmer_.CatchUp(queue_.get()); })) DeleteQueue();
  ReportQueueBytes();
  core_->UnlockPass();
}

void Dispatcher::DeleteQueue() {
  // If there was none, it could not be made, and no task has an entry.
  if (std::exchange(queue_, nullptr) != nullptr) drainer_.TakeBackEntries();
  make_queue_at_ = Add(pass_time_, kTimeWithoutQueue);
  pass_is_unfinished_ = false;
  batch_ = {};
  sweeper_ = {};
}

void Dispatcher::ReportQueueBytes() {
  core_->recorder.SetQueueBytes(queue_ != nullptr ? queue_->memory_bytes() : 0);
}

}  // namespace timer_thread::internal
