// Not public. Moves timers from their blocks into the queue: those that are due in each pass, and
// others ahead of time. Only the thread that is in a pass may use it.
//
// Draining ahead affects only speed. Draining late is cheap, because most timers have been
// cancelled by then. Draining early is punctual, because the work is done before the deadline. As a
// compromise, the driver works in rounds. A round starts at or before the earliest mark, goes once
// over the pool, and drains every block whose mark is near. Each pass does a few blocks of it.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_DRAINER_H_
#define TIMER_THREAD_INTERNAL_ENGINE_DRAINER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "timer_thread/internal/engine/core.h"
#include "timer_thread/internal/queue/queue.h"

namespace timer_thread::internal {

class Drainer {
 public:
  explicit Drainer(Core& core) : core_(core) {}

  // In this pass, "due" means a deadline of at most `now`.
  void BeginPass(Nanos now);

  // Queues every timer that is due, and deducts the work from `budget`. False if that ran out
  // first; the next call then goes on from there. Unless `charge_for_due`, a block that has a due
  // timer costs nothing.
  bool DrainDue(queue::Queue& queue, int64_t& budget, bool charge_for_due);

  // Queues the timers of a few blocks that will soon be due, if it is time for that.
  void DrainAhead(queue::Queue& queue);
  Nanos NextDrainAheadAt() const;

  // How many entries it has pushed since the last call.
  size_t TakePushCount() { return std::exchange(pushes_, 0); }

  // The rest is for when the queue cannot get memory. None of it allocates.

  // Makes every entry stale, and puts its timer back to wait in its block. That also restores the
  // marks that a drain had reset before the queue threw std::bad_alloc.
  void TakeBackEntries();

  // In place of DrainDue: writes to `out` the due timers of the next block, and returns how many.
  size_t TakeDueFromNextBlock(absl::Span<queue::Entry> out);

 private:
  // Producers go on arming during a scan. If one arms two overdue timers, the first in a block that
  // the scan has passed and the second in a block still ahead, the second would run before the
  // first. So a second scan looks for deadlines up to the latest that the first one queued.
  enum class Scan { kFirst, kSecond, kDone };

  Nanos DrainBlock(Block block, Nanos horizon, Nanos cutoff,
                   absl::FunctionRef<void(queue::Entry)> take);
  void Push(queue::Queue& queue, queue::Entry entry);

  Core& core_;
  size_t pushes_ = 0;

  std::optional<uint32_t> round_at_block_;  // Where the round goes on. Empty between rounds.
  Nanos last_round_at_ = kLongAgo;

  // Of the present pass.
  Nanos now_ = 0;
  Scan scan_ = Scan::kDone;
  uint32_t next_block_ = 0;
  uint32_t blocks_drained_ = 0;
  Nanos latest_due_ = kNan;  // kNan until a due timer has been queued.
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_DRAINER_H_
