// Not public. The wake-up protocol between producers and the driver. Only this class writes marks.
//
// Three levels of words each hold a time that producers only ever lower. A block's mark is the
// earliest deadline in it that the driver has not drained, or is earlier. A segment's mark is the
// same for its blocks. The alarm (bell.h) is when the driver looks next. Producers work upwards and
// the driver downwards, and every step is sequentially consistent.
//
//   A producer, for deadline d              The driver
//   P1  store the task as Armed             D1  alarm = awake                        Awaken
//   P2  lower the block's mark to d         D2  reset a near segment's mark          DrainMarked
//   P3  lower the segment's mark to d       D3  reset each near block's mark in it
//   P4  lower the wanted time to d          D4  queue its tasks, or mark it again
//   P5  ring, unless d is promised          D5  alarm = the plan                     Plan
//                                           D6  lower it to the segments' marks
//                                           D7  sleep until the alarm or a ring
//
// No timer is lost. At each level one side writes and then reads, and the other does the reverse,
// so at least one sees the other. If P2 comes before D3, D4 finds the task; if after, the block's
// mark keeps d. P3 and D2 do the same for the segment. If P4 or P5 comes before D5, then P3 came
// before D6, and the driver sees d; if both come after, they see the plan, and P5 rings if it is
// too late.
//
// No producer relies on another, who may stop for good between two steps. It checks every level,
// even when a lower one needed no change; and in P5 it asks what is promised, not what is wanted.
// Nearly always all that costs three loads (Covers), and the driver needs no bucket's mutex.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_WAKEUP_H_
#define TIMER_THREAD_INTERNAL_ENGINE_WAKEUP_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>

#include "absl/base/optimization.h"
#include "absl/functional/function_ref.h"
#include "timer_thread/internal/engine/bell.h"
#include "timer_thread/internal/engine/planner.h"
#include "timer_thread/internal/store/pool.h"

namespace timer_thread::internal {

class Wakeup {
 public:
  // Producers round their marks down to `grain`, a power of two.
  Wakeup(const Pool& pool, std::unique_ptr<Bell> bell, Nanos grain)
      : pool_(pool), bell_(std::move(bell)), grain_(grain) {}

  // For producers, after P1.

  // True if steps P2 to P5 would do nothing.
  bool Covers(const Block& block, Nanos deadline) const {
    return ABSL_PREDICT_TRUE(block.mark->load() <= deadline) &&
           ABSL_PREDICT_TRUE(block.segment_mark->load() <= deadline) &&
           ABSL_PREDICT_TRUE(alarm_.promised.load() <= deadline);
  }

  // Steps P2 to P5. If true, the caller must Ring, which may be a system call.
  [[nodiscard]] bool Announce(const Block& block, Nanos deadline);
  void Ring() { bell_->Ring(alarm_); }

  // For the driver.

  void Awaken();

  // Steps D2 to D4 for each block from `first_block` on whose mark is within `horizon`, for as long
  // as `may_go_on`. `drain` returns the earliest deadline that it has left in the block. The result
  // is the first block that had to be left out.
  std::optional<uint32_t> DrainMarked(uint32_t first_block, Nanos horizon,
                                      absl::FunctionRef<bool()> may_go_on,
                                      absl::FunctionRef<Nanos(const Block&)> drain);

  // For a task that the driver has taken out of the queue again.
  void MarkAgain(const Block& block, Nanos deadline);

  void Plan(Nanos time);

  // For anyone.

  // For Stop.
  void Dismiss();

  Backlog backlog() const { return {EarliestMark(), marked_blocks_.load()}; }
  uint32_t marked_blocks() const { return marked_blocks_.load(); }
  const Alarm& alarm() const { return alarm_; }

 private:
  uint32_t MarkBlock(const Block& block, Nanos time);
  Nanos EarliestMark() const;

  const Pool& pool_;
  const std::unique_ptr<Bell> bell_;
  const Nanos grain_;

  alignas(64) Alarm alarm_;
  alignas(64) Atomic<uint32_t> marked_blocks_{0};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_WAKEUP_H_
