// Not public. Decides when the driver drains blocks ahead of their deadlines, and how far ahead.
// This affects only speed: a block that is due is drained in any case.
//
// Draining late is cheap, because most timers have been cancelled by then. Draining early is
// punctual, because the work is done before the deadline. As a compromise, the driver works in
// rounds. A round starts at or before the earliest mark, goes once over the pool, and drains every
// block whose mark is near. Each pass does a few blocks of it.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_PLANNER_H_
#define TIMER_THREAD_INTERNAL_ENGINE_PLANNER_H_

#include <algorithm>
#include <cstdint>
#include <optional>

#include "timer_thread/internal/base/nanos.h"

namespace timer_thread::internal {

// The blocks that hold timers which the driver has not drained.
struct Backlog {
  Nanos earliest_mark = kNever;
  uint32_t blocks = 0;
};

class Planner {
 public:
  // A round starts ahead of the earliest mark by a lead that grows with the backlog. Producers
  // request a pass each time that it has grown by kBacklogStep blocks.
  static constexpr Nanos kLeadPerBlock = 5 * kMicrosecond;
  static constexpr uint32_t kBacklogStep = 1024;

  // A round looks this much further than it must, so that one wake-up serves many blocks.
  static constexpr Nanos kReach = 20 * kMillisecond;

  // The least time between rounds. Without it, timeouts that are shorter than the lead would keep
  // the driver awake.
  static constexpr Nanos kRoundInterval = 5 * kMillisecond;

  // The most that one pass drains ahead, so that timers which come due meanwhile do not wait long.
  static constexpr uint32_t kBlocksPerStep = 16;

  static constexpr Nanos LeadFor(uint32_t backlog_blocks) {
    return backlog_blocks < kBacklogStep / 2 ? 0 : backlog_blocks * kLeadPerBlock;
  }

  // Drain up to kBlocksPerStep blocks, from `first_block` on, whose marks are within `horizon`.
  struct Step {
    uint32_t first_block;
    Nanos horizon;
  };

  // At the start of a pass, before the blocks that are due have left the backlog.
  void StartRoundIfDue(Nanos now, Backlog backlog) { in_round_ = NextStepAt(backlog) <= now; }

  // Empty between rounds.
  std::optional<Step> NextStep(Nanos now, uint32_t backlog_blocks) const {
    if (!in_round_) return std::nullopt;
    return Step{next_block_, Add(now, kReach + LeadFor(backlog_blocks))};
  }

  // `next_block` is where the step stopped, if it did not reach the end of the pool.
  void FinishStep(Nanos now, std::optional<uint32_t> next_block) {
    in_round_ = next_block.has_value();
    next_block_ = next_block.value_or(0);
    last_round_at_ = now;
  }

  Nanos NextStepAt(Backlog backlog) const {
    if (in_round_) return kLongAgo;
    if (backlog.earliest_mark == kNever) return kNever;
    return std::max(Subtract(backlog.earliest_mark, LeadFor(backlog.blocks)),
                    Add(last_round_at_, kRoundInterval));
  }

 private:
  bool in_round_ = false;
  uint32_t next_block_ = 0;
  Nanos last_round_at_ = kLongAgo;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_PLANNER_H_
