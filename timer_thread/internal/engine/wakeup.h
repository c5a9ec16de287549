// Not public. The wake-up protocol between producers and the driver. Only this class writes marks.
//
// A block's mark is the earliest deadline in it that the driver has not drained, or is earlier. A
// segment's mark is the same for its blocks. Producers only ever lower marks. The alarm is a time
// by which the driver will look again, and only the driver sets it. Producers work upwards and the
// driver downwards, and every step is sequentially consistent.
//
//   A producer, for deadline d              The driver
//   P1  store the task as Armed             D1  alarm = awake                        Awaken
//   P2  lower the block's mark to d         D2  reset a near segment's mark          DrainMarked
//   P3  lower the segment's mark to d       D3  reset each near block's mark in it
//   P4  ring, if d is before the alarm      D4  queue its tasks, or mark it again
//                                           D5  alarm = the plan                     Plan
//                                           D6  read the segments' marks again       NextPass
//                                           D7  sleep until the earliest, or a ring
//
// No timer is lost. At each level one side writes and then reads, and the other does the reverse,
// so at least one sees the other. If P2 comes before D3, D4 finds the task; if after, the block's
// mark keeps d. P3 and D2 do the same for the segment. If P4 comes before D5, then P3 came before
// D6, and the driver sees d; if it comes after, it sees the plan, and rings if that is too late.
//
// No producer relies on another, who may stop for good between two steps: it checks every level,
// even when a lower one needed no change. Nearly always that costs three loads, and the driver
// needs no bucket's mutex.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_WAKEUP_H_
#define TIMER_THREAD_INTERNAL_ENGINE_WAKEUP_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "absl/base/optimization.h"
#include "absl/functional/function_ref.h"
#include "timer_thread/internal/engine/planner.h"
#include "timer_thread/internal/engine/waker.h"
#include "timer_thread/internal/store/pool.h"

namespace timer_thread::internal {

class Wakeup {
 public:
  // The alarm of a driver that will look without a ring, and after Stop. No deadline is before it.
  static constexpr Nanos kAwake = kNan;

  Wakeup(const Pool& pool, std::unique_ptr<Waker> waker) : pool_(pool), waker_(std::move(waker)) {}

  // For producers. After true from either of the first two, the caller must Ring, which may be a
  // system call.

  // Steps P2 to P4.
  [[nodiscard]] bool Announce(Block block, Nanos deadline) {
    const bool summons = ABSL_PREDICT_FALSE(deadline < block.mark().load()) &&  // P2.
                         MarkAndCheckBacklog(block, deadline);
    Lower(block.segment->mark, deadline);                                                     // P3.
    return (ABSL_PREDICT_FALSE(deadline < alarm_.load()) && waker_->NeedsRing()) || summons;  // P4.
  }

  // Asks for a pass at once, for a reason other than a deadline.
  [[nodiscard]] bool Summon();

  void Ring() { waker_->Ring(); }

  // False if the deadline is still to come, or has passed while the driver was overdue. It spares
  // most calls a read of the clock.
  bool MayBePast(Nanos deadline) const {
    const Nanos alarm = alarm_.load();
    return alarm == kAwake || deadline < std::max(alarm, planned_at_.load());
  }

  // For the driver.

  void Awaken();

  // Steps D2 to D4 for each block from `first_block` on whose mark is within `horizon`, for as long
  // as `may_go_on`. `drain` returns the earliest deadline that it has left in the block. The result
  // is the first block that had to be left out.
  std::optional<uint32_t> DrainMarked(uint32_t first_block, Nanos horizon,
                                      absl::FunctionRef<bool()> may_go_on,
                                      absl::FunctionRef<Nanos(Block)> drain);

  // For a task that the driver has taken out of the queue again.
  void MarkAgain(Block block, Nanos deadline);

  // For a pass at `time`, or at the earliest mark.
  void Plan(Nanos time, Nanos now);

  // For a driver that will look again soon, and that a new deadline is not to wake until then.
  void Hush() { alarm_.store(kAwake); }

  // For anyone.

  // When a pass is needed next, with what has been announced since the plan; or kAwake.
  Nanos NextPass() const;

  bool summoned() const { return summoned_.load(); }
  Backlog backlog() const { return {EarliestMark(), marked_blocks()}; }
  uint32_t marked_blocks() const { return marked_blocks_.load(); }

  // For Stop.
  void Dismiss();

 private:
  // Lowers `word` to at most `time`, and returns what it held before.
  static Nanos Lower(Atomic<Nanos>& word, Nanos time) {
    Nanos seen = word.load();
    while (ABSL_PREDICT_FALSE(time < seen) && !word.compare_exchange_strong(seen, time)) continue;
    return seen;
  }

  uint32_t MarkBlock(Block block, Nanos time);
  bool MarkAndCheckBacklog(Block block, Nanos deadline);
  Nanos EarliestMark() const;

  Atomic<Nanos> alarm_{kAwake};
  Atomic<Nanos> planned_at_{0};
  Atomic<bool> summoned_{false};
  // Those whose mark is not kNever. A marker counts its block afterwards, so this may lag.
  Atomic<uint32_t> marked_blocks_{0};
  const Pool& pool_;
  const std::unique_ptr<Waker> waker_;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_WAKEUP_H_
