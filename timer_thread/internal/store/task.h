// Not public. A task is the slot that holds one timer at a time. This class owns its transitions.
//
// A task is a state word (task_state.h) and a body, kept apart so that a cancel and the search for
// free tasks touch few cache lines. An id leads straight to its task, and stops matching when the
// generation moves on.
//
//   From     To              Method       Who
//   Free     Armed           Arm          Schedule, under the mutex of the bucket with the block
//   Free     Armed           TryArm       the same, unless the task is flagged as counted
//   Free     Withheld        SetAside     the same, after TryArm has failed
//   Withheld Free            PutBack      the same thread, when the callable has left
//   Free     + counted       MakeCounted  a Schedule that starts the counting; also if Armed
//   Armed    + queued        Enqueue      the driver, with a new version for its queue entry
//   Armed    + due           HandOver     the driver, for a job or a due entry on a wheel
//   Armed    - queued        Move         Reschedule (a periodic timer may also be Running)
//   Armed    the same        MoveIfUsual  Reschedule, if the timer is not queued
//   Armed    - queued        Unqueue      a driver that has lost its queue
//   Armed    Running         Start        the holder of the current version: the driver, or a job
//   Armed    Free            EndIfFresh   Cancel, of a plain callable that is not counted
//   Armed    Ending          EndIfFresh   Cancel, of another fresh timer
//   Ending   Free            FreeFresh    the same thread
//   Armed    Ending          End          Cancel or Stop
//   Armed    Ending          Discard      a job that is destroyed; periodic: Armed - queued
//   Running  + last          End          Cancel or Stop; a one-shot run is the last from its start
//   Running  Armed           Finish       the runner, unless the run was the last
//   Running  Ending          FinishLast   the runner, otherwise
//   Ending   Free            Release      whoever set Ending, after it has destroyed the callable
//   Ending   Withheld        Release      the same, during a move or after the last generation
//   Withheld Free            Move         the mover, when it is done
//
// No transition waits for another thread, but a move cannot begin during another of the same timer.
// A move takes two steps, because it writes the body. Everyone else goes ahead in between,
// and the `moving` flag only keeps the task from being queued or reused.
//
// A queue entry or a job owns nothing. It is stale once the task is no longer Armed + queued with
// its version, and the task can be reused without finding it.

#ifndef TIMER_THREAD_INTERNAL_STORE_TASK_H_
#define TIMER_THREAD_INTERNAL_STORE_TASK_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/base/attributes.h"
#include "absl/base/optimization.h"
#include "absl/functional/function_ref.h"
#include "timer_thread/internal/base/callable.h"
#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/queue/entry.h"
#include "timer_thread/internal/store/cadence.h"
#include "timer_thread/internal/store/task_state.h"
#include "timer_thread/options.h"
#include "timer_thread/timer_id.h"

namespace timer_thread::internal {

using StateWord = Atomic<uint64_t>;

// Not initialised: Arm writes what a timer needs, and its store of the state publishes that.
struct alignas(64) Body {
  Atomic<Nanos> deadline;  // Written by Arm, and under the `moving` flag.
  Atomic<Nanos> tick;      // Written by the runner. While Ending: which thread ends the timer.
  Atomic<Nanos> period;
  const CallableType* type;
  alignas(kCallableAlignment) std::array<std::byte, kCallableBytes> callable;
};

inline constexpr size_t kBytesPerTask = sizeof(StateWord) + sizeof(Body);

// The right to start one run, for as long as the timer is not cancelled or moved.
struct Claim {
  TimerId id;
  uint32_t version = 0;
};

// A reference to a task, passed by value.
class Task {
 public:
  enum class Ender { kCancel, kStop };
  enum class Starter { kDriver, kJob };
  enum class MoveResult { kMoved, kTooLate, kBehindAnother };

  // What is left to give up after EndIfFresh. With kNothing, the task is Free already.
  enum class Left { kNotFresh, kNothing, kCallable, kPlace, kPlaceAndCallable };

  // A run that has started.
  struct Run {
    Nanos due = 0;
    Cadence cadence;
    bool counted = false;
  };

  // How a run, or a discarded job, left the task.
  struct Outcome {
    bool ending = false;      // The caller must Release the task.
    bool cancelled = false;   // If ending: a Cancel came during the run, before any Stop.
    bool watched = false;     // If ending: a thread sleeps until the task is released.
    Nanos deadline = kNever;  // If not ending: what the caller must announce.
  };

  enum class Progress {
    kOver,        // The callable is destroyed.
    kRunning,     // The runner will see `watched`.
    kEnding,      // Another thread is destroying the callable.
    kEndingHere,  // This thread is, further up its stack.
  };

  Task(StateWord& state, Body& body, uint32_t index) : state_(state), body_(body), index_(index) {}

  StateWord& state() const { return state_; }
  Body& body() const { return body_; }
  uint32_t index() const { return index_; }

  void Prefetch() const {
    __builtin_prefetch(&state_, 1);
    __builtin_prefetch(&body_);
  }

  // For producers.

  // The task must be Free. `callable` is a CallableRef or CallableWords.
  template <class Callable>
  ABSL_ATTRIBUTE_ALWAYS_INLINE TimerId Arm(Nanos deadline, Cadence cadence, Callable callable,
                                           bool counted) {
    const uint64_t generation = FreeGeneration();
    const uint64_t flags = Fill(deadline, cadence, callable) | (counted ? task_state::kCounted : 0);
    state_.store(generation | flags);  // Step P1 of wakeup.h.
    return IdIn(generation);
  }

  // Arm, for a one-shot timer that is not counted. After false the callable is in the task, which
  // is still Free.
  template <class Callable>
  ABSL_ATTRIBUTE_ALWAYS_INLINE bool TryArm(Nanos deadline, Callable callable, TimerId& id) {
    const uint64_t flags = Fill(deadline, {}, callable);
    uint64_t generation = FreeGeneration();
    id = IdIn(generation);
    return state_.compare_exchange_strong(generation, generation | flags);  // Step P1 of wakeup.h.
  }

  // Between these two nobody arms the task, and its block stays in memory.
  void SetAside() { state_.store(FreeGeneration() | task_state::kWithheld); }
  void PutBack() { state_.store(task_state::Generation(state_.load())); }

  // Flags a Free or Armed task as counted. True if that has given a timer the caller's place.
  bool MakeCounted();

  // After kMoved, the caller must announce the new deadline. A due timer that is moved to a time
  // already past keeps its entry or job, so that no series of such moves can put it off. The queue
  // may hold an entry for `tick` after its deadline, and such an entry is not kept.
  MoveResult Move(TimerId id, Nanos deadline, Nanos tick, absl::FunctionRef<Nanos()> clock);

  // Move, for an Armed timer that is not queued and that nobody else touches. Otherwise false.
  ABSL_ATTRIBUTE_ALWAYS_INLINE bool MoveIfUsual(TimerId id, Nanos deadline) {
    uint64_t state = state_.load();
    const uint64_t moved = state & ~task_state::kOnTick;
    uint64_t moving = state | task_state::kMoving;
    if (!task_state::Names(id, state) || !task_state::AwaitsEntry(state) ||
        !state_.compare_exchange_strong(state, moving)) {
      return false;
    }
    body_.deadline.store(deadline, std::memory_order_release);  // Pairs with DeadlineIn.
    // Step P1 of wakeup.h, quicker than by CompleteMove. It fails if the timer has been ended.
    if (!state_.compare_exchange_strong(moving, moved)) {
      CompleteMove(deadline, /*keep_entry=*/false);
    }
    return true;
  }

  // For those who end a timer.

  // End, for a fresh timer: a one-shot that has never been queued, and that nobody else touches.
  // Its state is then one of four words that follow from the id, so the CAS need not wait for the
  // load. Unless the result is kNotFresh or kNothing, the caller must FreeFresh with `next`.
  ABSL_ATTRIBUTE_ALWAYS_INLINE Left EndIfFresh(TimerId id, uint64_t& next) {
    using task_state::kArmed, task_state::kCounted, task_state::kPlain;
    const uint64_t generation = task_state::Generation(BitsOf(id));
    if (__builtin_add_overflow(generation, task_state::kOneGeneration, &next)) {
      return Left::kNotFresh;
    }
    const uint64_t state = state_.load();
    const auto is = [&](uint64_t flags) { return state == generation + (kArmed | flags); };
    const auto end = [&](uint64_t flags, Left left) {
      uint64_t armed = generation + (kArmed | flags);
      const uint64_t ended =
          left == Left::kNothing ? next : generation + (task_state::kEnding | flags);
      return ABSL_PREDICT_TRUE(state_.compare_exchange_strong(armed, ended)) ? left
                                                                             : Left::kNotFresh;
    };
    if (ABSL_PREDICT_TRUE(is(kPlain))) return end(kPlain, Left::kNothing);
    if (ABSL_PREDICT_TRUE(is(0))) return end(0, Left::kCallable);
    if (is(kCounted | kPlain)) return end(kCounted | kPlain, Left::kPlace);
    if (is(kCounted)) return end(kCounted, Left::kPlaceAndCallable);
    return Left::kNotFresh;
  }

  // DestroyCallable and Release, without reading the state again. `body` is null if the callable is
  // plain. It takes the parts of a task, which unlike a Task are passed in registers.
  ABSL_ATTRIBUTE_ALWAYS_INLINE static void FreeFresh(StateWord& state, Body* body, uint64_t next) {
    if (body != nullptr) Destroy(*body);
    state.store(next, std::memory_order_release);  // As in Release.
  }

  // After kCancelled the task is Ending, and the caller must destroy the callable and Release it.
  CancelResult End(TimerId id, Ender ender) {
    uint64_t state = state_.load();
    while (task_state::Names(id, state) && task_state::IsLive(state)) {
      if (task_state::Phase(state) == task_state::kArmed) {
        if (state_.compare_exchange_strong(state, Ending(state))) return CancelResult::kCancelled;
        continue;
      }
      const uint64_t cause = ender == Ender::kCancel ? task_state::kCancelledInRun : 0;
      if (task_state::Has(state, task_state::kLast) ||
          state_.compare_exchange_strong(state, state | task_state::kLast | cause)) {
        return CancelResult::kRunning;
      }
    }
    return CancelResult::kNotFound;
  }

  // The next three are for whoever has set Ending, and so has seen the flags.

  bool counted() const {
    return task_state::Has(state_.load(std::memory_order_relaxed), task_state::kCounted);
  }

  void DestroyCallable() {
    const uint64_t state = state_.load(std::memory_order_relaxed);
    if (!task_state::Has(state, task_state::kPlain)) Destroy(body_);
  }

  void Release() {
    // Only a mover can change the word of an Ending task, and no new one can come.
    const uint64_t state = state_.load();
    if (task_state::Has(state, task_state::kMoving) || state >> kIndexBits == kLastGeneration) {
      return Withhold();
    }
    // Pairs with the loads that find a task Free or over: publishes the runs and the destruction.
    state_.store(task_state::Generation(state) + task_state::kOneGeneration,
                 std::memory_order_release);
  }

  // For a timer that End was called on: how far its end has come.
  Progress Watch(TimerId id);

  // For the driver.

  // The deadline if the task awaits a queue entry, otherwise kNever. Only a hint: whoever changes
  // the task meanwhile will announce it again.
  Nanos UnqueuedDeadline() const {
    const uint64_t state = state_.load();
    return task_state::AwaitsEntry(state) ? DeadlineIn(state) : kNever;
  }

  // Earlier entries and jobs of this task become stale.
  std::optional<queue::Entry> Enqueue() {
    uint64_t state = state_.load();
    while (task_state::AwaitsEntry(state)) {
      const uint64_t queued = task_state::WithNextVersion(state) | task_state::kQueued;
      if (!state_.compare_exchange_strong(state, queued)) continue;
      // Read after the CAS, which cannot see a whole Move that came just before it.
      return queue::Entry{DeadlineIn(queued), task_state::Ticket(queued, index_)};
    }
    return std::nullopt;
  }

  // Makes the task's entry or job stale. The caller must see to it that it gets another.
  void Unqueue();

  bool Holds(uint64_t ticket) const { return Holds(state_.load(), ticket); }

  // A claim with a null id if the ticket is stale.
  Claim Redeem(uint64_t ticket, Nanos now) const {
    uint64_t state = state_.load();
    if (!Holds(state, ticket)) return {};
    if (!task_state::Has(state, task_state::kDue) && DeadlineIn(state) > now) {
      // A move to a time that is past, but after `now`, has left the entry in force.
      state = state_.load();
      if (!Holds(state, ticket) || !task_state::Has(state, task_state::kDue)) return {};
    }
    return {IdIn(state), task_state::Version(state)};
  }

  // A job may wait for so long that its version comes round again. It starts only a task that is
  // flagged as due, so even then the run is not early.
  bool HandOver(Claim claim) {
    uint64_t state = state_.load();
    while (Honours(state, claim, Starter::kDriver)) {
      if (state_.compare_exchange_strong(state, state | task_state::kDue)) return true;
    }
    return false;
  }

  // For the runner: the driver, or a job.

  // After true, `run` is filled in, and the caller must Invoke and Finish.
  bool Start(Claim claim, Starter starter, Run& run) {
    uint64_t state = state_.load();
    while (Honours(state, claim, starter)) {
      const uint64_t last = task_state::Has(state, task_state::kPeriodic) ? 0 : task_state::kLast;
      const uint64_t running = task_state::WithPhase(state, task_state::kRunning) | last;
      if (!state_.compare_exchange_strong(state, running)) continue;
      run = {DeadlineIn(state), CadenceIn(state), task_state::Has(state, task_state::kCounted)};
      return true;
    }
    return false;
  }

  const CallableType& type() const { return *body_.type; }
  void* callable() const { return body_.callable.data(); }
  void Invoke() { type().invoke(callable()); }

  // `next_tick` applies to a periodic timer that was not moved during the run.
  Outcome Finish(Nanos next_tick);

  // The same, for a run that is known to be the last.
  Outcome FinishLast() {
    uint64_t state = state_.load();
    while (!state_.compare_exchange_strong(state, Ending(state))) {
    }
    return {true, task_state::Has(state, task_state::kCancelledInRun),
            task_state::Has(state, task_state::kWatched), kNever};
  }

  // Passes over the run that a job stands for, if its claim still holds.
  std::optional<Outcome> Discard(Claim claim, Nanos now);

  // For onlookers, who may race with anything.

  // The timer in the task, or a null id.
  TimerId Occupant() const {
    const uint64_t state = state_.load();
    return task_state::IsOccupied(state) ? IdIn(state) : TimerId();
  }

  // When the timer runs next, as things stand.
  std::optional<Nanos> NextRun(TimerId id, absl::FunctionRef<Nanos()> clock) const;

  // The deadline of an Armed timer, otherwise kNever.
  Nanos ArmedDeadline() const;

  // The same, but kNever too if the timer is flagged as due, as it is when an executor has its job.
  Nanos UpcomingDeadline() const {
    return task_state::Has(state_.load(), task_state::kDue) ? kNever : ArmedDeadline();
  }

 private:
  static uint64_t Ending(uint64_t state) {
    constexpr uint64_t kKept = task_state::kPlain | task_state::kMoving | task_state::kCounted;
    return (state & (~kIndexMask | kKept)) | task_state::kEnding;
  }

  static bool Honours(uint64_t state, Claim claim, Starter starter) {
    return task_state::Names(claim.id, state) && task_state::IsQueued(state) &&
           task_state::Version(state) == claim.version &&
           (starter == Starter::kDriver || task_state::Has(state, task_state::kDue));
  }

  // Unique among live threads.
  static Nanos ThisEnder() {
    return -static_cast<Nanos>(reinterpret_cast<uintptr_t>(&ThisThread()));
  }

  bool Holds(uint64_t state, uint64_t ticket) const {
    return task_state::IsQueued(state) && task_state::Ticket(state, index_) == ticket;
  }
  TimerId IdIn(uint64_t state) const {
    return absl::bit_cast<TimerId>(task_state::Generation(state) | index_);
  }
  Nanos DeadlineIn(uint64_t state) const {
    return (task_state::Has(state, task_state::kOnTick) ? body_.tick : body_.deadline).load();
  }
  Cadence CadenceIn(uint64_t state) const {
    if (!task_state::Has(state, task_state::kPeriodic)) return {};
    return {body_.period.load(), static_cast<MissedTicks>(state >> task_state::kMissedShift & 3)};
  }

  // Of a Free task, which was acquired by the search that found it.
  uint64_t FreeGeneration() const {
    return task_state::Generation(state_.load(std::memory_order_relaxed));
  }

  // Writes the body of a Free task. Returns the phase and flags that publish it.
  template <class Callable>
  ABSL_ATTRIBUTE_ALWAYS_INLINE uint64_t Fill(Nanos deadline, Cadence cadence, Callable callable) {
    constexpr auto kRelaxed = std::memory_order_relaxed;
    uint64_t flags = task_state::kArmed;
    body_.deadline.store(deadline, kRelaxed);
    body_.type = callable.type;
    if (callable.is_plain()) {
      flags |= task_state::kPlain;
    } else {
      body_.tick.store(0, kRelaxed);  // An earlier timer's ender.
    }
    if (cadence.periodic()) {
      body_.period.store(cadence.period, kRelaxed);
      flags |= task_state::kPeriodic;
      flags |= static_cast<uint64_t>(cadence.missed) << task_state::kMissedShift;
    }
    callable.MoveTo(body_.callable.data());
    return flags;
  }

  static void Destroy(Body& body) {
    body.tick.store(ThisEnder(), std::memory_order_relaxed);  // Only this thread can match it.
    body.type->destroy(body.callable.data());
  }

  void CompleteMove(Nanos deadline, bool keep_entry);
  void Withhold();

  StateWord& state_;
  Body& body_;
  const uint32_t index_;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_TASK_H_
