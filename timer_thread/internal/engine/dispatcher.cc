#include "timer_thread/internal/engine/dispatcher.h"

#include <algorithm>
#include <array>
#include <utility>

#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/engine/frame.h"
#include "timer_thread/internal/engine/job.h"
#include "timer_thread/internal/queue/make_queue.h"
#include "timer_thread/internal/queue/ranked_queue.h"

namespace timer_thread::internal {
namespace {

// What work costs of the budget. A stale entry costs 1.
constexpr int64_t kCostOfBlock = 32;
constexpr int64_t kCostOfEmptyBlock = 6;
constexpr int64_t kCostOfSlab = 4096;
constexpr size_t kEntriesPerQueueStep = 512;

constexpr size_t kSweepStep = 1024;
constexpr size_t kBatch = 64;
constexpr Nanos kAnyDeadline = kNever - 1;

}  // namespace

Dispatcher::Dispatcher(CoreRef core, SchedulerOptions options, Pace pace)
    : core_(std::move(core)),
      pool_(core_->pool),
      wakeup_(core_->wakeup),
      queue_kind_(options.queue),
      pace_(pace),
      executor_(std::move(options.executor)),
      runner_(*core_, core_->recorder.driver_lane(), Task::Starter::kDriver),
      trimmer_(*core_) {}

Dispatcher::Pass Dispatcher::RunPass(size_t max_runs) {
  if (core_->forked() || !core_->BeginPass()) return {};
  const Frame frame(core_.get(), Frame::Kind::kPass);
  wakeup_.Awaken();
  runs_ = 0;
  max_runs_ = max_runs;
  budget_ = pace_.budget;

  if (!core_->closed() && !TryAllocating([this] { RunQueued(); })) DropQueue();
  if (!core_->closed() && queue_ == nullptr) RunUnqueued();
  if (!core_->closed()) wakeup_.Plan(NextPassAt());

  core_->recorder.SetQueueBytes(queue_ != nullptr ? queue_->memory_bytes() : 0);
  const Pass pass = {true, runs_};
  core_->EndPass();
  return pass;
}

void Dispatcher::RunQueued() {
  const bool resumed = stage_ != Stage::kOver;
  if (!resumed) Begin();
  if (queue_ == nullptr || !Serve()) return;
  DoUpkeep();
  if (!resumed) return;
  Begin();
  Serve();
}

void Dispatcher::Begin() {
  pass_time_ = runner_.ExactTime();
  if (queue_ == nullptr) {
    if (pass_time_ < make_queue_at_ || next_slab_to_unqueue_ || wreck_ != nullptr) return;
    MakeQueue();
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
  const auto drain = [&](const Block& block) {
    // While many due timers are waiting, this is no time to queue their distant neighbours.
    const bool hurried = ++blocks_drained_ > Planner::kBlocksPerStep;
    const Nanos near = std::min(cutoff, Add(pass_time_, Planner::kReach));
    const size_t due_before = due_entries_;
    const size_t pushes_before = pushes_;
    const Nanos left = Drain(block, horizon, hurried ? near : cutoff);
    // A call with no limit has been asked for all the runs, and so for the work that leads to them.
    if (due_entries_ != due_before && max_runs_ == kNoLimit) return left;
    budget_ -= left == kNever && pushes_ == pushes_before ? kCostOfEmptyBlock : kCostOfBlock;
    return left;
  };
  const std::optional<uint32_t> left_out = wakeup_.DrainMarked(
      next_block_, horizon, [this] { return MayGoOn(); }, drain);
  next_block_ = left_out.value_or(0);
  return !left_out;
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
    runner_.ReadClock();
    for (size_t i = 0; i < count; ++i) Fire(batch[i].ticket);
  }
  return !core_->closed() && queue_->NextWake() > pass_time_;
}

void Dispatcher::DoUpkeep() {
  DrainAhead();
  Sweep();
  if (pace_.trims && trimmer_.NextStepAt(pass_time_) <= pass_time_) {
    trimmer_.Step(pass_time_, queue_.get());
  }
}

void Dispatcher::DrainAhead() {
  const std::optional<Planner::Step> step = planner_.NextStep(pass_time_, wakeup_.marked_blocks());
  if (!step) return;
  uint32_t blocks = 0;
  const std::optional<uint32_t> left_out = wakeup_.DrainMarked(
      step->first_block, step->horizon, [&] { return blocks++ < Planner::kBlocksPerStep; },
      [&](const Block& block) { return Drain(block, step->horizon, kAnyDeadline); });
  planner_.FinishStep(pass_time_, left_out);
}

// Entries of cancelled and moved timers are removed once the queue has doubled, and has more
// entries than the pool has tasks: before that, all may be live. The sweep outpaces the pushes, so
// the queue stays within a small multiple of the pool.
void Dispatcher::Sweep() {
  constexpr size_t kLongestStep = 8 * kSweepStep;
  const size_t pushes = std::exchange(pushes_, 0);
  size_after_sweep_ = std::min(size_after_sweep_, queue_->size());
  const size_t tasks = size_t{pool_.present_blocks()} * kTasksPerBlock;
  if (!sweeping_ && queue_->size() < std::max(2 * size_after_sweep_, tasks) + kSweepStep) return;
  sweeping_ = !queue_->Sweep(std::min(kSweepStep + 4 * pushes, kLongestStep));
  if (!sweeping_) size_after_sweep_ = queue_->size();
}

// Step D4 of wakeup.h. If a live deadline of the block is within `horizon`, takes all up to
// `cutoff`, so that the block need not be read again. If not, the mark was that of a timer that has
// gone. Returns the earliest deadline that is left.
Nanos Dispatcher::Drain(const Block& block, Nanos horizon, Nanos cutoff) {
  Nanos left = kNever;
  for (uint32_t i = 0; i < kTasksPerBlock; ++i) {
    left = std::min(left, block.task(i).UnqueuedDeadline());
  }
  if (left > horizon) return left;
  left = kNever;
  for (uint32_t i = 0; i < kTasksPerBlock; ++i) {
    Task task = block.task(i);
    const Nanos deadline = task.UnqueuedDeadline();
    if (deadline > cutoff || (queue_ == nullptr && runs_ == max_runs_)) {
      left = std::min(left, deadline);
      continue;
    }
    const std::optional<queue::Entry> entry = task.Enqueue();
    if (!entry) continue;
    const bool due = entry->deadline <= pass_time_;
    if (queue_ != nullptr) {
      if (due) latest_due_ = std::max(latest_due_, entry->deadline);
      due_entries_ += due ? 1 : 0;
      // A wheel does not hold this entry until its tick ends, so a move to the past may keep it.
      if (due && core_->queue_tick != 0) task.HandOver(task.Redeem(entry->ticket, pass_time_));
      queue_->Push(*entry, pass_time_);
      ++pushes_;
    } else if (due) {
      runner_.ReadClock();
      Fire(entry->ticket);
    } else {
      task.Unqueue();  // It was moved a moment ago.
      left = std::min(left, task.UnqueuedDeadline());
    }
  }
  return left;
}

inline void Dispatcher::Fire(uint64_t ticket) noexcept {
  --budget_;
  Task task = pool_.task(IndexOf(ticket));
  const Claim claim = task.Redeem(ticket, pass_time_);
  if (!claim.id || core_->closed()) return;
  if (executor_) {
    if (!task.HandOver(claim)) return;
    executor_(Job(core_->Ref(), claim));
  } else if (!runner_.Run(task, claim)) {
    return;
  }
  ++runs_;
  budget_ = pace_.budget;
}

void Dispatcher::MakeQueue() {
  queue::IsStale is_stale = [&pool = pool_](uint64_t ticket) {
    return !pool.task(IndexOf(ticket)).Holds(ticket);
  };
  std::unique_ptr<queue::Queue> made =
      queue::MakeQueue(queue_kind_, core_->queue_tick, std::move(is_stale));
  if (core_->timeline != nullptr) {
    made = std::make_unique<queue::RankedQueue>(std::move(made), [&pool = pool_](uint64_t ticket) {
      return pool.rank(IndexOf(ticket)).load();
    });
  }
  queue_ = std::move(made);
}

void Dispatcher::DropQueue() {
  // If there was no queue, it could not be made, and no task has an entry.
  if (queue_ != nullptr) next_slab_to_unqueue_ = 0;
  wreck_ = std::move(queue_);
  make_queue_at_ = Add(pass_time_, kSecond);
  stage_ = Stage::kOver;
  next_block_ = 0;
  sweeping_ = false;
}

void Dispatcher::RunUnqueued() {
  wakeup_.DrainMarked(
      0, pass_time_, [this] { return MayGoOn(); },
      [this](const Block& block) {
        budget_ -= kCostOfBlock;
        return Drain(block, pass_time_, pass_time_);
      });
  if (core_->closed()) return;
  ClearWreck();
  if (pace_.trims && trimmer_.NextStepAt(pass_time_) <= pass_time_) {
    trimmer_.Step(pass_time_, nullptr);
  }
}

// Takes the tasks back from a queue that was thrown away, and then frees it. That also restores the
// marks that an interrupted drain had reset.
void Dispatcher::ClearWreck() {
  for (int64_t budget = pace_.budget; budget > 0; budget -= kCostOfSlab) {
    if (!next_slab_to_unqueue_) {
      if (wreck_ == nullptr || wreck_->Dismantle(kCostOfSlab)) return wreck_.reset();
    } else if (*next_slab_to_unqueue_ == pool_.slab_count()) {
      next_slab_to_unqueue_.reset();
    } else {
      pool_.ForEachPresentBlock((*next_slab_to_unqueue_)++, [this](const Block& block) {
        Nanos earliest = kNever;
        for (uint32_t i = 0; i < kTasksPerBlock; ++i) {
          block.task(i).Unqueue();
          earliest = std::min(earliest, block.task(i).UnqueuedDeadline());
        }
        wakeup_.MarkAgain(block, earliest);
      });
    }
  }
}

Nanos Dispatcher::NextPassAt() {
  if (stage_ != Stage::kOver || sweeping_ || wreck_ != nullptr) return kLongAgo;
  const Nanos trim_at = pace_.trims ? trimmer_.NextStepAt(pass_time_) : kNever;
  if (queue_ == nullptr) return trim_at;
  return std::min({trim_at, queue_->NextWake(), planner_.NextStepAt(wakeup_.backlog())});
}

void Dispatcher::Trim() {
  if (core_->closed() || !core_->BeginPass()) return;
  const Nanos now = core_->Now();
  const Nanos due = trimmer_.NextStepAt(now);
  // After two in a row, a third would find nothing.
  const int trims = due > now ? 0 : Add(due, Trimmer::kInterval) > now ? 1 : 2;
  const auto trim = [&] {
    for (int done = 0; done < trims;) done += trimmer_.Step(now, queue_.get()) ? 1 : 0;
  };
  if (!TryAllocating(trim)) DropQueue();
  core_->recorder.SetQueueBytes(queue_ != nullptr ? queue_->memory_bytes() : 0);
  core_->EndPass();
}

}  // namespace timer_thread::internal
