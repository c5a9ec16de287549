#include "timer_thread/internal/queue/wheel.h"

#include <algorithm>
#include <utility>

namespace timer_thread::queue {
namespace {

// The work of one call, counted in entries that are filed again.
constexpr size_t kWorkPerCall = 1024;
// What it counts to find the next tick, which may look at every slot.
constexpr size_t kTickCost = 128;

}  // namespace

Wheel::Wheel(size_t slot_count, Nanos tick_length, IsStale is_stale)
    : ChunkedQueue(Bag::kChunkBytes),
      tick_length_(tick_length),
      is_stale_(std::move(is_stale)),
      slots_(slot_count),
      overdue_(allocator()) {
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
  File(entry);
  ++in_bags_;
}

void Wheel::File(Entry entry) {
  const Tick tick = TickOf(entry.deadline);
  const size_t slot = SlotFor(tick);
  slots_[slot].Push(entry, allocator());
  occupied_.Insert(static_cast<uint32_t>(slot));
  next_tick_ = std::min(next_tick_, tick);
}

size_t Wheel::NextOccupied(size_t from) const {
  return std::min<size_t>(occupied_.Next(static_cast<uint32_t>(from)), slots_.size());
}

size_t Wheel::TakeDue(Nanos now, absl::Span<Entry> out) {
  size_t count = 0;
  for (size_t work = 0; count < out.size() && work < kWorkPerCall;) {
    if (expired_.empty() && EndOf(next_tick_) <= now) {
      ExpireNextTick();
      work += kTickCost;
    } else if (!expired_.empty() && overdue_.earliest() > EndOf(cursor_)) {
      const Entry entry = expired_.Pop(allocator());
      if (entry.deadline <= EndOf(cursor_)) {
        out[count++] = entry;
        --in_bags_;
      } else {
        // For its next round in the hashed wheel, and on a lower level in the hierarchical one.
        File(entry);
        ++work;
      }
    } else if (!overdue_.empty()) {
      out[count++] = overdue_.Pop();
    } else {
      break;
    }
  }
  return count;
}

void Wheel::ExpireNextTick() {
  const size_t slot = SlotFor(next_tick_);
  expired_ = std::exchange(slots_[slot], Bag());
  Vacate(slot);
  cursor_ = next_tick_;
  next_tick_ = FindNextTick();
}

void Wheel::Hasten(Nanos now) {
  if (next_tick_ == kNoTick) return;
  const size_t slot = SlotFor(next_tick_);
  if (slots_[slot].earliest() > now) return;
  expired_ = std::exchange(slots_[slot], Bag());
  Vacate(slot);
  while (!expired_.empty()) {
    --in_bags_;
    Push(expired_.Pop(allocator()), now);
  }
  next_tick_ = FindNextTick();
}

Nanos Wheel::NextWork() {
  return std::min(overdue_.earliest(), EndOf(expired_.empty() ? next_tick_ : cursor_));
}

// It leaves out expired_ and overdue_, which the next calls of PopDue empty.
bool Wheel::Sweep(size_t budget) {
  for (; (sweep_from_ = NextOccupied(sweep_from_)) < slots_.size(); ++sweep_from_) {
    if (!slots_[sweep_from_].Sweep(is_stale_, allocator(), budget, in_bags_)) break;
    if (slots_[sweep_from_].empty()) Vacate(sweep_from_);
  }
  next_tick_ = FindNextTick();
  if (sweep_from_ < slots_.size()) return false;
  sweep_from_ = 0;
  return true;
}

void Wheel::Shrink() {
  overdue_.Shrink();
  ChunkedQueue::Shrink();
}

size_t Wheel::memory_bytes() const {
  return sizeof(*this) + slots_.size() * sizeof(Bag) + allocator().memory_bytes() +
         overdue_.memory_bytes();
}

}  // namespace timer_thread::queue
