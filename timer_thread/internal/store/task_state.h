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
inline constexpr uint64_t kLastGeneration = ~uint64_t{0} >> kIndexBits;  // It holds no timer.
inline constexpr int kVersionBits = 12;
inline constexpr uint32_t kVersionCount = 1 << kVersionBits;

// An id's bits, without the test in value(). A refusal has generation 0, which no timer has.
inline uint64_t BitsOf(TimerId id) { return absl::bit_cast<uint64_t>(id); }

constexpr uint32_t IndexOf(uint64_t ticket) { return static_cast<uint32_t>(ticket & kIndexMask); }
inline uint32_t IndexOf(TimerId id) { return IndexOf(BitsOf(id)); }

namespace task_state {

// The phases.
inline constexpr uint64_t kFree = 0;
inline constexpr uint64_t kArmed = 1;
inline constexpr uint64_t kRunning = 2;
inline constexpr uint64_t kEnding = 3;   // One thread is destroying the callable.
inline constexpr uint64_t kRetired = 4;  // Never used again: its generations have run out.
inline constexpr uint64_t kPhaseMask = 7;

// In any phase: a thread is writing the body's times, and only that thread clears this.
inline constexpr uint64_t kMoving = 1 << 3;

// Fixed when the timer is armed.
inline constexpr uint64_t kTrivial = 1 << 4;  // The callable has nothing to destroy.
inline constexpr int kCadenceShift = 5;  // Two bits: 0 for a one-shot timer, or 1 + MissedTicks.
inline constexpr uint64_t kCadenceMask = 3 << kCadenceShift;

// Of a periodic timer: the deadline is in Body::due, and Body::deadline is out of date.
inline constexpr uint64_t kRearmed = 1 << 7;

// Only while Armed.
inline constexpr uint64_t kQueued = 1 << 8;  // It has an entry or a job with this version.
inline constexpr uint64_t kDue = 1 << 9;     // Only with kQueued: the deadline is known to be past.

// Only while Running.
inline constexpr uint64_t kMovedInRun = 1 << 10;      // A move has set the next run.
inline constexpr uint64_t kLast = 1 << 11;            // No run follows.
inline constexpr uint64_t kCancelledInRun = 1 << 12;  // Only with kLast: Cancel set that.
inline constexpr uint64_t kHasWaiters = 1 << 13;      // Only with kLast: a thread awaits the end.

// Counts the queue entries made for this timer, and wraps round.
inline constexpr int kVersionShift = 15;
inline constexpr uint64_t kVersionMask = uint64_t{kVersionCount - 1} << kVersionShift;
static_assert(kVersionShift + kVersionBits <= kIndexBits);

constexpr uint64_t Phase(uint64_t state) { return state & kPhaseMask; }
constexpr uint64_t Generation(uint64_t state) { return state & ~kIndexMask; }
constexpr uint32_t Version(uint64_t state) {
  return static_cast<uint32_t>((state & kVersionMask) >> kVersionShift);
}
constexpr bool Has(uint64_t state, uint64_t flag) { return (state & flag) != 0; }

constexpr bool IsPeriodic(uint64_t state) { return Has(state, kCadenceMask); }
constexpr bool CanBeArmed(uint64_t state) { return (state & (kPhaseMask | kMoving)) == kFree; }
constexpr bool IsLive(uint64_t state) { return Phase(state) == kArmed || Phase(state) == kRunning; }
constexpr bool IsOccupied(uint64_t state) { return IsLive(state) || Phase(state) == kEnding; }
constexpr bool AwaitsEntry(uint64_t state) {
  return (state & (kPhaseMask | kQueued | kMoving)) == kArmed;
}
inline bool Names(TimerId id, uint64_t state) { return Generation(BitsOf(id) ^ state) == 0; }

// The bits that a task may have in a phase, beside its generation and that phase.
constexpr uint64_t AllowedIn(uint64_t phase) {
  constexpr uint64_t kOfLive = kMoving | kTrivial | kCadenceMask | kRearmed | kVersionMask;
  if (phase == kArmed) return kOfLive | kQueued | kDue;
  if (phase == kRunning) return kOfLive | kMovedInRun | kLast | kCancelledInRun | kHasWaiters;
  return phase == kEnding ? kMoving | kTrivial : kMoving;
}

// Changes the phase, and drops what the new one does not allow.
constexpr uint64_t WithPhase(uint64_t state, uint64_t phase) {
  return Generation(state) | (state & AllowedIn(phase)) | phase;
}

constexpr uint64_t WithNextVersion(uint64_t state) {
  return (state & ~kVersionMask) | ((state + (uint64_t{1} << kVersionShift)) & kVersionMask);
}

// The state once the timer is over.
constexpr uint64_t Vacated(uint64_t state) {
  const uint64_t next = state + (uint64_t{1} << kIndexBits);
  return WithPhase(next, next >> kIndexBits == kLastGeneration ? kRetired : kFree);
}

// What the comments above say, for assertions.
constexpr bool IsValid(uint64_t state) {
  const auto only_with = [state](uint64_t flags, uint64_t needed) {
    return !Has(state, flags) || Has(state, needed);
  };
  return Phase(state) <= kRetired && state == WithPhase(state, Phase(state)) &&
         only_with(kRearmed, kCadenceMask) && only_with(kDue, kQueued) &&
         only_with(kCancelledInRun | kHasWaiters, kLast) &&
         (Phase(state) != kRunning || Has(state, kCadenceMask | kLast));
}

// How a queue entry refers to its task: the low bits of the generation, the version and the index.
// A stale ticket can match again much later, so Task::Redeem also checks that the deadline has
// come.
constexpr uint64_t Ticket(uint64_t state, uint32_t index) {
  return Generation(state) << kVersionBits | uint64_t{Version(state)} << kIndexBits | index;
}

}  // namespace task_state
}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_TASK_STATE_H_
