// Not public. A task is the slot that holds one timer at a time. This class owns its transitions.
//
// A task is a state word (task_state.h) and a body. They lie in separate arrays, so that a cancel
// and the search for free tasks touch few cache lines. An id holds its task's index and generation.
// So it leads straight to the task, and stops matching when the timer ends.
//
//   From     To         Method           Who
//   Free     Armed      Arm              Schedule, under the mutex of the bucket with the slab
//   Armed    + queued   Enqueue          the driver, with a new version for its queue entry
//   Armed    + due      MarkDue          the driver, for a job or a due entry on a wheel
//   Armed    - queued   Move             Reschedule (a periodic timer may also be Running)
//   Armed    - queued   Unqueue          a driver that has lost its queue
//   Armed    Running    Start            the holder of the current version: a pass, or a job
//   Armed    Free       CancelIfTrivial  Cancel, if there is nothing to destroy
//   Armed    Ending     End              Cancel or Stop
//   Armed    Ending     Discard          a job that is destroyed; a periodic timer is moved instead
//   Running  + last     End              Cancel or Stop; a one-shot run is the last from its start
//   Running  Armed      Finish           the runner, unless the run was the last
//   Running  Ending     Finish           the runner, otherwise
//   Ending   Free       Release          whoever set Ending, after it has destroyed the callable
//
// No transition waits for another thread, except that a move cannot begin during another move of
// the same timer. A move takes two steps, because it writes the body between them. Other threads go
// ahead meanwhile: the `moving` flag only keeps the task from being queued or armed again.
//
// A queue entry or a job does not own its task. It becomes stale when the task is no longer queued
// with its version, so the task can be reused without anyone finding and removing the entry.

#ifndef TIMER_THREAD_INTERNAL_STORE_TASK_H_
#define TIMER_THREAD_INTERNAL_STORE_TASK_H_

#include <cassert>
#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"
#include "timer_thread/internal/base/callable.h"
#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/queue/queue.h"
#include "timer_thread/internal/store/task_state.h"
#include "timer_thread/options.h"
#include "timer_thread/timer_id.h"

namespace timer_thread::internal {

using StateWord = Atomic<uint64_t>;

// When a timer runs next.
struct When {
  Nanos deadline;  // It orders timers.
  Nanos due;       // Lateness counts from this: the deadline, or the time of arming if later.
};

// How a periodic timer repeats.
struct Cadence {
  bool periodic() const { return period != 0; }

  // The tick that follows the one at `tick`, whose run returned at `now`. If the driver chose to
  // start that run `excused` late, a tick that is no more overdue than that has not been missed.
  Nanos NextTick(Nanos tick, Nanos now, Nanos excused = 0) const {
    const Nanos next = Add(tick, period);
    if (Add(next, excused) > now || missed == MissedTicks::kCatchUp) return next;
    if (missed == MissedTicks::kDelay) return Add(now, period);
    // Unsigned, because a first tick long ago can be more than 2^63 ns behind.
    const uint64_t behind = static_cast<uint64_t>(now) - static_cast<uint64_t>(tick);
    return Add(now, period - static_cast<Nanos>(behind % static_cast<uint64_t>(period)));
  }

  Nanos period = 0;  // 0 for a one-shot timer.
  MissedTicks missed = MissedTicks::kSkip;
};

// Arm writes the body, and publishes it with its store of the state. Afterwards only the times
// change. A move writes both, under the `moving` flag.
//
// A runner that arms the next tick of a periodic timer writes that time to `due` alone, and sets
// kRearmed to say so. It cannot write `deadline`, because a move may be writing that, and neither
// may wait for the other. If both write `due` at once, the move decides when the timer runs, and at
// worst the lateness of that run is understated.
struct alignas(64) Body {
  Atomic<Nanos> deadline;
  Atomic<Nanos> due;
  Atomic<Nanos> period;
  const CallableType* type;
  CallableBytes callable;
};

// The right to start one run. It lapses if the timer is cancelled or moved.
struct Claim {
  TimerId id;
  uint32_t version = 0;
};

// A reference to a task, passed by value.
class Task {
 public:
  enum class Ender { kCancel, kStop };
  enum class Starter { kPass, kJob };  // kJob is also a thread that has spares.
  enum class MoveResult { kMoved, kTooLate, kBehindAnother };

  // A run that has started.
  struct Run {
    When when;
    Cadence cadence;
  };

  // How a run, or a discarded job, left the task.
  struct Outcome {
    bool ending = false;       // The caller must Release the task.
    bool cancelled = false;    // If ending: a Cancel came during the run, before any Stop.
    bool has_waiters = false;  // If ending: a thread sleeps until the task is released.
    Nanos deadline = kNever;   // If not ending: what the caller must announce.
  };

  enum class Progress {
    kOver,     // The callable is destroyed.
    kRunning,  // The runner will see `has_waiters`.
    kEnding,   // A thread is destroying the callable.
  };

  Task(StateWord& state, Body& body, uint32_t index) : state_(state), body_(body), index_(index) {}

  uint32_t index() const { return index_; }

  void Prefetch() const {
    __builtin_prefetch(&state_, 1);
    __builtin_prefetch(&body_, 1);
  }

  // For producers. Each must then announce the deadline.

  TimerId Arm(When when, Cadence cadence, const CallableRef& callable) {
    constexpr auto kRelaxed = std::memory_order_relaxed;
    uint64_t state = state_.load(kRelaxed);  // Block::FreeTasks has acquired it.
    assert(task_state::CanBeArmed(state) && state != 0);
    body_.deadline.store(when.deadline, kRelaxed);
    body_.due.store(when.due, kRelaxed);
    body_.type = callable.type;
    if (callable.kind == CallableRef::kTrivial) {
      body_.callable = *static_cast<const CallableBytes*>(callable.callable);
      state |= task_state::kTrivial;
    } else {
      callable.type->move(callable.callable, &body_.callable);
    }
    if (cadence.periodic()) {
      body_.period.store(cadence.period, kRelaxed);
      state |= (1 + static_cast<uint64_t>(cadence.missed)) << task_state::kCadenceShift;
    }
    state_.store(state | task_state::kArmed);  // Step P1 of wakeup.h.
    return IdIn(state);
  }

  // A due timer that is moved to a time that is already past keeps its entry or job. Otherwise a
  // series of such moves could put it off for ever. But a wheel may hold an entry for `queue_tick`
  // after its deadline, so an entry that came due more recently than that is not kept.
  MoveResult Move(TimerId id, When when, Nanos queue_tick, absl::FunctionRef<Nanos()> clock);

  // For those who end a timer.

  // The whole of a cancel, for an Armed timer whose callable has nothing to destroy. If it returns
  // false, nothing has changed.
  bool CancelIfTrivial(TimerId id) {
    constexpr uint64_t kWanted = task_state::kArmed | task_state::kTrivial;
    uint64_t state = state_.load();
    return task_state::Names(id, state) &&
           (state & (task_state::kPhaseMask | kWanted)) == kWanted &&
           Swap(state, task_state::Vacated(state));
  }

  // After kCancelled the task is Ending.
  CancelResult End(TimerId id, Ender ender);

  // For whoever has set Ending.
  void DestroyCallable();
  void Release();

  // For a thread that has called End and wants to wait: how far the timer's end has come.
  Progress AddWaiter(TimerId id);

  // For the driver.

  // The deadline if the task awaits a queue entry, otherwise kNever. Only a hint: whoever changes
  // the task meanwhile will announce it again.
  Nanos UnqueuedDeadline() const {
    const uint64_t state = state_.load();
    return task_state::AwaitsEntry(state) ? DeadlineIn(state) : kNever;
  }

  // Earlier entries and jobs of this task become stale.
  std::optional<queue::Entry> Enqueue();

  // Makes the task's entry or job stale. The caller must see to it that it gets another.
  void Unqueue();

  bool Holds(uint64_t ticket) const { return Holds(state_.load(), ticket); }

  // A claim with a null id if the ticket is stale.
  Claim Redeem(uint64_t ticket, Nanos now) const;

  // Call this before a claim leaves the pass. A job may wait for so long that the task's version
  // wraps round to match it again. But a job starts only a task with this flag, so even then the
  // run is not early.
  bool MarkDue(Claim claim);

  // For the thread that runs the callback.

  // Unless the result is empty, the caller must Invoke and Finish.
  std::optional<Run> Start(Claim claim, Starter starter);

  Label label() const { return body_.type->label(&body_.callable); }
  void Invoke() { body_.type->invoke(&body_.callable); }

  // `next_tick` applies to a periodic timer that was not moved during the run.
  Outcome Finish(Nanos next_tick);

  // Skips the run that a job was for, if its claim still holds.
  std::optional<Outcome> Discard(Claim claim, Nanos now);

  // For any thread. These only read, and may race with any transition.

  // The timer in the task, or a null id.
  TimerId Occupant() const {
    const uint64_t state = state_.load();
    return task_state::IsOccupied(state) ? IdIn(state) : TimerId();
  }

  // True if `id` is in the task, and is periodic or no longer Armed.
  bool IsPeriodicOrStarted(TimerId id) const {
    using namespace task_state;  // NOLINT(google-build-using-namespace)
    const uint64_t state = state_.load();
    return Names(id, state) && (IsPeriodic(state) || Phase(state) != kArmed);
  }

  // When the timer runs next, as things stand.
  std::optional<Nanos> NextRun(TimerId id, absl::FunctionRef<Nanos()> clock) const;

  // When::due of an Armed timer, otherwise kNever.
  Nanos DueAt() const;

  // True for an Armed timer that has a finite deadline, and no job in an executor.
  bool IsUpcoming() const;

 private:
  // Every transition but Arm and Release goes through this. If it fails, it updates `state`.
  bool Swap(uint64_t& state, uint64_t next) {
    assert(task_state::IsValid(next));
    return state_.compare_exchange_strong(state, next);
  }

  bool Holds(uint64_t state, uint64_t ticket) const {
    return task_state::Has(state, task_state::kQueued) &&
           task_state::Ticket(state, index_) == ticket;
  }
  TimerId IdIn(uint64_t state) const {
    return absl::bit_cast<TimerId>(task_state::Generation(state) | index_);
  }
  Nanos DeadlineIn(uint64_t state) const {
    return (task_state::Has(state, task_state::kRearmed) ? body_.due : body_.deadline).load();
  }
  When WhenIn(uint64_t state) const;
  Cadence CadenceIn(uint64_t state) const;

  void CompleteMove(When when, bool keep_entry);

  StateWord& state_;
  Body& body_;
  const uint32_t index_;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_TASK_H_
