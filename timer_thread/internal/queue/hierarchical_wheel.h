// Not public. Five levels of 128 slots. A slot of the lowest level is one tick wide, and each level
// is 64 times as wide as the one below: over 2^30 ticks in all. One last slot holds what is beyond.
//
// Each level is a ring that covers two slots of the level above: the one with the cursor, and the
// next. An entry goes on the lowest level that covers it. A small slot cascades to the lower levels
// when its first entry is due. A large one would then make that entry late, so it cascades in
// steps, starting one slot's width before its time. That is what the second half of each ring is
// for.

#ifndef TIMER_THREAD_INTERNAL_QUEUE_HIERARCHICAL_WHEEL_H_
#define TIMER_THREAD_INTERNAL_QUEUE_HIERARCHICAL_WHEEL_H_

#include <algorithm>
#include <utility>

#include "timer_thread/internal/queue/wheel.h"

namespace timer_thread::queue {

class HierarchicalWheel final : public Wheel {
 public:
  HierarchicalWheel(Nanos tick_length, IsStale is_stale)
      : Wheel(kBeyond + 1, tick_length, std::move(is_stale)) {}

 private:
  static constexpr size_t kLevels = 5;
  static constexpr size_t kLevelBits = 6;
  static constexpr size_t kLevelSlots = size_t{2} << kLevelBits;
  static constexpr size_t kBeyond = kLevels * kLevelSlots;

  // A position counts the slot widths of its level since tick 0.
  static Tick PositionOf(Tick tick, size_t level) { return tick >> (level * kLevelBits); }
  static size_t SlotAt(Tick position, size_t level) {
    return level * kLevelSlots + position % kLevelSlots;
  }

  size_t SlotFor(Tick tick) const override {
    for (size_t level = 0; level < kLevels; ++level) {
      if (PositionOf(tick, level + 1) <= PositionOf(cursor(), level + 1) + 1) {
        return SlotAt(PositionOf(tick, level), level);
      }
    }
    return kBeyond;
  }

  // The first occupied slot of the ring from the cursor on, or kBeyond.
  size_t FirstSlotOf(size_t level) const {
    const size_t begin = level * kLevelSlots;
    size_t index = NextOccupied(SlotAt(PositionOf(cursor(), level), level));
    if (index >= begin + kLevelSlots) index = NextOccupied(begin);
    return index < begin + kLevelSlots ? index : kBeyond;
  }

  size_t FindFirstSlot() const override {
    size_t first = kBeyond;
    for (size_t level = 0; level < kLevels; ++level) {
      const size_t index = FirstSlotOf(level);
      if (slot(index).earliest() < slot(first).earliest()) first = index;
    }
    return first;
  }

  // It looks at the first occupied slot of each level and at the one after it. Later slots do not
  // start to cascade before the first is due.
  Cascade NextCascade(size_t large) const override {
    Cascade next;
    for (size_t level = 1; level < kLevels; ++level) {
      const size_t first = FirstSlotOf(level);
      if (first == kBeyond) continue;
      Tick position = PositionOf(FirstTickIn(first), level);
      if (slot(first).size() <= large) ++position;
      const size_t index = SlotAt(position, level);
      const Tick tick = std::max(cursor(), (position - 1) << (level * kLevelBits));
      if (slot(index).size() > large && tick < next.tick) next = {tick, index};
    }
    return next;
  }
};

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_HIERARCHICAL_WHEEL_H_
