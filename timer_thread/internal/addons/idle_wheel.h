// Not public. Which connections have been silent since when. It has no timer and no clock. Any
// thread may Touch; all else is for one thread at a time.
//
// Time is cut into numbered epochs. A slot's state is one word, {generation, stamp}: the generation
// is odd while a connection is in the slot, and the stamp is the epoch of its last touch. A handle
// is {generation, index}.
//
// Never early. An epoch gets its due time only after it has ended:
//
//   Touch                            the tick
//   T1  loads the state
//   T2  loads epoch_, and sees e
//                                    E1  stores e + 1 in epoch_
//                                    E2  reads the clock; e is due one limit later
//   T3  CAS of the stamp to e
//
// Whatever stamps e has begun before E1, and so before the time of E2, however late the tick is.
//
// Who wins. Expiry is a CAS from the stamp that is due to the next generation. Either it or T3
// fails. A touch that skips T3, as the stamp is e already, has seen at T2 that e is not yet due.
//
// Lists. Each connection is in the list of one epoch, and a touch leaves it there. T2 follows T1,
// so stamps only rise: oldest_ <= filed_under <= stamp <= epoch_. When a list comes due, each
// member either expires or moves to the list of its stamp.

#ifndef TIMER_THREAD_INTERNAL_ADDONS_IDLE_WHEEL_H_
#define TIMER_THREAD_INTERNAL_ADDONS_IDLE_WHEEL_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/numeric/bits.h"
#include "timer_thread/internal/addons/idle_slots.h"
#include "timer_thread/internal/base/nanos.h"
#include "timer_thread/internal/base/platform.h"

namespace timer_thread::internal {

class IdleWheel {
 public:
  struct Expired {
    uint64_t handle;
    uint64_t key;
  };

  // A slot that reaches this generation is not used again, so no handle is issued twice.
  static constexpr uint32_t kWornOut = ~uint32_t{1};

  // Has room for `epochs` that have ended. `first_generation` is even, and not 0.
  IdleWheel(uint32_t epochs, uint32_t first_generation)
      : lists_(absl::bit_ceil(epochs + 1)), first_generation_(first_generation) {}

  bool Touch(uint64_t handle) {
    IdleSlot* slot = SlotOf(handle);
    if (slot == nullptr) return false;
    for (uint64_t state = slot->state.load(); Names(handle, state);) {  // T1.
      const uint64_t stamped = Pack(High(state), epoch_.load());        // T2.
      if (state == stamped || slot->state.compare_exchange_strong(state, stamped)) return true;
    }
    return false;
  }

  // Returns the handle, or 0 if there is no room.
  uint64_t Add(uint64_t key) {
    uint32_t index = free_;
    if (index != kNone) {
      free_ = slots_[index].next;
    } else {
      index = slots_.count();
      if (!slots_.Grow(Pack(first_generation_, 0))) return 0;
    }
    IdleSlot& slot = slots_[index];
    const uint32_t generation = High(slot.state.load()) + 1;
    const uint32_t epoch = epoch_.load();
    slot.key = key;
    slot.state.store(Pack(generation, epoch));
    Link(index, epoch);
    ++size_;
    return Pack(generation, index);
  }

  bool Remove(uint64_t handle) {
    IdleSlot* slot = SlotOf(handle);
    if (slot == nullptr || !Names(handle, slot->state.load())) return false;
    slot->state.store(Pack(High(handle) + 1, 0));
    Free(Low(handle));
    return true;
  }

  // Step E1; false if there is no room. After true, the caller reads the clock and calls SetDue.
  bool EndEpoch() {
    const uint32_t next = epoch_.load() + 1;
    if (next - oldest_ == lists_.size()) return false;
    epoch_.store(next);
    return true;
  }
  void SetDue(Nanos due) { ListOf(epoch_.load() - 1).due = due; }

  // When the oldest list comes due. kNever if its epoch has not ended.
  Nanos NextDue() {
    const uint32_t epoch = epoch_.load();
    while (oldest_ != epoch && ListOf(oldest_).head == kNone) ++oldest_;
    return oldest_ == epoch ? kNever : ListOf(oldest_).due;
  }

  // Takes one connection off the oldest list, which NextDue has just shown to be due. Empty if it
  // was touched since it was filed.
  std::optional<Expired> ExpireOne() {
    const uint32_t index = ListOf(oldest_).head;
    IdleSlot& slot = slots_[index];
    uint64_t state = slot.state.load();
    if (Low(state) != oldest_ ||
        !slot.state.compare_exchange_strong(state, Pack(High(state) + 1, 0))) {
      Refile(index, Low(state));
      return std::nullopt;
    }
    Free(index);
    return Expired{Pack(High(state), index), slot.key};
  }

  // Files the next slot of an endless lap under its stamp. Without this, connections that came in
  // one burst would stay in one list, and all be looked at in one tick. There must be a slot.
  void SweepOne() {
    if (++cursor_ >= slots_.count()) cursor_ = 0;
    const IdleSlot& slot = slots_[cursor_];
    const uint64_t state = slot.state.load();
    if (IsOccupied(state) && Low(state) != slot.filed_under) Refile(cursor_, Low(state));
  }

  size_t size() const { return size_; }
  uint32_t slot_count() const { return slots_.count(); }
  size_t memory_bytes() const { return slots_.memory_bytes() + lists_.size() * sizeof(List); }

 private:
  static constexpr uint32_t kNone = ~uint32_t{0};

  struct List {
    Nanos due = kNever;
    uint32_t head = kNone;
  };

  static uint64_t Pack(uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; }
  static uint32_t High(uint64_t word) { return static_cast<uint32_t>(word >> 32); }
  static uint32_t Low(uint64_t word) { return static_cast<uint32_t>(word); }
  static bool IsOccupied(uint64_t state) { return High(state) % 2 == 1; }
  static bool Names(uint64_t handle, uint64_t state) {
    return High(handle) == High(state) && IsOccupied(state);
  }

  IdleSlot* SlotOf(uint64_t handle) const {
    return Low(handle) < slots_.count() ? &slots_[Low(handle)] : nullptr;
  }

  // The size is a power of two, so epochs may wrap around.
  List& ListOf(uint32_t epoch) { return lists_[epoch & (lists_.size() - 1)]; }

  void Link(uint32_t index, uint32_t epoch) {
    IdleSlot& slot = slots_[index];
    uint32_t& head = ListOf(epoch).head;
    slot.filed_under = epoch;
    slot.previous = kNone;
    slot.next = head;
    if (head != kNone) slots_[head].previous = index;
    head = index;
  }

  void Unlink(const IdleSlot& slot) {
    if (slot.next != kNone) slots_[slot.next].previous = slot.previous;
    (slot.previous != kNone ? slots_[slot.previous].next : ListOf(slot.filed_under).head) =
        slot.next;
  }

  void Refile(uint32_t index, uint32_t epoch) {
    Unlink(slots_[index]);
    Link(index, epoch);
  }

  void Free(uint32_t index) {
    IdleSlot& slot = slots_[index];
    Unlink(slot);
    --size_;
    if (High(slot.state.load()) == kWornOut) return;
    slot.next = free_;
    free_ = index;
  }

  // What every touch reads is kept off the cache lines that every Add and Remove writes.
  alignas(64) Atomic<uint32_t> epoch_{0};
  IdleSlots slots_;

  alignas(64) std::vector<List> lists_;  // A ring, from oldest_ to epoch_.
  const uint32_t first_generation_;
  uint32_t oldest_ = 0;
  uint32_t free_ = kNone;
  uint32_t cursor_ = 0;
  size_t size_ = 0;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ADDONS_IDLE_WHEEL_H_
