// The two timing wheels. Wheel is what they share: slots, a bitmap of the occupied ones, and ticks.
//
// Tick n ends at n times the tick length. An entry belongs to the first tick that ends at or after
// its deadline, and is due when that tick ends: never early, and less than one tick late. A wheel
// does not tick. It goes straight to the next occupied tick, however far off that is.

#include <algorithm>
#include <cassert>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "timer_thread/internal/base/index_set.h"
#include "timer_thread/internal/queue/bag.h"
#include "timer_thread/internal/queue/chunk_allocator.h"
#include "timer_thread/internal/queue/entry_heap.h"
#include "timer_thread/internal/queue/make_queue.h"

namespace timer_thread::queue {
namespace {

// The work of one call, counted in entries that are inserted again.
constexpr size_t kWorkPerCall = 1024;
// The work that FindFirstSlot counts for, since it may look at every slot.
constexpr size_t kTickCost = 128;

class Wheel : public Queue {
 public:
  void Push(Entry entry, Nanos now) final {
    if (entry.deadline <= now) return overdue_.Push(entry);
    Insert(entry);
    ++in_bags_;
  }

  size_t PopDue(Nanos now, absl::Span<Entry> out) final {
    size_t count = 0;
    for (size_t work = 0; count < out.size() && work < kWorkPerCall;) {
      if (expired_.empty() && EndOf(FirstTickIn(first_slot_)) <= now) {
        cursor_ = FirstTickIn(first_slot_);
        TakeFirstSlot();
        first_slot_ = FindFirstSlot();
        work += kTickCost;
      } else if (!expired_.empty() && overdue_.earliest() > EndOf(cursor_)) {
        const Entry entry = expired_.Pop(allocator_);
        if (entry.deadline <= EndOf(cursor_)) {
          out[count++] = entry;
          --in_bags_;
        } else {
          // The hashed wheel keeps it for a later round, and the hierarchical one on a lower level.
          Insert(entry);
          ++work;
        }
      } else if (!overdue_.empty()) {
        out[count++] = overdue_.Pop();
      } else {
        if (count == 0 && work == 0) CascadeAhead(now);
        break;
      }
    }
    return count;
  }

  Nanos NextWake() final {
    const Tick next = expired_.empty() ? FirstTickIn(first_slot_) : cursor_;
    return std::min(overdue_.earliest(), EndOf(std::min(next, NextCascade(kWorkPerCall).tick)));
  }

  void Hasten(Nanos now) final {
    while (slots_[first_slot_].earliest() <= now) {
      TakeFirstSlot();
      for (; !expired_.empty(); --in_bags_) Push(expired_.Pop(allocator_), now);
      first_slot_ = FindFirstSlot();
    }
  }

  // It leaves out expired_ and overdue_, which the next calls of PopDue empty.
  bool Sweep(size_t budget) final {
    for (; (sweep_from_ = NextOccupied(sweep_from_)) < slots_.size(); ++sweep_from_) {
      if (!slots_[sweep_from_].Sweep(is_stale_, allocator_, budget, in_bags_)) break;
      if (slots_[sweep_from_].empty()) Vacate(sweep_from_);
    }
    first_slot_ = FindFirstSlot();
    if (sweep_from_ < slots_.size()) return false;
    sweep_from_ = 0;
    return true;
  }

  void Shrink() final {
    overdue_.Shrink();
    allocator_.ReleaseEmptyArenas(kShrinkStepBytes);
  }

  size_t size() const final { return in_bags_ + overdue_.size(); }

  size_t memory_bytes() const final {
    return sizeof(*this) + slots_.size() * sizeof(Bag) + allocator_.memory_bytes() +
           overdue_.memory_bytes();
  }

 protected:
  using Tick = uint64_t;
  static constexpr Tick kNoTick = ~Tick{0};

  // Once the cursor is at `tick`, SlotFor puts the entries of `slot` on lower levels.
  struct Cascade {
    Tick tick = kNoTick;
    size_t slot = 0;
  };

  Wheel(size_t slot_count, Nanos tick_length, IsStale is_stale)
      : tick_length_(tick_length),
        is_stale_(std::move(is_stale)),
        slots_(slot_count),
        overdue_(allocator_) {
    occupied_.Cover(static_cast<uint32_t>(slot_count - 1));
  }

  // The tick that the wheel has reached. No entry in a slot belongs to an earlier one.
  Tick cursor() const { return cursor_; }

  const Bag& slot(size_t index) const { return slots_[index]; }

  // The first occupied slot at or after `from`, or the number of slots.
  size_t NextOccupied(size_t from) const {
    return std::min<size_t>(occupied_.Next(static_cast<uint32_t>(from)), slots_.size());
  }

  // No entry of this slot belongs to an earlier tick.
  Tick FirstTickIn(size_t index) const { return TickOf(slots_[index].earliest()); }

 private:
  // Where an entry of `tick` goes, given the present cursor.
  virtual size_t SlotFor(Tick tick) const = 0;

  // The slot with the least Bag::earliest(). Any slot will do if all are empty.
  virtual size_t FindFirstSlot() const = 0;

  // The earliest cascade that a slot of more than `large` entries should start ahead of its time.
  virtual Cascade NextCascade(size_t /*large*/) const { return {}; }

  Tick TickOf(Nanos deadline) const { return static_cast<Tick>((deadline - 1) / tick_length_ + 1); }

  Nanos EndOf(Tick tick) const {
    Nanos end = 0;
    return __builtin_mul_overflow(tick, tick_length_, &end) ? kNever : end;
  }

  void Insert(Entry entry) {
    const size_t index = SlotFor(TickOf(entry.deadline));
    if (entry.deadline < slots_[first_slot_].earliest()) first_slot_ = index;
    slots_[index].Push(entry, allocator_);
    occupied_.Insert(static_cast<uint32_t>(index));
  }

  void Vacate(size_t index) { occupied_.Erase(static_cast<uint32_t>(index)); }

  // Afterwards the caller must update first_slot_.
  void TakeFirstSlot() {
    assert(expired_.empty());
    expired_ = std::exchange(slots_[first_slot_], Bag());
    Vacate(first_slot_);
  }

  // For a call of PopDue in which nothing is due, so that the cursor may move up to `now`.
  void CascadeAhead(Nanos now) {
    const Cascade cascade = NextCascade(kWorkPerCall);
    if (EndOf(cascade.tick) > now) return;
    cursor_ = static_cast<Tick>(now / tick_length_);
    assert(cursor_ < FirstTickIn(first_slot_) && slots_[cascade.slot].size() > kWorkPerCall);
    for (size_t i = 0; i < kWorkPerCall; ++i) Insert(slots_[cascade.slot].Pop(allocator_));
  }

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

// One wheel. An entry more than a revolution away shares its slot with nearer ones, and is passed
// over until its round comes.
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

// Five levels of 128 slots. A slot of the lowest level is one tick wide, and each level is 64 times
// as wide as the one below: over 2^30 ticks in all. One last slot holds what is beyond.
//
// Each level is a ring that covers two slots of the level above: the one with the cursor, and the
// next. An entry goes on the lowest level that covers it. A small slot cascades to the lower levels
// when its first entry is due. A large one would then make that entry late, so it cascades in
// steps, starting one slot's width before its time. That is what the second half of each ring is
// for.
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

}  // namespace

std::unique_ptr<Queue> MakeHashedWheel(Nanos tick_length, IsStale is_stale) {
  return std::make_unique<HashedWheel>(tick_length, std::move(is_stale));
}

std::unique_ptr<Queue> MakeHierarchicalWheel(Nanos tick_length, IsStale is_stale) {
  return std::make_unique<HierarchicalWheel>(tick_length, std::move(is_stale));
}

}  // namespace timer_thread::queue
