#include "timer_thread/internal/engine/dispatcher.h"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/engine/job.h"
#include "timer_thread/internal/queue/make_queue.h"

namespace timer_thread::internal {
namespace {

constexpr uint32_t kAllBlocks = std::numeric_limits<uint32_t>::max();
constexpr uint32_t kBlocksPerStep = 16;

// A round looks this much further than it must, so that one wake-up serves many blocks.
constexpr Nanos kRoundReach = 20 * kMillisecond;
// Without a pause between rounds, a stream of short timeouts would keep the driver awake.
constexpr Nanos kRoundPause = 5 * kMillisecond;
// Between rounds, only deadlines this near are drained ahead.
constexpr Nanos kImminent = 2 * kMillisecond;

constexpr size_t kSweepStep = 1024;
constexpr size_t kBatch = 64;

}  // namespace

Dispatcher::Dispatcher(CoreRef core, SchedulerOptions options, Nanos least_lead)
    : core_(std::move(core)),
      pool_(core_->pool()),
      queue_kind_(options.queue),
      wheel_tick_(options.wheel_tick.nanos()),
      least_lead_(least_lead),
      executor_(std::move(options.executor)) {}

Dispatcher::Pass Dispatcher::RunPass() {
  if (core_->forked() || !core_->BeginPass()) return {};
  const Frame frame(core_.get(), Frame::Kind::kPass);
  Alarm& alarm = core_->alarm();
  alarm.Set(Alarm::kAwake);  // Step D1 of alarm.h.
  runs_ = pushes_ = 0;
  pass_time_ = core_->Now();

  if (!core_->closed() && pass_time_ >= make_queue_at_) {
    if (!TryAllocating([this] { RunQueued(); })) DropQueue();
  }
  if (!core_->closed() && queue_ == nullptr) RunUnqueued();
  if (!core_->closed()) {
    alarm.Set(Plan());                    // D5.
    alarm.LowerTo(pool_.EarliestMark());  // D6.
  }

  core_->recorder().SetQueueBytes(queue_ != nullptr ? queue_->memory_bytes() : 0);
  const Pass pass = {true, runs_};
  core_->EndPass();
  return pass;
}

void Dispatcher::RunQueued() {
  if (queue_ == nullptr) MakeQueue();
  in_round_ = in_round_ || NextRoundAt() <= pass_time_;
  DrainDue();
  RunDue();
  if (core_->closed()) return;
  DrainAhead();
  Sweep();
}

void Dispatcher::RunUnqueued() {
  pool_.DrainMarked(0, pass_time_, kAllBlocks,
                    [this](Block& block) { Drain(block, pass_time_, pass_time_); });
}

void Dispatcher::DrainDue() {
  latest_due_ = kNan;
  pool_.DrainMarked(0, pass_time_, kAllBlocks,
                    [this](Block& block) { Drain(block, pass_time_, kNever - 1); });
  // That was no snapshot: of two overdue timers armed meanwhile, it may have found only the later.
  const Nanos latest = latest_due_;
  if (latest == kNan) return;
  pool_.DrainMarked(0, latest, kAllBlocks, [&](Block& block) { Drain(block, latest, latest); });
}

void Dispatcher::RunDue() {
  std::array<queue::Entry, kBatch> batch;
  while (!core_->closed()) {
    const size_t count = queue_->PopDue(pass_time_, absl::MakeSpan(batch));
    if (count == 0) return;
    for (size_t i = 0; i < count; ++i) __builtin_prefetch(&pool_.task(IndexOf(batch[i].ticket)), 1);
    clock_ = core_->Now();
    for (size_t i = 0; i < count; ++i) Fire(batch[i].ticket);
  }
}

void Dispatcher::DrainAhead() {
  const Nanos reach = in_round_ ? kRoundReach + Lead() : kImminent;
  const Nanos horizon = Add(pass_time_, reach);
  const uint32_t next = pool_.DrainMarked(in_round_ ? round_cursor_ : 0, horizon, kBlocksPerStep,
                                          [&](Block& block) { Drain(block, horizon, kNever - 1); });
  if (!in_round_) return;
  round_cursor_ = next;
  in_round_ = next != 0;
  last_round_at_ = pass_time_;
}

// Entries of cancelled and moved timers are removed once the queue has doubled, and has more
// entries than the pool has tasks: before that, all may be live. The step outpaces the pushes, so
// the queue stays within a small multiple of the pool.
void Dispatcher::Sweep() {
  size_after_sweep_ = std::min(size_after_sweep_, queue_->size());
  const size_t tasks = size_t{pool_.block_count()} * kTasksPerBlock;
  if (!sweeping_ && queue_->size() < std::max(2 * size_after_sweep_, tasks) + kSweepStep) return;
  sweeping_ = !queue_->Sweep(kSweepStep + 4 * pushes_);
  if (!sweeping_) size_after_sweep_ = queue_->size();
}

// Step D4. If a live deadline of the block is within `horizon`, takes all up to `cutoff`, so that
// the block need not be read again. If not, the mark was that of a timer that has gone.
void Dispatcher::Drain(Block& block, Nanos horizon, Nanos cutoff) {
  Nanos left = kNever;
  for (const Task& task : block.tasks) left = std::min(left, task.UnqueuedDeadline());
  if (left <= horizon) {
    left = kNever;
    for (Task& task : block.tasks) {
      const Nanos deadline = task.UnqueuedDeadline();
      if (deadline > cutoff) {
        left = std::min(left, deadline);
      } else if (const std::optional<queue::Entry> entry = task.Enqueue()) {
        Take(task, *entry);
      }
    }
  }
  pool_.Mark(block.number, left);
}

void Dispatcher::Take(Task& task, queue::Entry entry) {
  const bool due = entry.deadline <= pass_time_;
  if (queue_ != nullptr) {
    if (due) latest_due_ = std::max(latest_due_, entry.deadline);
    queue_->Push(entry, pass_time_);
    ++pushes_;
  } else if (due) {
    clock_ = core_->Now();
    Fire(entry.ticket);
  } else {
    Dequeue(task);  // It was moved a moment ago.
  }
}

void Dispatcher::Fire(uint64_t ticket) noexcept {
  if (core_->closed()) return;
  if (!executor_) {
    runs_ += core_->Run(ticket, clock_) ? 1U : 0U;
  } else if (pool_.task(IndexOf(ticket)).Holds(ticket)) {
    ++runs_;
    executor_(Job(core_->Ref(), ticket));
  }
}

void Dispatcher::MakeQueue() {
  queue::IsStale is_stale = [&pool = pool_](uint64_t ticket) {
    return !pool.task(IndexOf(ticket)).Holds(ticket);
  };
  queue_ = queue::MakeQueue(queue_kind_, wheel_tick_, std::move(is_stale));
}

void Dispatcher::DropQueue() {
  queue_.reset();
  make_queue_at_ = Add(pass_time_, kSecond);
  in_round_ = sweeping_ = false;
  round_cursor_ = 0;
  pool_.ForEachTask([this](Task& task) { Dequeue(task); });
}

// Also restores the marks that an interrupted drain had cleared.
void Dispatcher::Dequeue(Task& task) {
  task.Dequeue();
  pool_.Mark(task.index() / kTasksPerBlock, task.UnqueuedDeadline());
}

Nanos Dispatcher::Lead() const { return least_lead_ + core_->BacklogLead(); }

Nanos Dispatcher::NextRoundAt() const {
  const Nanos earliest = pool_.EarliestMark();
  if (earliest == kNever) return kNever;
  return std::max(Subtract(earliest, Lead()), Add(last_round_at_, kRoundPause));
}

Nanos Dispatcher::Plan() {
  if (queue_ == nullptr) return kNever;
  if (in_round_ || sweeping_) return kLongAgo;
  return std::min(queue_->NextWake(), NextRoundAt());
}

}  // namespace timer_thread::internal
