#include "timer_thread/internal/engine/dispatcher.h"

#include <algorithm>
#include <array>
#include <utility>

#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/engine/job.h"
#include "timer_thread/internal/engine/shortage.h"
#include "timer_thread/internal/queue/make_queue.h"
#include "timer_thread/internal/queue/sequenced_queue.h"

namespace timer_thread::internal {
namespace {

// What work costs of the budget. A stale entry costs 1.
constexpr int64_t kCostOfBlock = 32;
constexpr int64_t kCostOfEmptyBlock = 6;
constexpr size_t kEntriesPerQueueStep = 512;

constexpr size_t kSweepStep = 1024;
constexpr size_t kBatch = 64;
constexpr Nanos kAnyDeadline = kNever - 1;

// A trim waits for the end of a pass, but for no longer than this.
constexpr Nanos kLongestTrimWait = 100 * kMillisecond;

std::function<void(Claim)> HandOverTo(std::function<void(Callback)> executor, Core& core) {
  if (!executor) return nullptr;
  return [executor = std::move(executor), &core](Claim claim) { executor(Job(core.Ref(), claim)); };
}

std::unique_ptr<queue::Queue> MakeQueueFor(const Core& core, QueueKind kind) {
  const Pool& pool = core.pool;
  std::unique_ptr<queue::Queue> made = queue::MakeQueue(
      kind, core.queue_tick,
      [&pool](uint64_t ticket) { return !pool.task(IndexOf(ticket)).Holds(ticket); });
  if (core.timeline == nullptr) return made;
  return std::make_unique<queue::SequencedQueue>(std::move(made), [&pool](uint64_t ticket) {
    return pool.sequence_number(IndexOf(ticket)).load();
  });
}

}  // namespace

Dispatcher::Dispatcher(CoreRef core, SchedulerOptions options, Pace pace)
    : core_(std::move(core)),
      pool_(core_->pool),
      wakeup_(core_->wakeup),
      pace_(pace),
      hand_over_(HandOverTo(std::move(options.executor), *core_)),
      make_queue_([this, kind = options.queue] { return MakeQueueFor(*core_, kind); }),
      runner_(*core_, core_->recorder.driver_lane(), Task::Starter::kDriver),
      trimmer_(*core_) {}

Dispatcher::Pass Dispatcher::RunPass(size_t max_runs) {
  if (core_->forked() || !core_->BeginPass()) return {};
  const Frame frame(core_->frames, Frames::Kind::kPass);
  wakeup_.Awaken();
  runs_ = 0;
  max_runs_ = max_runs;
  budget_ = pace_.budget;

  if (!core_->closed() && !TryAllocating([this] { RunQueued(); })) DropQueue();
  if (!core_->closed() && queue_ == nullptr) RunUnqueued();
  if (!core_->closed()) wakeup_.Plan(NextPassAt(), pass_time_);

  core_->recorder.SetQueueBytes(queue_ != nullptr ? queue_->memory_bytes() : 0);
  const Pass pass = {true, runs_, pass_time_};
  core_->EndPass();
  return pass;
}

void Dispatcher::RunQueued() {
  const bool resumed = stage_ != Stage::kOver;
  if (!resumed) Begin();
  if (queue_ == nullptr || !Serve()) return;
  DrainAhead();
  Sweep();
  TrimIfDueBy(pass_time_);
  if (!resumed) return;
  Begin();
  Serve();
}

void Dispatcher::Begin() {
  pass_time_ = core_->Now();
  if (queue_ == nullptr) {
    if (pass_time_ < make_queue_at_) return;
    queue_ = make_queue_();
  }
  stage_ = Stage::kDrainDue;
  blocks_drained_ = 0;
  latest_due_ = kNan;
  planner_.StartRoundIfDue(pass_time_, wakeup_.backlog());
}

// True if it has come to the end of what is due.
bool Dispatcher::Serve() {
  if (stage_ == Stage::kDrainDue) {
    if (!DrainUpTo(pass_time_, kAnyDeadline)) return false;
    stage_ = latest_due_ == kNan ? Stage::kRunDue : Stage::kDrainEarlier;
  }
  if (stage_ == Stage::kDrainEarlier) {
    // Producers went on during that drain. If one armed two overdue timers, the first in a block
    // that had been passed and the second in one still to come, the second would run first.
    if (!DrainUpTo(latest_due_, latest_due_)) return false;
    stage_ = Stage::kRunDue;
  }
  if (!RunDue()) return false;
  stage_ = Stage::kOver;
  return !core_->closed();
}

// Goes on from where it last stopped. True at the end of the pool.
bool Dispatcher::DrainUpTo(Nanos horizon, Nanos cutoff) {
  const auto drain = [&](Block block) {
    // While many due timers are waiting, this is no time to queue their distant neighbours.
    const bool hurried = ++blocks_drained_ > Planner::kBlocksPerStep;
    const Nanos near = std::min(cutoff, Add(pass_time_, Planner::kReach));
    const size_t pushes_before = pushes_;
    const auto [left, latest_due] = Drain(block, horizon, hurried ? near : cutoff);
    latest_due_ = std::max(latest_due_, latest_due);
    // A call with no limit has been asked for all the runs, and so for the work that leads to them.
    if (latest_due != kNan && max_runs_ == kNoLimit) return left;
    budget_ -= left == kNever && pushes_ == pushes_before ? kCostOfEmptyBlock : kCostOfBlock;
    return left;
  };
  const std::optional<uint32_t> left_out = wakeup_.DrainMarked(
      next_block_, horizon, [this] { return MayGoOn(); }, drain);
  next_block_ = left_out.value_or(0);
  return !left_out;
}

// Step D4 of wakeup.h. If a live deadline of the block is within `horizon`, takes all up to
// `cutoff`, so that the block need not be read again. If not, the mark was that of a timer that has
// gone.
Dispatcher::Drained Dispatcher::Drain(Block block, Nanos horizon, Nanos cutoff) {
  Nanos earliest = kNever;
  for (uint32_t i = 0; i < kTasksPerBlock; ++i) {
    earliest = std::min(earliest, block.task(i).UnqueuedDeadline());
  }
  if (earliest > horizon) return {earliest};
  Drained drained;
  for (uint32_t i = 0; i < kTasksPerBlock; ++i) {
    Task task = block.task(i);
    if (const Nanos deadline = task.UnqueuedDeadline(); deadline > cutoff) {
      drained.left = std::min(drained.left, deadline);
      continue;
    }
    const std::optional<queue::Entry> entry = task.Enqueue();
    if (!entry) continue;
    if (entry->deadline <= pass_time_) {
      drained.latest_due = std::max(drained.latest_due, entry->deadline);
      // A wheel does not hold this entry until its tick ends, so a move to the past may keep it.
      if (core_->queue_tick != 0) task.HandOver(task.Redeem(entry->ticket, pass_time_));
    }
    queue_->Push(*entry, pass_time_);
    ++pushes_;
  }
  return drained;
}

// True if the pass is over.
bool Dispatcher::RunDue() {
  std::array<queue::Entry, kBatch> batch;
  while (runs_ < max_runs_ && MayGoOn()) {
    const size_t wanted = std::min(kBatch, max_runs_ - runs_);
    const size_t count = queue_->PopDue(pass_time_, absl::MakeSpan(batch.data(), wanted));
    if (count == 0) {
      // The queue may be sorting for later, which must not keep the next pass waiting.
      budget_ -= static_cast<int64_t>(kEntriesPerQueueStep);
      if (budget_ <= 0 || queue_->NextWake() > pass_time_) return true;
      continue;
    }
    for (size_t i = 0; i < count; ++i) pool_.task(IndexOf(batch[i].ticket)).Prefetch();
    runner_.BeginSeries();
    for (size_t i = 0; i < count; ++i) {
      Fire(batch[i].ticket);
      if (TrimIfDueBy(runner_.now() - kLongestTrimWait)) runner_.BeginSeries();
    }
  }
  return !core_->closed() && queue_->NextWake() > pass_time_;
}

void Dispatcher::Fire(uint64_t ticket) noexcept {
  --budget_;
  Task task = pool_.task(IndexOf(ticket));
  const Claim claim = task.Redeem(ticket, pass_time_);
  if (!claim.id || core_->closed()) return;
  if (hand_over_) {
    if (!task.HandOver(claim)) return;
    hand_over_(claim);
  } else if (!runner_.Run(task, claim)) {
    return;
  }
  ++runs_;
  budget_ = pace_.budget;
}

void Dispatcher::DrainAhead() {
  const std::optional<Planner::Step> step = planner_.NextStep(pass_time_, wakeup_.marked_blocks());
  if (!step) return;
  uint32_t blocks = 0;
  const std::optional<uint32_t> left_out = wakeup_.DrainMarked(
      step->first_block, step->horizon, [&] { return blocks++ < Planner::kBlocksPerStep; },
      [&](Block block) { return Drain(block, step->horizon, kAnyDeadline).left; });
  planner_.FinishStep(pass_time_, left_out);
}

// Entries of cancelled and moved timers are removed once the queue has doubled, and has more
// entries than the pool has tasks: before that, all may be live. The sweep outpaces the pushes, so
// the queue stays within a small multiple of the pool.
void Dispatcher::Sweep() {
  constexpr size_t kLongestStep = 8 * kSweepStep;
  const size_t pushes = std::exchange(pushes_, 0);
  size_after_sweep_ = std::min(size_after_sweep_, queue_->size());
  const size_t tasks = size_t{pool_.committed_blocks()} * kTasksPerBlock;
  if (!sweeping_ && queue_->size() < std::max(2 * size_after_sweep_, tasks) + kSweepStep) return;
  sweeping_ = !queue_->Sweep(std::min(kSweepStep + 4 * pushes, kLongestStep));
  if (!sweeping_) size_after_sweep_ = queue_->size();
}

bool Dispatcher::TrimIfDueBy(Nanos time) {
  const bool due = pace_.trims && trimmer_.NextWorkAt(pass_time_) <= time && !core_->closed();
  if (due) trimmer_.Work(queue_.get());
  return due;
}

Nanos Dispatcher::NextPassAt() {
  if (stage_ != Stage::kOver || sweeping_) return kLongAgo;
  const Nanos trim_at = pace_.trims ? trimmer_.NextWorkAt(pass_time_) : kNever;
  if (queue_ == nullptr) return trim_at;
  return std::min({trim_at, queue_->NextWake(), planner_.NextStepAt(wakeup_.backlog())});
}

void Dispatcher::Trim() {
  if (core_->closed() || !core_->BeginPass()) return;
  const Nanos now = core_->Now();
  const Nanos due = trimmer_.NextWorkAt(now);
  // After two in a row, a third would find nothing.
  const int trims = due > now ? 0 : Add(due, Trimmer::kInterval) > now ? 1 : 2;
  const auto trim = [&] {
    for (int done = 0; done < trims;) done += trimmer_.Work(queue_.get()) ? 1 : 0;
  };
  if (!TryAllocating(trim)) DropQueue();
  core_->recorder.SetQueueBytes(queue_ != nullptr ? queue_->memory_bytes() : 0);
  core_->EndPass();
}

void Dispatcher::DropQueue() {
  // If there was none, it could not be made, and no task has an entry.
  if (std::exchange(queue_, nullptr) != nullptr) TakeBackEntries(*core_);
  make_queue_at_ = Add(pass_time_, kShortage);
  stage_ = Stage::kOver;
  next_block_ = 0;
  sweeping_ = false;
}

void Dispatcher::RunUnqueued() {
  FireFromBlocks(
      *core_, pass_time_, [this] { return runs_ < max_runs_ && !core_->closed(); },
      [this](uint64_t ticket) {
        runner_.BeginSeries();
        Fire(ticket);
      });
  TrimIfDueBy(pass_time_);
}

}  // namespace timer_thread::internal
