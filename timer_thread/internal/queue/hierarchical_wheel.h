// Not public. 256 near slots of one tick, and four levels of 64 slots, each 64 times as wide as
// the level below: 2^32 ticks in all. One last slot holds whatever is beyond that.
//
// An entry goes on the level of the highest digit in which its tick differs from the cursor. So
// the slots, laid end to end, are in time order, and no level wraps round. A slot cascades to the
// lower levels when its first entry is due.

#ifndef TIMER_THREAD_INTERNAL_QUEUE_HIERARCHICAL_WHEEL_H_
#define TIMER_THREAD_INTERNAL_QUEUE_HIERARCHICAL_WHEEL_H_

#include <utility>

#include "timer_thread/internal/queue/wheel.h"

namespace timer_thread::queue {

class HierarchicalWheel final : public Wheel {
 public:
  HierarchicalWheel(Nanos tick_length, IsStale is_stale)
      : Wheel(kBeyond + 1, tick_length, std::move(is_stale)) {}

 private:
  static constexpr size_t kNearSlots = 256;
  static constexpr size_t kLevelSlots = 64;
  static constexpr size_t kBeyond = kNearSlots + 4 * kLevelSlots;

  size_t SlotFor(Tick tick) const override {
    Tick difference = tick ^ cursor();
    if (difference < kNearSlots) return tick % kNearSlots;
    difference /= kNearSlots;
    tick /= kNearSlots;
    for (size_t level_start = kNearSlots; level_start < kBeyond; level_start += kLevelSlots) {
      if (difference < kLevelSlots) return level_start + tick % kLevelSlots;
      difference /= kLevelSlots;
      tick /= kLevelSlots;
    }
    return kBeyond;
  }

  Tick FindNextTick() const override {
    const size_t slot = NextOccupied(0);
    return slot <= kBeyond ? FirstTickIn(slot) : kNoTick;
  }
};

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_HIERARCHICAL_WHEEL_H_
