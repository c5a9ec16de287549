// Not public. The wake-up protocol between producers and the driver. Only this class writes marks.
//
// A block's mark is a lower bound on the deadlines in it that the driver has not drained. A
// segment's mark is a lower bound on its blocks' marks. Producers only ever lower marks. The plan
// is a time by which the driver will make its next pass, and only a pass sets it. Producers work
// from the task upwards and the driver downwards, and every step is sequentially consistent.
//
//   A producer, for deadline d                The driver
//   P1  store the task as Armed               D1  plan = kAwake                      ClearPlan
//   P2  lower the block's mark to d           D2  reset a near segment's mark        DrainMarked
//   P3  lower the segment's mark to d         D3  reset each near block's mark in it
//   P4  wake it, if d is before the plan      D4  queue its tasks, or mark it again
//                                             D5  set the plan                       Plan
//                                             D6  read the segments' marks again     NextPass
//                                             D7  sleep until the earliest, or a wake
//
// No timer is lost. At each level one side writes and then reads, and the other does the reverse,
// so at least one sees the other. If P2 comes before D3, D4 finds the task; if after, the block's
// mark keeps d. P3 and D2 do the same for the segment. If P4 comes before D5, then P3 came before
// D6, and the driver sees d; if it comes after, it sees the plan, and wakes the driver if that is
// too late.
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
#include "timer_thread/internal/engine/waker.h"
#include "timer_thread/internal/store/pool.h"

namespace timer_thread::internal {

class Wakeup {
 public:
  // The plan during a pass, and after Stop. No deadline is before it, so no producer wakes anyone.
  static constexpr Nanos kAwake = kNan;

  // Each time that this many more blocks are marked, a producer requests a pass, so that the driver
  // plans to drain them earlier.
  static constexpr uint32_t kBacklogStep = 1024;

  Wakeup(const Pool& pool, std::unique_ptr<Waker> waker) : pool_(pool), waker_(std::move(waker)) {}

  // For producers. If one of the first two returns true, the caller must call Wake. That is left to
  // the caller because it may be a system call.

  // Steps P2 to P4.
  [[nodiscard]] bool Announce(Block block, Nanos deadline) {
    const bool for_backlog = ABSL_PREDICT_FALSE(deadline < block.mark().Get()) &&  // P2.
                             MarkAndCheckBacklog(block, deadline);
    block.segment->mark.LowerTo(deadline);                                 // P3.
    const bool before_plan = ABSL_PREDICT_FALSE(deadline < plan_.load());  // P4.
    return (before_plan && waker_->NeedsWake(deadline)) || for_backlog;
  }

  // Asks for a pass at once, for a reason other than a deadline.
  [[nodiscard]] bool RequestPass();

  void Wake() { waker_->Wake(); }

  // A test that saves most callers a reading of the clock. If it is false, the deadline is still
  // to come, or else it passed while the driver was overdue.
  bool MayBePast(Nanos deadline) const {
    const Nanos plan = plan_.load();
    return plan == kAwake || deadline < std::max(plan, last_pass_at());
  }

  // For the thread that is in a pass.

  void ClearPlan();

  // Steps D2 to D4 for each block from `first_block` on whose mark is at most `horizon`, for as
  // long as `may_go_on`. `drain` returns the earliest deadline that it has left in the block. If
  // this has to stop early, it returns the number of the block to go on from.
  std::optional<uint32_t> DrainMarked(uint32_t first_block, Nanos horizon,
                                      absl::FunctionRef<bool()> may_go_on,
                                      absl::FunctionRef<Nanos(Block)> drain);

  // For a task that the driver has taken out of the queue again.
  void MarkAgain(Block block, Nanos deadline);

  // Plans the next pass for `time`, or for the earliest mark if that is sooner.
  void Plan(Nanos time, Nanos pass_began_at);

  // For any thread.

  // When a pass is needed next: the plan, or a deadline that was announced since. Or kAwake.
  Nanos NextPass() const;

  Nanos last_pass_at() const { return last_pass_at_.load(); }
  bool pass_requested() const { return pass_requested_.load(); }
  Nanos EarliestMark() const;
  uint32_t marked_blocks() const { return marked_blocks_.load(); }

  // For Stop.
  void ShutDown();

 private:
  uint32_t MarkBlock(Block block, Nanos time);
  bool MarkAndCheckBacklog(Block block, Nanos deadline);

  Atomic<Nanos> plan_{kAwake};
  Atomic<Nanos> last_pass_at_{0};
  Atomic<bool> pass_requested_{false};
  // The blocks whose mark is not kNever. It may lag, because it is raised after the mark is set.
  Atomic<uint32_t> marked_blocks_{0};
  const Pool& pool_;
  const std::unique_ptr<Waker> waker_;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_WAKEUP_H_
