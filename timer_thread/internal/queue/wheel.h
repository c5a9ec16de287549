// Not public. What the two timing wheels share: slots, a bitmap of the occupied ones, and ticks.
//
// Tick n ends at n times the tick length. An entry belongs to the first tick that ends at or after
// its deadline, and is due when that tick ends: never early, and less than one tick late. A wheel
// does not tick. It goes straight to the next occupied tick, however far off that is.

#ifndef TIMER_THREAD_INTERNAL_QUEUE_WHEEL_H_
#define TIMER_THREAD_INTERNAL_QUEUE_WHEEL_H_

#include <cstdint>
#include <vector>

#include "timer_thread/internal/base/index_set.h"
#include "timer_thread/internal/queue/bag.h"
#include "timer_thread/internal/queue/chunked_queue.h"
#include "timer_thread/internal/queue/entry_heap.h"

namespace timer_thread::queue {

class Wheel : public ChunkedQueue {
 public:
  void Push(Entry entry, Nanos now) final;
  void Hasten(Nanos now) final;
  bool Sweep(size_t budget) final;
  void Shrink() final;
  size_t size() const final { return in_bags_ + overdue_.size(); }
  size_t memory_bytes() const final;

 protected:
  using Tick = uint64_t;
  static constexpr Tick kNoTick = ~Tick{0};

  Wheel(size_t slot_count, Nanos tick_length, IsStale is_stale);

  // The last tick that has expired. Every entry in a slot belongs to a later one.
  Tick cursor() const { return cursor_; }

  // The first occupied slot at or after `from`, or the number of slots.
  size_t NextOccupied(size_t from) const;

  // No entry of this occupied slot belongs to an earlier tick.
  Tick FirstTickIn(size_t slot) const { return TickOf(slots_[slot].earliest()); }

 private:
  // Where an entry of `tick` goes, given the present cursor.
  virtual size_t SlotFor(Tick tick) const = 0;

  // The least FirstTickIn of all slots, or kNoTick.
  virtual Tick FindNextTick() const = 0;

  size_t TakeDue(Nanos now, absl::Span<Entry> out) final;
  Nanos NextWork() final;

  Tick TickOf(Nanos deadline) const;
  Nanos EndOf(Tick tick) const;
  void File(Entry entry);
  void Vacate(size_t slot) { occupied_.Erase(static_cast<uint32_t>(slot)); }
  void ExpireNextTick();

  const Nanos tick_length_;
  const IsStale is_stale_;
  std::vector<Bag> slots_;
  internal::IndexSet occupied_;
  Tick cursor_ = 0;
  Tick next_tick_ = kNoTick;  // What FindNextTick would return.
  // What is left of the slot of the cursor's tick. The cursor waits until this is empty.
  Bag expired_;
  size_t in_bags_ = 0;
  EntryHeap overdue_;  // Entries that were already due when pushed wait for no tick.
  size_t sweep_from_ = 0;
};

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_WHEEL_H_
