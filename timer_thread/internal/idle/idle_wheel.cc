#include "timer_thread/internal/idle/idle_wheel.h"

#include <cassert>
#include <utility>

#include "absl/numeric/bits.h"

namespace timer_thread::internal {

IdleWheel::IdleWheel(uint32_t epochs, uint32_t first_generation, bool repeat)
    : slots_(first_generation), lists_(absl::bit_ceil(epochs + 1)), repeat_(repeat) {}

uint64_t IdleWheel::Add(uint64_t key) {
  const std::optional<IdleSlots::Lease> lease = slots_.Take();
  if (!lease) return 0;
  IdleSlot& slot = slots_[lease->index];
  const uint32_t epoch = epoch_.load();
  slot.key = key;
  Link(lease->index, epoch);
  peak_in_lap_ = std::max(peak_in_lap_, size_.fetch_add(1) + 1);
  slot.state.store(kTracked | Pack(lease->generation, epoch));
  return Pack(lease->generation, lease->index);
}

CancelResult IdleWheel::Remove(uint64_t handle) {
  IdleSlot* slot = SlotOf(handle);
  if (slot == nullptr) return CancelResult::kNotFound;
  uint64_t state = slot->state.load();
  while (Has(kTracked, handle, state)) {
    if (!slot->state.compare_exchange_strong(state, state & ~kTracked)) continue;
    size_.fetch_sub(1);
    if ((state & kReporting) != 0) break;
    PushEnded(Low(handle));
    return CancelResult::kCancelled;
  }
  return Has(kReporting, handle, state) ? CancelResult::kRunning : CancelResult::kNotFound;
}

bool IdleWheel::Reporting(uint64_t handle) const {
  const IdleSlot* slot = SlotOf(handle);
  return slot != nullptr && Has(kReporting, handle, slot->state.load());
}

void IdleWheel::EndReport(const Report& report) {
  const uint64_t state = slots_[report.index].state.fetch_sub(kReporting);
  assert((state & kReporting) != 0);
  if ((state & kTracked) == 0) PushEnded(report.index);
}

void IdleWheel::PushEnded(uint32_t index) {
  uint32_t top = ended_.load();
  do {
    slots_[index].next_ended = top;
  } while (!ended_.compare_exchange_strong(top, index));
}

// Only one thread pops, so the top cannot leave and come back between the load and the CAS.
bool IdleWheel::CollectOne() {
  uint32_t index = ended_.load();
  if (index == kNoIndex) return false;
  while (!ended_.compare_exchange_strong(index, slots_[index].next_ended)) continue;
  Unlink(slots_[index]);
  slots_.Free(index);
  return true;
}

bool IdleWheel::EndEpoch() {
  const uint32_t next = epoch_.load() + 1;
  if (next - oldest_ == lists_.size()) return false;
  epoch_.store(next);
  return true;
}

Nanos IdleWheel::NextDue() {
  const uint32_t epoch = epoch_.load();
  while (oldest_ != epoch && ListOf(oldest_).head == kNoIndex) ++oldest_;
  return oldest_ == epoch ? kNever : ListOf(oldest_).due;
}

std::optional<IdleWheel::Report> IdleWheel::ExpireOne() {
  return Visit(ListOf(oldest_).head, ListOf(oldest_).due);
}

IdleWheel::SweepStep IdleWheel::SweepOne(Nanos horizon) {
  uint32_t index = slots_.NextTaken(sweep_from_);
  if (index == kNoIndex) {
    peak_in_previous_lap_ = std::exchange(peak_in_lap_, size_.load());
    index = slots_.NextTaken(0);
    if (index == kNoIndex) return {};
  }
  sweep_from_ = index + 1;
  return {Visit(index, horizon), slots_.IsFirstVisit(index)};
}

std::optional<IdleWheel::Report> IdleWheel::Visit(uint32_t index, Nanos horizon) {
  IdleSlot& slot = slots_[index];
  const uint32_t epoch = epoch_.load();
  uint64_t state = slot.state.load();
  assert((state & kReporting) == 0);
  // A report that repeats counts as a touch.
  const uint64_t expired = kReporting | (repeat_ ? Pack(High(state), epoch) : state & ~kTracked);
  const bool silent =
      (state & kTracked) != 0 && Low(state) != epoch && ListOf(Low(state)).due <= horizon;
  const bool expires = silent && slot.state.compare_exchange_strong(state, expired);
  if (expires) state = expired;

  if ((state & kTracked) == 0) {
    Unlink(slot);
  } else if (Low(state) != slot.filed_under) {
    Unlink(slot);
    Link(index, Low(state));
  }
  if (!expires) return std::nullopt;
  if (!repeat_) size_.fetch_sub(1);
  return Report{index, slot.key};
}

void IdleWheel::Link(uint32_t index, uint32_t epoch) {
  IdleSlot& slot = slots_[index];
  uint32_t& head = ListOf(epoch).head;
  slot.filed_under = epoch;
  slot.previous = kNoIndex;
  slot.next = head;
  if (head != kNoIndex) slots_[head].previous = index;
  head = index;
}

void IdleWheel::Unlink(IdleSlot& slot) {
  if (slot.previous == kUnlinked) return;
  if (slot.next != kNoIndex) slots_[slot.next].previous = slot.previous;
  (slot.previous != kNoIndex ? slots_[slot.previous].next : ListOf(slot.filed_under).head) =
      slot.next;
  slot.previous = kUnlinked;
}

}  // namespace timer_thread::internal
