// Not public. One wheel. An entry more than a revolution away shares its slot with nearer ones, and
// is passed over until its round comes.

#ifndef TIMER_THREAD_INTERNAL_QUEUE_HASHED_WHEEL_H_
#define TIMER_THREAD_INTERNAL_QUEUE_HASHED_WHEEL_H_

#include <algorithm>
#include <utility>

#include "timer_thread/internal/queue/wheel.h"

namespace timer_thread::queue {

class HashedWheel final : public Wheel {
 public:
  static constexpr size_t kSlots = 4096;

  HashedWheel(Nanos tick_length, IsStale is_stale)
      : Wheel(kSlots, tick_length, std::move(is_stale)) {}

 private:
  size_t SlotFor(Tick tick) const override { return tick % kSlots; }

  // Goes round once from the cursor. The first slot with an entry of this round has the answer.
  Tick FindNextTick() const override {
    const size_t start = SlotFor(cursor() + 1);
    Tick next = kNoTick;
    for (const auto& [from, to] : {std::pair(start, kSlots), std::pair(size_t{0}, start)}) {
      for (size_t slot = NextOccupied(from); slot < to; slot = NextOccupied(slot + 1)) {
        next = std::min(next, FirstTickIn(slot));
        if (next <= cursor() + kSlots) return next;
      }
    }
    return next;
  }
};

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_HASHED_WHEEL_H_
