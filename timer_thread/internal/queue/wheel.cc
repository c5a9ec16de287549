#include "timer_thread/internal/queue/wheel.h"

#include <algorithm>
#include <utility>

#include "absl/numeric/bits.h"

namespace timer_thread::queue {

Wheel::Wheel(size_t slot_count, Nanos tick_length, IsStale is_stale)
    : tick_length_(tick_length),
      is_stale_(std::move(is_stale)),
      slots_(slot_count),
      occupied_((slot_count + 63) / 64) {}

Wheel::Tick Wheel::TickOf(Nanos deadline) const {
  return static_cast<Tick>((deadline - 1) / tick_length_ + 1);
}

Nanos Wheel::EndOf(Tick tick) const {
  Nanos end = 0;
  return __builtin_mul_overflow(tick, tick_length_, &end) ? kNever : end;
}

void Wheel::Push(Entry entry, Nanos now) {
  if (entry.deadline <= now) return overdue_.Push(entry);
  const Tick tick = TickOf(entry.deadline);
  File(entry, tick);
  next_tick_ = std::min(next_tick_, tick);
  ++in_bags_;
}

void Wheel::File(Entry entry, Tick tick) {
  const size_t slot = SlotFor(tick);
  if (slots_[slot].empty()) {
    occupied_[slot / 64] |= uint64_t{1} << slot % 64;
    ++occupied_count_;
  }
  slots_[slot].Push(entry);
}

void Wheel::Vacate(size_t slot) {
  occupied_[slot / 64] &= ~(uint64_t{1} << slot % 64);
  --occupied_count_;
}

size_t Wheel::NextOccupied(size_t from) const {
  uint64_t wanted = ~uint64_t{0} << from % 64;
  for (size_t word = from / 64; word < occupied_.size(); ++word) {
    const uint64_t found = occupied_[word] & std::exchange(wanted, ~uint64_t{0});
    if (found != 0) return word * 64 + static_cast<size_t>(absl::countr_zero(found));
  }
  return slots_.size();
}

size_t Wheel::PopDue(Nanos now, absl::Span<Entry> out) {
  size_t count = 0;
  while (count < out.size()) {
    if (expired_.empty() && EndOf(next_tick_) <= now) {
      ExpireNextTick();
    } else if (!expired_.empty() && overdue_.earliest() > EndOf(cursor_)) {
      out[count++] = expired_.Pop();
      --in_bags_;
    } else if (!overdue_.empty()) {
      out[count++] = overdue_.Pop();
    } else {
      break;
    }
  }
  return count;
}

// Entries of later ticks are filed again: for their next round in the hashed wheel, and on a lower
// level in the hierarchical one.
void Wheel::ExpireNextTick() {
  const size_t slot = SlotFor(next_tick_);
  Bag entries = std::exchange(slots_[slot], Bag());
  Vacate(slot);
  cursor_ = next_tick_;
  const Nanos end = EndOf(cursor_);
  if (entries.latest() <= end) std::swap(entries, expired_);
  while (!entries.empty()) {
    const Entry entry = entries.Pop();
    if (entry.deadline <= end) {
      expired_.Push(entry);
    } else {
      File(entry, TickOf(entry.deadline));
    }
  }
  next_tick_ = FindNextTick();
}

Nanos Wheel::NextWake() {
  return std::min(overdue_.earliest(), EndOf(expired_.empty() ? next_tick_ : cursor_));
}

bool Wheel::Sweep(size_t budget) {
  for (; (sweep_from_ = NextOccupied(sweep_from_)) < slots_.size(); ++sweep_from_) {
    if (!slots_[sweep_from_].Sweep(is_stale_, budget, in_bags_)) break;
    if (slots_[sweep_from_].empty()) Vacate(sweep_from_);
  }
  next_tick_ = FindNextTick();
  if (sweep_from_ < slots_.size()) return false;
  sweep_from_ = 0;
  return true;
}

size_t Wheel::memory_bytes() const {
  return sizeof(*this) + slots_.size() * sizeof(Bag) + occupied_count_ * Bag::kOverheadBytes +
         in_bags_ * sizeof(Entry) + overdue_.memory_bytes();
}

}  // namespace timer_thread::queue
