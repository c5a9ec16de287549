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
#include "timer_thread/internal/queue/chunk_allocator.h"
#include "timer_thread/internal/queue/entry_heap.h"
#include "timer_thread/internal/queue/queue.h"

namespace timer_thread::queue {

class Wheel : public Queue {
 public:
  void Push(Entry entry, Nanos now) final;
  size_t PopDue(Nanos now, absl::Span<Entry> out) final;
  Nanos NextWake() final;
  void Hasten(Nanos now) final;
  bool Sweep(size_t budget) final;
  void Shrink() final;
  size_t size() const final { return in_bags_ + overdue_.size(); }
  size_t memory_bytes() const final;

 protected:
  using Tick = uint64_t;
  static constexpr Tick kNoTick = ~Tick{0};

  // Once the cursor is at `tick`, SlotFor puts the entries of `slot` on lower levels.
  struct Cascade {
    Tick tick = kNoTick;
    size_t slot = 0;
  };

  Wheel(size_t slot_count, Nanos tick_length, IsStale is_stale);

  // The tick that the wheel has reached. No entry in a slot belongs to an earlier one.
  Tick cursor() const { return cursor_; }

  const Bag& slot(size_t index) const { return slots_[index]; }

  // The first occupied slot at or after `from`, or the number of slots.
  size_t NextOccupied(size_t from) const;

  // No entry of this slot belongs to an earlier tick.
  Tick FirstTickIn(size_t index) const { return TickOf(slots_[index].earliest()); }

 private:
  // Where an entry of `tick` goes, given the present cursor.
  virtual size_t SlotFor(Tick tick) const = 0;

  // The slot with the least Bag::earliest(). Any slot will do if all are empty.
  virtual size_t FindFirstSlot() const = 0;

  // The earliest cascade that a slot of more than `large` entries should start ahead of its time.
  virtual Cascade NextCascade(size_t /*large*/) const { return {}; }

  Tick TickOf(Nanos deadline) const;
  Nanos EndOf(Tick tick) const;
  void Insert(Entry entry);
  void Vacate(size_t index) { occupied_.Erase(static_cast<uint32_t>(index)); }
  void TakeFirstSlot();
  void CascadeAhead(Nanos now);

  const Nanos tick_length_;
  const IsStale is_stale_;
  ChunkAllocator allocator_{Bag::kChunkBytes};
  std::vector<Bag> slots_;
  internal::IndexSet occupied_;
  Tick cursor_ = 0;
  size_t first_slot_ = 0;  // What FindFirstSlot would return.
  // What is left of the slot that was taken last. The cursor does not move until this is empty.
  Bag expired_;
  size_t in_bags_ = 0;
  EntryHeap overdue_;  // Entries that were already due when pushed wait for no tick.
  size_t sweep_from_ = 0;
};

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_WHEEL_H_
