// The two timing wheels. Wheel is what they share: slots, a bitmap of the occupied ones, and ticks.
//
// Tick n ends at n times the tick length. An entry belongs to the first tick that ends at or after
// its deadline, and is due when that tick ends: never early, and less than one tick late. A wheel
// does not tick. It goes straight to the next occupied tick, however far off that is.

#include <algorithm>
#include <cassert>
#include <cstdint>
#include <memory>
#include <set>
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
      if (expired_.empty() && EndOf(first_tick_) <= now) {
        cursor_ = first_tick_;
        TakeFirstSlot();
        UpdateFirstSlot();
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
    const Tick next = std::min(expired_.empty() ? first_tick_ : cursor_, NextCascadeTick());
    return std::min(overdue_.earliest(), EndOf(next));
  }

  void Hasten(Nanos now) final {
    while (slots_[first_slot_].earliest() <= now) {
      TakeFirstSlot();
      for (; !expired_.empty(); --in_bags_) Push(expired_.Pop(allocator_), now);
      UpdateFirstSlot();
    }
  }

  // It leaves out expired_ and overdue_, which the next calls of PopDue empty.
  bool Sweep(size_t budget) final {
    for (; (sweep_from_ = NextOccupied(sweep_from_)) < slots_.size(); ++sweep_from_) {
      if (!slots_[sweep_from_].Sweep(is_stale_, allocator_, budget, in_bags_)) break;
      if (slots_[sweep_from_].empty()) Vacate(sweep_from_);
    }
    UpdateFirstSlot();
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

  Wheel(size_t slot_count, Nanos tick_length, IsStale is_stale)
      : tick_length_(tick_length),
        is_stale_(std::move(is_stale)),
        slots_(slot_count),
        overdue_(allocator_) {
    occupied_.Cover(static_cast<uint32_t>(slot_count - 1));
  }

  // The tick that the wheel has reached. No entry in a slot belongs to an earlier one.
  Tick cursor() const { return cursor_; }

  // Of two slots, the one with the earlier deadline; `a` if they tie.
  size_t Earlier(size_t a, size_t b) const {
    return slots_[b].earliest() < slots_[a].earliest() ? b : a;
  }

  // The first occupied slot at or after `from`, or the number of slots.
  size_t NextOccupied(size_t from) const {
    return std::min<size_t>(occupied_.Next(static_cast<uint32_t>(from)), slots_.size());
  }

  // No entry of this slot belongs to an earlier tick.
  Tick FirstTickIn(size_t index) const { return TickOf(slots_[index].earliest()); }

 private:
  // Where a new entry of `tick` goes, given the present cursor. It may note that for FindFirstSlot.
  virtual size_t SlotFor(Tick tick) = 0;

  // The slot with the least Bag::earliest(). Any slot will do if all are empty.
  virtual size_t FindFirstSlot() = 0;

  // Once the cursor is at this tick, SlotFor puts the entries of the slot on lower levels.
  virtual Tick CascadeTickOf(size_t /*occupied_slot*/) const { return kNoTick; }

  Tick TickOf(Nanos deadline) const { return static_cast<Tick>((deadline - 1) / tick_length_ + 1); }

  Nanos EndOf(Tick tick) const {
    Nanos end = 0;
    return __builtin_mul_overflow(tick, tick_length_, &end) ? kNever : end;
  }

  void Insert(Entry entry) {
    const Tick tick = TickOf(entry.deadline);
    const size_t index = SlotFor(tick);
    if (entry.deadline < slots_[first_slot_].earliest()) {
      first_slot_ = index;
      first_tick_ = tick;
    }
    Bag& bag = slots_[index];
    bag.Push(entry, allocator_);
    if (bag.size() == 1) occupied_.Insert(static_cast<uint32_t>(index));
    const Tick cascade_tick = bag.size() == kWorkPerCall + 1 ? CascadeTickOf(index) : kNoTick;
    if (cascade_tick != kNoTick) large_slots_.emplace(cascade_tick, index);
  }

  void UpdateFirstSlot() {
    first_slot_ = FindFirstSlot();
    first_tick_ = FirstTickIn(first_slot_);
  }

  void Vacate(size_t index) { occupied_.Erase(static_cast<uint32_t>(index)); }

  // Afterwards the caller must call UpdateFirstSlot.
  void TakeFirstSlot() {
    assert(expired_.empty());
    expired_ = std::exchange(slots_[first_slot_], Bag());
    Vacate(first_slot_);
  }

  // When the first of large_slots_ should cascade. It drops those that have shrunk or been reused.
  Tick NextCascadeTick() {
    for (; !large_slots_.empty(); large_slots_.erase(large_slots_.begin())) {
      const auto [tick, index] = *large_slots_.begin();
      if (slots_[index].size() > kWorkPerCall && CascadeTickOf(index) == tick) return tick;
    }
    return kNoTick;
  }

  // For a call of PopDue in which nothing is due, so that the cursor may move up to `now`.
  void CascadeAhead(Nanos now) {
    if (EndOf(NextCascadeTick()) > now) return;
    cursor_ = static_cast<Tick>(now / tick_length_);
    assert(cursor_ < first_tick_);
    Bag& bag = slots_[large_slots_.begin()->second];
    for (size_t i = 0; i < kWorkPerCall; ++i) Insert(bag.Pop(allocator_));
  }

  const Nanos tick_length_;
  const IsStale is_stale_;
  ChunkAllocator allocator_{Bag::kChunkBytes};
  std::vector<Bag> slots_;
  internal::IndexSet occupied_;
  Tick cursor_ = 0;
  size_t first_slot_ = 0;      // What FindFirstSlot would return.
  Tick first_tick_ = kNoTick;  // Of that slot.
  // The slots that have outgrown the work of one call, each with its CascadeTickOf at that time.
  std::set<std::pair<Tick, size_t>> large_slots_;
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
  size_t SlotFor(Tick tick) override { return tick % kSlots; }

  // Goes round once from the cursor. It can stop at the first slot with an entry of this round.
  size_t FindFirstSlot() override {
    const size_t start = SlotFor(cursor() + 1);
    size_t first = start;
    for (const auto& [from, to] : {std::pair(start, kSlots), std::pair(size_t{0}, start)}) {
      for (size_t index = NextOccupied(from); index < to; index = NextOccupied(index + 1)) {
        first = Earlier(first, index);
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

  size_t SlotFor(Tick tick) override {
    for (size_t level = 0; level < kLevels; ++level) {
      if (PositionOf(tick, level + 1) <= PositionOf(cursor(), level + 1) + 1) {
        return SlotAt(PositionOf(tick, level), level);
      }
      first_upper_tick_ = std::min(first_upper_tick_, tick);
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

  size_t FindFirstSlot() override {
    const size_t lowest = FirstSlotOf(0);
    if (FirstTickIn(lowest) < first_upper_tick_) return lowest;
    size_t upper = kBeyond;
    for (size_t level = 1; level < kLevels; ++level) upper = Earlier(upper, FirstSlotOf(level));
    first_upper_tick_ = FirstTickIn(upper);
    return Earlier(upper, lowest);
  }

  Tick CascadeTickOf(size_t index) const override {
    const size_t level = index / kLevelSlots;
    if (level == 0 || level == kLevels) return kNoTick;
    return (PositionOf(FirstTickIn(index), level) - 1) << (level * kLevelBits);
  }

  // No entry above the lowest level belongs to an earlier tick.
  Tick first_upper_tick_ = kNoTick;
};

}  // namespace

std::unique_ptr<Queue> MakeHashedWheel(Nanos tick_length, IsStale is_stale) {
  return std::make_unique<HashedWheel>(tick_length, std::move(is_stale));
}

std::unique_ptr<Queue> MakeHierarchicalWheel(Nanos tick_length, IsStale is_stale) {
  return std::make_unique<HierarchicalWheel>(tick_length, std::move(is_stale));
}

}  // namespace timer_thread::queue
