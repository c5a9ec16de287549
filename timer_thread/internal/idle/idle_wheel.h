// Not public. Records which connections have been silent since when. It has no timer and no clock.
//
// Time is cut into numbered epochs, one for each tick. A slot's state is one word, {generation,
// flags, stamp}, where the stamp is the epoch of the last touch. A handle is {generation, index}.
//
//   Flags                  Touch     Remove               The end of the report
//   kTracked               stamps    -> none, kCancelled
//   kTracked | kReporting  stamps    -> kReporting        -> kTracked
//   kReporting             false     kRunning             -> none
//   none                   false     kNotFound
//
// Expiry replaces kTracked with kReporting, or adds kReporting if reports repeat. The thread that
// clears the last flag pushes the slot on a stack, from which CollectOne frees it later. So neither
// Remove nor EndReport needs the lock that guards the lists.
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
// A touch that stamps e began before E1, and so before the time that E2 reads, however late the
// tick is.
//
// Touch against expiry. Expiry is a CAS from the stamp of an epoch that has ended, so either it or
// T3 fails. A touch skips T3 if the stamp is e already; it has then seen at T2 that e has not
// ended.
//
// Lists. Each connection is in the list of one epoch, and a touch leaves it there. T2 follows T1,
// so stamps only rise: oldest_ <= filed_under <= stamp <= epoch_. When a list comes due, each
// member either expires or moves to the list of its stamp.

#ifndef TIMER_THREAD_INTERNAL_IDLE_IDLE_WHEEL_H_
#define TIMER_THREAD_INTERNAL_IDLE_IDLE_WHEEL_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "timer_thread/internal/base/nanos.h"
#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/idle/idle_slots.h"
#include "timer_thread/options.h"

namespace timer_thread::internal {

class IdleWheel {
 public:
  struct Report {
    uint32_t index;
    uint64_t key;
  };

  // Has lists for `epochs` epochs that have ended. If `repeat`, expiry keeps a connection.
  IdleWheel(uint32_t epochs, uint32_t first_generation, bool repeat);

  // Any thread may call these, and none of them waits.

  bool Touch(uint64_t handle) {
    IdleSlot* slot = SlotOf(handle);
    if (slot == nullptr) return false;
    for (uint64_t state = slot->state.load(); Has(kTracked, handle, state);) {  // T1.
      const uint64_t stamped = Pack(High(state), epoch_.load());                // T2.
      if (state == stamped || slot->state.compare_exchange_strong(state, stamped)) return true;
    }
    return false;
  }

  CancelResult Remove(uint64_t handle);
  bool Reporting(uint64_t handle) const;
  void EndReport(const Report& report);

  size_t size() const { return size_.load(); }
  size_t memory_bytes() const { return slots_.memory_bytes() + lists_.size() * sizeof(List); }

  // The rest is for one thread at a time.

  // Returns the handle, or 0 if memory or indexes have run out.
  uint64_t Add(uint64_t key);

  // Frees the slot of one connection that has ended. False if there is none.
  bool CollectOne();
  bool HasUncollected() const { return ended_.load() != kNoIndex; }

  // Step E1; false if all lists are in use. After true, the caller reads the clock and calls
  // SetDue.
  bool EndEpoch();
  void SetDue(Nanos due) { ListOf(epoch_.load() - 1).due = due; }

  // When the oldest list comes due. kNever if its epoch has not ended.
  Nanos NextDue();

  // Takes one connection off the oldest list, which NextDue has just shown to be due. Empty if it
  // was touched or removed since it was filed. Otherwise EndReport must precede the next call.
  std::optional<Report> ExpireOne();

  // The sweep goes round the connections in the order of their slots; one round is a lap. It moves
  // each to the list of its stamp. Without that, connections that came in one burst would stay in
  // one list, and all be looked at in one tick. This takes one step. If the connection's stamp is
  // due by `horizon`, the connection expires instead, as in ExpireOne.
  struct SweepStep {
    std::optional<Report> report;
    bool first_visit = false;  // The sweep had not met this connection before.
  };
  SweepStep SweepOne(Nanos horizon);

  // The largest size() since the start of the sweep's previous lap.
  size_t recent_peak() const { return std::max(peak_in_lap_, peak_in_previous_lap_); }

  IdleSlots& slots() { return slots_; }  // For trimming.

 private:
  static constexpr uint64_t kTracked = uint64_t{1} << 62;
  static constexpr uint64_t kReporting = uint64_t{1} << 63;

  // In `previous`: the slot is in no list.
  static constexpr uint32_t kUnlinked = kNoIndex - 1;

  struct List {
    Nanos due = kNever;
    uint32_t head = kNoIndex;
  };

  static uint64_t Pack(uint32_t high, uint32_t low) { return uint64_t{high} << 32 | low; }
  static uint32_t High(uint64_t word) { return static_cast<uint32_t>(word >> 32); }
  static uint32_t Low(uint64_t word) { return static_cast<uint32_t>(word); }

  // True if `state` is that of the connection `handle`, and has `flag`.
  static bool Has(uint64_t flag, uint64_t handle, uint64_t state) {
    return High(handle) == (High(state) & IdleSlots::kLastGeneration) && (state & flag) != 0;
  }

  IdleSlot* SlotOf(uint64_t handle) const {
    return Low(handle) < slots_.count() ? &slots_[Low(handle)] : nullptr;
  }

  // The size is a power of two, so epochs may wrap around.
  List& ListOf(uint32_t epoch) { return lists_[epoch & (lists_.size() - 1)]; }

  // Expires the connection if its stamp is due by `horizon`, and else files it under that stamp.
  std::optional<Report> Visit(uint32_t index, Nanos horizon);

  void Link(uint32_t index, uint32_t epoch);
  void Unlink(IdleSlot& slot);
  void PushEnded(uint32_t index);

  // What every touch reads is kept off the cache lines that every Add and Remove writes.
  alignas(64) Atomic<uint32_t> epoch_{0};
  IdleSlots slots_;

  alignas(64) Atomic<uint32_t> size_{0};
  Atomic<uint32_t> ended_{kNoIndex};  // The top of the stack, which next_ended links.
  std::vector<List> lists_;           // A ring, from oldest_ to epoch_.
  const bool repeat_;
  uint32_t oldest_ = 0;
  uint32_t sweep_from_ = 0;
  uint32_t peak_in_lap_ = 0;
  uint32_t peak_in_previous_lap_ = 0;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_IDLE_IDLE_WHEEL_H_
