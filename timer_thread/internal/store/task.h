// Not public. A task is the slot that holds one timer at a time. This file owns its states.
//
// One atomic word holds {generation, phase, flags}. An id is {generation, index}, so it leads
// straight to its task, and stops matching when the generation moves on.
//
//   From     To        Method     Who
//   Free     Armed     Arm        Schedule, under the mutex of the bucket that has the block
//   Armed    + queued  Enqueue    the driver, which gets a new ticket for its queue entry
//   Armed    - queued  Move       Reschedule (a periodic timer may also be Running)
//   Armed    Running   Start      the holder of the current ticket: the driver, or an executor job
//   Armed    Free      FreeIfPlain  Cancel, if there is no callable to destroy
//   Armed    Ending    End        Cancel or Stop
//   Armed    Ending    Discard    the holder of the current ticket; periodic: Armed - queued
//   Running  + last    End        Cancel or Stop; a one-shot run is the last from its start
//   Running  Armed     Finish     the runner, unless the run was the last
//   Running  Ending    Finish     the runner, otherwise
//   Ending   Free      Release    whoever set Ending, after it has destroyed the callable
//   Ending   Retired   Release    the same, when the generations have run out
//
// So Cancel is one CAS and at most one store. A change that also involves the deadline or the
// ticket sets the `locked` flag by CAS and clears it by a store a few instructions later. No user
// code runs in between, and everyone else who would change the word waits.
//
// A queue entry or a job owns nothing. It is stale once the task is no longer Armed + queued with
// its ticket, and the task can be reused without finding it.

#ifndef TIMER_THREAD_INTERNAL_STORE_TASK_H_
#define TIMER_THREAD_INTERNAL_STORE_TASK_H_

#include <cstdint>
#include <new>
#include <optional>
#include <utility>

#include "absl/base/casts.h"
#include "timer_thread/internal/base/plain_callable.h"
#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/queue/entry.h"
#include "timer_thread/internal/store/cadence.h"
#include "timer_thread/internal/store/geometry.h"
#include "timer_thread/options.h"
#include "timer_thread/timer_id.h"

namespace timer_thread::internal {

// Ids and tickets both keep the index of their task in their low bits.
inline constexpr uint64_t kIndexMask = (uint64_t{1} << kIndexBits) - 1;
inline constexpr uint64_t kLastGeneration = ~uint64_t{0} >> kIndexBits;

constexpr uint32_t IndexOf(uint64_t id_or_ticket) {
  return static_cast<uint32_t>(id_or_ticket & kIndexMask);
}

// An id as it is, without the test in value(). That of a refusal has generation 0, like no task.
inline uint64_t BitsOf(TimerId id) { return absl::bit_cast<uint64_t>(id); }

class alignas(64) Task {
 public:
  enum class Ender { kCancel, kStop };

  // A run that has started.
  struct Run {
    TimerId id;
    Nanos due = 0;
    Cadence cadence;
  };

  // How a run left the task.
  struct Outcome {
    bool ending = false;      // The caller must Release the task.
    bool cancelled = false;   // If ending: a Cancel came during the run, before any Stop.
    bool watched = false;     // If ending: a thread sleeps until the task is released.
    Nanos deadline = kNever;  // If not ending: when the task is due. The caller must announce it.
  };

  enum class Progress {
    kOver,        // The callable is destroyed.
    kRunning,     // The runner will see `watched`.
    kEnding,      // Another thread is destroying the callable.
    kEndingHere,  // This thread is, further up its stack.
  };

  // For Stats.
  struct Census {
    uint64_t generation = 0;  // That of the present timer, or of the next one.
    bool occupied = false;
    bool pending = false;
  };

  Task() {}   // NOLINT(modernize-use-equals-default): the union would make it deleted.
  ~Task() {}  // NOLINT(modernize-use-equals-default)
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;

  void Initialize(uint32_t index, uint64_t generation) {
    state_.store(generation << kIndexBits, std::memory_order_relaxed);  // The pool publishes both.
    ticket_.store(index, std::memory_order_relaxed);
  }

  uint32_t index() const { return IndexOf(ticket_.load()); }

  // 0 if the task is Free: its last callable is destroyed, and it stays so until the caller's Arm.
  uint64_t TakenBit() const { return state_.load() & 1; }

  // `callable` is a Callback, which is moved from, or the parts of a PlainCallable.
  template <class... Callable>
  TimerId Arm(uint32_t index, Nanos deadline, Cadence cadence, Callable&... callable) {
    const uint64_t generation = state_.load(std::memory_order_relaxed);  // TakenBit acquired it.
    const uint64_t storage = Store(callable...);
    deadline_.store(deadline, std::memory_order_relaxed);  // Both published by the store below.
    period_or_ender_.store(cadence.period, std::memory_order_relaxed);
    const uint64_t flags =
        cadence.periodic() ? kPeriodic | static_cast<uint64_t>(cadence.missed) << kMissedShift : 0;
    state_.store(generation | kArmed | storage |
                 flags);  // Sequentially consistent: step P1 of alarm.h.
    return absl::bit_cast<TimerId>(generation | index);
  }

  // End and Release in one step, for a plain callable that the driver has not seen. Otherwise
  // false.
  bool FreeIfPlain(TimerId id) {
    const uint64_t generation = Generation(BitsOf(id));
    uint64_t expected = generation + (kArmed | kPlain);
    uint64_t next = 0;
    return !__builtin_add_overflow(generation, kIndexMask + 1, &next) &&
           state_.compare_exchange_strong(expected, next);
  }

  // After kCancelled the task is Ending, and the caller must destroy the callable and Release it.
  CancelResult End(TimerId id, Ender ender) {
    for (uint32_t attempt = 0;;) {
      uint64_t state = state_.load();
      if (!Names(id, state) || !IsLive(state)) return CancelResult::kNotFound;
      if ((state & kLocked) != 0) {
        Backoff(attempt++);
      } else if (Phase(state) == kArmed) {
        if (!state_.compare_exchange_strong(state, Ending(state))) continue;
        MarkEnder();
        return CancelResult::kCancelled;
      } else {
        const uint64_t flags = kLast | (ender == Ender::kCancel ? kCancelledInRun : 0);
        if ((state & kLast) != 0 || state_.compare_exchange_strong(state, state | flags)) {
          return CancelResult::kRunning;
        }
      }
    }
  }

  // After true, the caller must announce the new deadline.
  bool Move(TimerId id, Nanos deadline) {
    const uint64_t state =
        LockIf([id](uint64_t s) { return Names(id, s) && IsLive(s) && (s & kLast) == 0; });
    if (state == kNotLocked) return false;
    deadline_.store(deadline, std::memory_order_relaxed);  // Published by the store below.
    state_.store(state & ~kQueued);                        // Step P1 of alarm.h.
    return true;
  }

  // The deadline if the task awaits a queue entry, otherwise kNever. Only a hint: whoever changes
  // the task meanwhile will announce it again.
  Nanos UnqueuedDeadline() const { return AwaitsEntry(state_.load()) ? deadline_.load() : kNever; }

  // For the driver only. Earlier entries and jobs of this task become stale.
  std::optional<queue::Entry> Enqueue() {
    uint64_t state = state_.load();
    if (!AwaitsEntry(state)) return std::nullopt;
    const uint64_t ticket = ticket_.load() + kIndexMask + 1;
    ticket_.store(ticket, std::memory_order_relaxed);  // Published by the CAS.
    if (!state_.compare_exchange_strong(state, state | kQueued)) return std::nullopt;
    // Read after the CAS, which cannot see a whole Move that came just before it.
    return queue::Entry{deadline_.load(), ticket};
  }

  // For a driver that has lost its queue.
  void Dequeue() {
    if (const uint64_t state = LockIf(IsQueued)) state_.store(state & ~kQueued);
  }

  bool Holds(uint64_t ticket) const { return IsQueued(state_.load()) && ticket_.load() == ticket; }

  // After true, `run` is filled in, and the caller must Invoke and Finish.
  bool Start(uint64_t ticket, Run& run) {
    const uint64_t state = LockIfHolds(ticket);
    if (state == kNotLocked) return false;
    run = {TimerId::FromValue(Generation(state) | IndexOf(ticket)), deadline_.load(),
           CadenceOf(state)};
    Unlock(WithPhase(state, kRunning) | (run.cadence.periodic() ? 0 : kLast));
    return true;
  }

  void Invoke() { IsPlain() ? plain_() : callback_(); }

  // `next_tick` applies to a periodic timer that was not moved during the run.
  Outcome Finish(Nanos next_tick) {
    const uint64_t state = LockIf([](uint64_t) { return true; });
    return (state & kLast) != 0 ? UnlockEnding(state) : UnlockArmed(state, next_tick);
  }

  // Passes over the run that `ticket` stands for, if it is still current.
  std::optional<Outcome> Discard(uint64_t ticket, Nanos now) {
    const uint64_t state = LockIfHolds(ticket);
    if (state == kNotLocked) return std::nullopt;
    const Cadence cadence = CadenceOf(state);
    if (!cadence.periodic()) return UnlockEnding(state);
    return UnlockArmed(state, cadence.NextTick(deadline_.load(), now));
  }

  void DestroyCallable() {
    if (!IsPlain()) callback_.~Callback();
  }

  void Release() {
    // Nobody else writes the word of an Ending task.
    const uint64_t generation = Generation(state_.load(std::memory_order_relaxed));
    const bool worn_out = generation >> kIndexBits == kLastGeneration;
    // Pairs with the loads in TakenBit, End and Watch: publishes the runs and the destruction.
    state_.store(worn_out ? generation | kRetired : generation + kIndexMask + 1,
                 std::memory_order_release);
  }

  // For a timer that End was called on: how far its end has come.
  Progress Watch(TimerId id) {
    const auto in_last_run = [id](uint64_t s) { return Names(id, s) && (s & kLast) != 0; };
    if (const uint64_t state = LockIf(in_last_run)) {
      Unlock(state | kWatched);
      return Progress::kRunning;
    }
    const uint64_t state = state_.load();
    if (!Names(id, state) || Phase(state) != kEnding) return Progress::kOver;
    return period_or_ender_.load() == EnderMark() ? Progress::kEndingHere : Progress::kEnding;
  }

  // The timer in the task, or a null id.
  TimerId Occupant() const {
    const uint64_t state = state_.load();
    if (!IsOccupied(state)) return {};
    return TimerId::FromValue(Generation(state) | index());
  }

  Census TakeCensus() const {
    const uint64_t state = state_.load();
    return {(state >> kIndexBits) + (Phase(state) == kRetired ? 1 : 0), IsOccupied(state),
            Phase(state) == kArmed || (state & kPeriodic) != 0};
  }

 private:
  // All but kFree are odd.
  static constexpr uint64_t kFree = 0, kArmed = 1, kRunning = 3, kEnding = 5, kRetired = 7;
  static constexpr uint64_t kPhaseMask = 7;

  // Flags are set only on Armed and Running tasks.
  static constexpr uint64_t kLocked = 1 << 3;
  static constexpr uint64_t kQueued = 1 << 4;  // On a Running task: it has not been moved since.
  static constexpr uint64_t kLast = 1 << 5;
  static constexpr uint64_t kCancelledInRun = 1 << 6;
  static constexpr uint64_t kWatched = 1 << 7;
  static constexpr uint64_t kPeriodic = 1 << 8;
  static constexpr int kMissedShift = 9;       // Two bits of MissedTicks.
  static constexpr uint64_t kPlain = 1 << 11;  // The one flag that an Ending task keeps.

  static uint64_t Phase(uint64_t state) { return state & kPhaseMask; }
  static uint64_t WithPhase(uint64_t state, uint64_t phase) { return state - Phase(state) + phase; }
  static uint64_t Generation(uint64_t state) { return state & ~kIndexMask; }
  static uint64_t Ending(uint64_t state) { return Generation(state) | (state & kPlain) | kEnding; }
  static bool Names(TimerId id, uint64_t state) { return Generation(id.value() ^ state) == 0; }
  static bool IsLive(uint64_t state) { return Phase(state) == kArmed || Phase(state) == kRunning; }
  static bool IsOccupied(uint64_t state) { return IsLive(state) || Phase(state) == kEnding; }
  static bool IsQueued(uint64_t state) {
    return (state & (kPhaseMask | kQueued)) == (kArmed | kQueued);
  }
  static bool AwaitsEntry(uint64_t state) {
    return (state & (kPhaseMask | kQueued | kLocked)) == kArmed;
  }

  // Unique among live threads, and negative, so never a period.
  static Nanos EnderMark() {
    return -static_cast<Nanos>(reinterpret_cast<uintptr_t>(&ThisThread()));
  }

  // Only the same thread acts on the mark, so it needs no order.
  void MarkEnder() { period_or_ender_.store(EnderMark(), std::memory_order_relaxed); }

  // Each returns the flag that says how the callable is stored.
  uint64_t Store(Callback& callback) {
    new (&callback_) Callback(std::move(callback));
    return 0;
  }
  uint64_t Store(PlainCallable::Invoker invoke, uintptr_t low, uintptr_t high) {
    new (&plain_) PlainCallable(invoke, low, high);
    return kPlain;
  }

  // For the thread that has set Running or Ending, and so has seen the flag already.
  bool IsPlain() const { return (state_.load(std::memory_order_relaxed) & kPlain) != 0; }

  Cadence CadenceOf(uint64_t state) const {
    return {period_or_ender_.load(), static_cast<MissedTicks>(state >> kMissedShift & 3)};
  }

  // Locks the task while `wanted(state)` holds, and returns the state without the flag. Not a
  // std::optional, whose trips through the stack cost a fifth of a run.
  static constexpr uint64_t kNotLocked = 0;  // No task has generation 0.
  template <class Wanted>
  uint64_t LockIf(Wanted wanted) {
    for (uint32_t attempt = 0;;) {
      uint64_t state = state_.load();
      if (!wanted(state)) return kNotLocked;
      if ((state & kLocked) != 0) {
        Backoff(attempt++);
      } else if (state_.compare_exchange_strong(state, state | kLocked)) {
        return state;
      }
    }
  }

  // The ticket is read again under the lock: the state alone can go from queued back to queued.
  uint64_t LockIfHolds(uint64_t ticket) {
    const uint64_t state =
        LockIf([&](uint64_t s) { return IsQueued(s) && ticket_.load() == ticket; });
    if (state == kNotLocked || ticket_.load() == ticket) return state;
    Unlock(state);
    return kNotLocked;
  }

  // Pairs with the next load of the state, by anyone: publishes all that the caller has seen.
  void Unlock(uint64_t state) { state_.store(state, std::memory_order_release); }

  Outcome UnlockEnding(uint64_t state) {
    MarkEnder();
    Unlock(Ending(state));
    return {true, (state & kCancelledInRun) != 0, (state & kWatched) != 0, kNever};
  }

  Outcome UnlockArmed(uint64_t state, Nanos next_tick) {
    const Nanos deadline = (state & kQueued) != 0 ? next_tick : deadline_.load();
    deadline_.store(deadline, std::memory_order_relaxed);  // Published by the store below.
    state_.store(WithPhase(state, kArmed) & ~kQueued);     // Step P1 of alarm.h.
    return {false, false, false, deadline};
  }

  Atomic<uint64_t> state_{0};
  Atomic<Nanos> deadline_{0};         // Written while Free or locked.
  Atomic<Nanos> period_or_ender_{0};  // The period; while Ending, the mark of the ending thread.
  Atomic<uint64_t> ticket_{0};        // {entries made so far, index}. Written by the driver.
  union {                             // One is alive from Arm to DestroyCallable.
    Callback callback_;
    PlainCallable plain_;
  };
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_TASK_H_
