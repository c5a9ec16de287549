// Not public. The bits of a task's state word, and of the ids and tickets that are made from it.
// task.h has the transitions.
//
//           63 ............ 27   26 ...... 15   14 ...... 3   2 ... 0
//   state   generation           version        flags         phase
//   id      generation           the task's index ...................

#ifndef TIMER_THREAD_INTERNAL_STORE_TASK_STATE_H_
#define TIMER_THREAD_INTERNAL_STORE_TASK_STATE_H_

#include <cstdint>

#include "absl/base/casts.h"
#include "timer_thread/internal/store/geometry.h"
#include "timer_thread/timer_id.h"

namespace timer_thread::internal {

inline constexpr uint64_t kIndexMask = (uint64_t{1} << kIndexBits) - 1;
inline constexpr uint64_t kLastGeneration = ~uint64_t{0} >> kIndexBits;
inline constexpr int kVersionBits = 12;
inline constexpr uint32_t kVersionCount = 1 << kVersionBits;

// A ticket too has the index of its task in its low bits.
constexpr uint32_t IndexOf(uint64_t id_or_ticket) {
  return static_cast<uint32_t>(id_or_ticket & kIndexMask);
}

// An id as it is, without the test in value(). That of a refusal has generation 0, like no timer.
inline uint64_t BitsOf(TimerId id) { return absl::bit_cast<uint64_t>(id); }

namespace task_state {

// The phases. All but kFree are odd, so one bit says whether a task can be armed.
inline constexpr uint64_t kFree = 0, kArmed = 1, kRunning = 3, kEnding = 5, kWithheld = 7;
inline constexpr uint64_t kPhaseMask = 7;

// Fixed when the timer is armed.
inline constexpr uint64_t kPlain = 1 << 3;  // The callable has nothing to destroy.
inline constexpr uint64_t kPeriodic = 1 << 4;
inline constexpr int kMissedShift = 5;  // Two bits of MissedTicks.

// Armed: a queue entry or a job with this version stands for the deadline. Running: the timer has
// not been moved since the run began.
inline constexpr uint64_t kQueued = 1 << 7;
// With kQueued: the deadline is known to be past.
inline constexpr uint64_t kDue = 1 << 8;
// The deadline is in the body's `tick`, where a periodic timer's runner writes it.
inline constexpr uint64_t kOnTick = 1 << 9;
// A thread is writing the body's `deadline`. Only that thread clears this flag, in any phase.
inline constexpr uint64_t kMoving = 1 << 10;

// On a Running task.
inline constexpr uint64_t kLast = 1 << 11;            // No run follows.
inline constexpr uint64_t kCancelledInRun = 1 << 12;  // Because of Cancel, and not of Stop.
inline constexpr uint64_t kWatched = 1 << 13;         // A thread sleeps until the timer is over.

// The timer has a place of max_pending. On a Free task: the next timer must take one. A one-shot
// timer returns its place when it starts, and the flag then means nothing.
inline constexpr uint64_t kCounted = 1 << 14;

// On a Withheld task, which needs no other flag but kMoving: its generations have run out.
inline constexpr uint64_t kWornOut = kPlain;

// Counts the queue entries made for this timer, and wraps round.
inline constexpr int kVersionShift = 15;
inline constexpr uint64_t kVersionMask = uint64_t{kVersionCount - 1} << kVersionShift;
static_assert(kVersionShift + kVersionBits <= kIndexBits);

inline constexpr uint64_t kOneGeneration = kIndexMask + 1;

constexpr uint64_t Phase(uint64_t state) { return state & kPhaseMask; }
constexpr uint64_t WithPhase(uint64_t state, uint64_t phase) {
  return state - Phase(state) + phase;
}
constexpr uint64_t Generation(uint64_t state) { return state & ~kIndexMask; }
constexpr uint32_t Version(uint64_t state) {
  return static_cast<uint32_t>((state & kVersionMask) >> kVersionShift);
}
constexpr uint64_t WithNextVersion(uint64_t state) {
  return (state & ~kVersionMask) | ((state + (uint64_t{1} << kVersionShift)) & kVersionMask);
}
constexpr bool Has(uint64_t state, uint64_t flags) { return (state & flags) == flags; }

constexpr bool IsLive(uint64_t state) { return Phase(state) == kArmed || Phase(state) == kRunning; }
constexpr bool IsOccupied(uint64_t state) { return IsLive(state) || Phase(state) == kEnding; }
constexpr bool IsQueued(uint64_t state) { return Phase(state) == kArmed && Has(state, kQueued); }
constexpr bool AwaitsEntry(uint64_t state) {
  return (state & (kPhaseMask | kQueued | kMoving)) == kArmed;
}
inline bool Names(TimerId id, uint64_t state) { return Generation(BitsOf(id) ^ state) == 0; }

// What a queue entry holds: the low bits of the generation, the version and the index. So it can
// match again much later, and whoever redeems one also checks that the deadline has come.
constexpr uint64_t Ticket(uint64_t state, uint32_t index) {
  return Generation(state) << kVersionBits | uint64_t{Version(state)} << kIndexBits | index;
}

}  // namespace task_state
}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_TASK_STATE_H_
