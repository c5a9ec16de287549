#include "timer_thread/internal/engine/drainer.h"

#include <algorithm>
#include <cassert>

namespace timer_thread::internal {
namespace {

// In units of the budget, which are about one cache miss.
constexpr int64_t kCostOfBlock = 32;
constexpr int64_t kCostOfEmptyBlock = 6;

constexpr Nanos kAnyDeadline = kNever - 1;

// A round looks this much further than it must, so that one wake-up serves many blocks.
constexpr Nanos kReach = 20 * kMillisecond;

// The least time between rounds. Without it, timeouts that are shorter than the lead would keep
// the driver awake.
constexpr Nanos kRoundInterval = 5 * kMillisecond;

// The most that one pass drains ahead, so that timers which come due meanwhile do not wait long.
constexpr uint32_t kBlocksPerStep = 16;

// How long before the earliest mark a round starts. It grows with the blocks that wait for a drain.
Nanos LeadFor(uint32_t marked_blocks) {
  return marked_blocks < Wakeup::kBacklogStep / 2 ? 0 : 5 * kMicrosecond * marked_blocks;
}

Nanos EarliestUnqueued(Block block) {
  Nanos earliest = kNever;
  for (uint32_t i = 0; i < kTasksPerBlock; ++i) {
    earliest = std::min(earliest, block.task(i).UnqueuedDeadline());
  }
  return earliest;
}

}  // namespace

void Drainer::BeginPass(Nanos now) {
  now_ = now;
  scan_ = Scan::kFirst;
  next_block_ = 0;
  blocks_drained_ = 0;
  latest_due_ = kNan;
  // This is decided before the blocks that are due have lost their marks.
  if (!round_at_block_ && NextDrainAheadAt() <= now) round_at_block_ = 0;
}

Nanos Drainer::NextDrainAheadAt() const {
  if (round_at_block_) return kLongAgo;
  const Nanos mark = core_.wakeup.EarliestMark();
  if (mark == kNever) return kNever;
  return std::max(Subtract(mark, LeadFor(core_.wakeup.marked_blocks())),
                  Add(last_round_at_, kRoundInterval));
}

bool Drainer::DrainDue(queue::Queue& queue, int64_t& budget, bool charge_for_due) {
  while (scan_ != Scan::kDone) {
    const Nanos horizon = scan_ == Scan::kFirst ? now_ : latest_due_;
    const auto drain = [&](Block block) {
      // A block's distant timers are queued with its due ones, so that it need not be read again.
      // But not while many due timers are waiting.
      const bool many_are_due = ++blocks_drained_ > kBlocksPerStep;
      const Nanos cutoff = scan_ == Scan::kSecond ? horizon
                           : many_are_due         ? Add(now_, kReach)
                                                  : kAnyDeadline;
      Nanos earliest = kNever;
      const Nanos left = DrainBlock(block, horizon, cutoff, [&](queue::Entry entry) {
        earliest = std::min(earliest, entry.deadline);
        if (entry.deadline <= now_) latest_due_ = std::max(latest_due_, entry.deadline);
        Push(queue, entry);
      });
      if (charge_for_due || earliest > now_) {
        budget -= std::min(earliest, left) == kNever ? kCostOfEmptyBlock : kCostOfBlock;
      }
      return left;
    };
    const std::optional<uint32_t> stopped_at = core_.wakeup.DrainMarked(
        next_block_, horizon, [&] { return budget > 0 && !core_.closed(); }, drain);
    next_block_ = stopped_at.value_or(0);
    if (stopped_at) return false;
    scan_ = scan_ == Scan::kFirst && latest_due_ != kNan ? Scan::kSecond : Scan::kDone;
  }
  return true;
}

void Drainer::DrainAhead(queue::Queue& queue) {
  if (!round_at_block_) return;
  const Nanos horizon = Add(now_, kReach + LeadFor(core_.wakeup.marked_blocks()));
  uint32_t blocks = 0;
  const auto push = [&](queue::Entry entry) { Push(queue, entry); };
  round_at_block_ = core_.wakeup.DrainMarked(
      *round_at_block_, horizon, [&] { return blocks++ < kBlocksPerStep; },
      [&](Block block) { return DrainBlock(block, horizon, kAnyDeadline, push); });
  last_round_at_ = now_;
}

// Step D4 of wakeup.h. If the block has a deadline within `horizon`, it passes `take` an entry for
// each timer up to `cutoff`. If not, the block's mark was left by a timer that has been cancelled
// or moved. Returns the earliest deadline that stays in the block.
Nanos Drainer::DrainBlock(Block block, Nanos horizon, Nanos cutoff,
                          absl::FunctionRef<void(queue::Entry)> take) {
  if (const Nanos earliest = EarliestUnqueued(block); earliest > horizon) return earliest;
  Nanos left = kNever;
  for (uint32_t i = 0; i < kTasksPerBlock; ++i) {
    Task task = block.task(i);
    if (const Nanos deadline = task.UnqueuedDeadline(); deadline > cutoff) {
      left = std::min(left, deadline);
    } else if (const std::optional<queue::Entry> entry = task.Enqueue()) {
      take(*entry);
    }
  }
  return left;
}

void Drainer::Push(queue::Queue& queue, queue::Entry entry) {
  // A wheel returns a due entry at once, and does not hold it to the end of its tick. Flagging the
  // task as due lets it keep that entry if it is moved to the past.
  if (core_.queue_tick != 0 && entry.deadline <= now_) {
    Task task = core_.pool.task(IndexOf(entry.ticket));
    task.MarkDue(task.Redeem(entry.ticket, now_));
  }
  queue.Push(entry, now_);
  ++pushes_;
}

void Drainer::TakeBackEntries() {
  core_.pool.ForEachCommittedBlock([&](Block block) {
    for (uint32_t i = 0; i < kTasksPerBlock; ++i) block.task(i).Unqueue();
    core_.wakeup.MarkAgain(block, EarliestUnqueued(block));
  });
}

size_t Drainer::TakeDueFromNextBlock(absl::Span<queue::Entry> out) {
  assert(out.size() >= kTasksPerBlock);
  size_t count = 0;
  const auto drain = [&](Block block) {
    Nanos moved_to = kNever;
    const Nanos left = DrainBlock(block, now_, now_, [&](queue::Entry entry) {
      if (entry.deadline <= now_) {
        out[count++] = entry;
      } else {  // It was moved a moment ago, and there is no queue for it to wait in.
        core_.pool.task(IndexOf(entry.ticket)).Unqueue();
        moved_to = std::min(moved_to, entry.deadline);
      }
    });
    return std::min(left, moved_to);
  };
  if (scan_ == Scan::kDone) return 0;
  const std::optional<uint32_t> stopped_at = core_.wakeup.DrainMarked(
      next_block_, now_, [&] { return count == 0; }, drain);
  next_block_ = stopped_at.value_or(0);
  if (!stopped_at) scan_ = Scan::kDone;
  return count;
}

}  // namespace timer_thread::internal
