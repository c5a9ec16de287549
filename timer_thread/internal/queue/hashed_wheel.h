// Not public. One wheel. An entry more than a revolution away shares its slot with nearer ones, and
// is passed over until its round comes.

#ifndef TIMER_THREAD_INTERNAL_QUEUE_HASHED_WHEEL_H_
#define TIMER_THREAD_INTERNAL_QUEUE_HASHED_WHEEL_H_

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

  // Goes round once from the cursor. It can stop at the first slot with an entry of this round.
  size_t FindFirstSlot() const override {
    const size_t start = SlotFor(cursor() + 1);
    size_t first = start;
    for (const auto& [from, to] : {std::pair(start, kSlots), std::pair(size_t{0}, start)}) {
      for (size_t index = NextOccupied(from); index < to; index = NextOccupied(index + 1)) {
        if (slot(index).earliest() < slot(first).earliest()) first = index;
        if (FirstTickIn(index) <= cursor() + kSlots) return first;
      }
    }
    return first;
  }
};

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_HASHED_WHEEL_H_
