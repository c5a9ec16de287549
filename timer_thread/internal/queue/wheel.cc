#include "timer_thread/internal/queue/wheel.h"

#include <algorithm>
#include <cassert>
#include <utility>

namespace timer_thread::queue {
namespace {

// The work of one call, counted in entries that are inserted again.
constexpr size_t kWorkPerCall = 1024;
// The work that FindFirstSlot counts for, since it may look at every slot.
constexpr size_t kTickCost = 128;

}  // namespace

Wheel::Wheel(size_t slot_count, Nanos tick_length, IsStale is_stale)
    : tick_length_(tick_length),
      is_stale_(std::move(is_stale)),
      slots_(slot_count),
      overdue_(allocator_) {
  occupied_.Cover(static_cast<uint32_t>(slot_count - 1));
}

Wheel::Tick Wheel::TickOf(Nanos deadline) const {
  return static_cast<Tick>((deadline - 1) / tick_length_ + 1);
}

Nanos Wheel::EndOf(Tick tick) const {
  Nanos end = 0;
  return __builtin_mul_overflow(tick, tick_length_, &end) ? kNever : end;
}

void Wheel::Push(Entry entry, Nanos now) {
  if (entry.deadline <= now) return overdue_.Push(entry);
  Insert(entry);
  ++in_bags_;
}

void Wheel::Insert(Entry entry) {
  const size_t index = SlotFor(TickOf(entry.deadline));
  if (entry.deadline < slots_[first_slot_].earliest()) first_slot_ = index;
  slots_[index].Push(entry, allocator_);
  occupied_.Insert(static_cast<uint32_t>(index));
}

size_t Wheel::NextOccupied(size_t from) const {
  return std::min<size_t>(occupied_.Next(static_cast<uint32_t>(from)), slots_.size());
}

size_t Wheel::PopDue(Nanos now, absl::Span<Entry> out) {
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

// Afterwards the caller must update first_slot_.
void Wheel::TakeFirstSlot() {
  assert(expired_.empty());
  expired_ = std::exchange(slots_[first_slot_], Bag());
  Vacate(first_slot_);
}

// For a call of PopDue in which nothing is due, so that the cursor may move up to `now`.
void Wheel::CascadeAhead(Nanos now) {
  const Cascade cascade = NextCascade(kWorkPerCall);
  if (EndOf(cascade.tick) > now) return;
  cursor_ = static_cast<Tick>(now / tick_length_);
  assert(cursor_ < FirstTickIn(first_slot_) && slots_[cascade.slot].size() > kWorkPerCall);
  for (size_t i = 0; i < kWorkPerCall; ++i) Insert(slots_[cascade.slot].Pop(allocator_));
}

void Wheel::Hasten(Nanos now) {
  while (slots_[first_slot_].earliest() <= now) {
    TakeFirstSlot();
    for (; !expired_.empty(); --in_bags_) Push(expired_.Pop(allocator_), now);
    first_slot_ = FindFirstSlot();
  }
}

Nanos Wheel::NextWake() {
  const Tick next = expired_.empty() ? FirstTickIn(first_slot_) : cursor_;
  return std::min(overdue_.earliest(), EndOf(std::min(next, NextCascade(kWorkPerCall).tick)));
}

// It leaves out expired_ and overdue_, which the next calls of PopDue empty.
bool Wheel::Sweep(size_t budget) {
  for (; (sweep_from_ = NextOccupied(sweep_from_)) < slots_.size(); ++sweep_from_) {
    if (!slots_[sweep_from_].Sweep(is_stale_, allocator_, budget, in_bags_)) break;
    if (slots_[sweep_from_].empty()) Vacate(sweep_from_);
  }
  first_slot_ = FindFirstSlot();
  if (sweep_from_ < slots_.size()) return false;
  sweep_from_ = 0;
  return true;
}

void Wheel::Shrink() {
  overdue_.Shrink();
  allocator_.ReleaseEmptyArenas(kShrinkStepBytes);
}

size_t Wheel::memory_bytes() const {
  return sizeof(*this) + slots_.size() * sizeof(Bag) + allocator_.memory_bytes() +
         overdue_.memory_bytes();
}

}  // namespace timer_thread::queue
