// Not public. The state of a TimerGroup: a vector of timer ids under a spin lock, and a reference
// count. The TimerGroup, each of its callables and each call of CancelAll or Close hold a
// reference.
//
// A timer that ends only releases its reference. Its id stays in the vector until most ids there
// are stale, which the count shows. Then one scan asks the scheduler about each id, and erases
// those whose timers are over.
//
// The lock and the count share one word, so that a timer that ends never waits for the lock. If the
// lock is taken, the holder sees the new count when it unlocks, and does the scan. Likewise, if
// the count reaches zero meanwhile, it is the holder that deletes the state.
//
// Invariants, while the lock is free:
//   1. `ids_` has every accepted timer whose callable exists.
//   2. Once `closed_` is set, `ids_` does not grow.
//   3. The first `closer_count_` ids are those of closers: timers that have called Close or the
//      group's destructor, from their callback or from their callable's destructor.

#ifndef TIMER_THREAD_INTERNAL_GROUP_GROUP_STATE_H_
#define TIMER_THREAD_INTERNAL_GROUP_GROUP_STATE_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/engine/core.h"
#include "timer_thread/internal/group/grouped.h"
#include "timer_thread/internal/group/mapping_allocator.h"

namespace timer_thread::internal {

class GroupState {
 public:
  // The caller has the first reference.
  explicit GroupState(Core& core) : core_(core) {}

  // Locks, and puts a new reference into `reference`. Then, unless the group refuses, it calls
  // `schedule` and records the id that it returns. `schedule` must not destroy a callable, whose
  // destructor could call the group.
  TimerId Add(GroupRef& reference, absl::FunctionRef<TimerId()> schedule);

  // As in TimerGroup.
  void CancelAll();
  void Close(bool destroying);

 private:
  friend GroupUnref;
  friend GroupRef Ref(GroupState& group);
  class Lock;

  static constexpr uint32_t kLocked = 1;
  static constexpr uint32_t kReference = 2;

  void Unref();
  void Unlock();
  void CancelEach();

  // These need the lock.
  void Compact(size_t references);
  void EraseStaleIds();
  void RecordCloser(bool destroying);

  Atomic<uint32_t> word_{kReference};  // kReference for each reference, plus kLocked.

  // Guarded by the lock.
  uint16_t closer_count_ = 0;
  bool closed_ = false;
  Atomic<bool> destroying_{false};  // Close also polls this without the lock.
  absl::InlinedVector<TimerId, 4, MappingAllocator<TimerId>> ids_;

  Core& core_;
  Frames frames_;  // Shows whether this thread is already inside CancelAll or Close.

  // Keeps the fields above off the cache lines of the next group in the heap. alignas would do so
  // too, but an aligned allocation is several times as slow.
  [[maybe_unused]] std::array<std::byte, 40> padding_;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_GROUP_GROUP_STATE_H_
