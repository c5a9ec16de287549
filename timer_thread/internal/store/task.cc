#include "timer_thread/internal/store/task.h"

#include <algorithm>

namespace timer_thread::internal {

using namespace task_state;  // NOLINT(google-build-using-namespace)

namespace {

// For the times in a body. Pairs with their loads: a thread that sees a new time also sees the
// state that allowed it to be written.
constexpr auto kPublishTime = std::memory_order_release;

constexpr uint64_t Unqueued(uint64_t state) { return state & ~(kQueued | kDue); }

// The state after a move: no entry, job or next tick is left for the old time.
constexpr uint64_t Moved(uint64_t state) {
  return Phase(state) == kRunning ? state | kMovedInRun : Unqueued(state);
}

bool HasNextRun(TimerId id, uint64_t state) {
  return Names(id, state) && IsLive(state) && !Has(state, kLast);
}

bool Honours(uint64_t state, Claim claim, Task::Starter starter) {
  return Names(claim.id, state) && Has(state, kQueued) && Version(state) == claim.version &&
         (starter == Task::Starter::kPass || Has(state, kDue));
}

}  // namespace

// `due` is before the deadline only if a runner wrote it, and a move then overruled that runner.
When Task::WhenIn(uint64_t state) const {
  const Nanos deadline = DeadlineIn(state);
  return {deadline, std::max(deadline, body_.due.load())};
}

Cadence Task::CadenceIn(uint64_t state) const {
  if (!IsPeriodic(state)) return {};
  const uint64_t missed = ((state & kCadenceMask) >> kCadenceShift) - 1;
  return {body_.period.load(), static_cast<MissedTicks>(missed)};
}

Task::MoveResult Task::Move(TimerId id, When when, Nanos queue_tick,
                            absl::FunctionRef<Nanos()> clock) {
  for (uint64_t state = state_.load(); HasNextRun(id, state);) {
    if (Has(state, kMoving)) return MoveResult::kBehindAnother;
    const Nanos now = Has(state, kQueued) ? clock() : kNan;
    const bool stays_queued = when.deadline <= now;
    if (!Swap(state, (stays_queued ? state | kDue : Moved(state)) | kMoving)) continue;
    // An entry for a time still to come would run the timer too late.
    const bool keep_entry =
        stays_queued && (Has(state, kDue) || DeadlineIn(state) <= Subtract(now, queue_tick));
    // A timer that keeps its entry has been waiting since it first came due.
    if (keep_entry) when.due = std::min(when.due, std::max(when.deadline, body_.due.load()));
    CompleteMove(when, keep_entry);
    return MoveResult::kMoved;
  }
  return MoveResult::kTooLate;
}

void Task::CompleteMove(When when, bool keep_entry) {
  body_.deadline.store(when.deadline, kPublishTime);
  body_.due.store(when.due, kPublishTime);
  for (uint64_t state = state_.load();;) {
    assert(Has(state, kMoving));
    // If a periodic run has begun meanwhile, the move counts as made during that run.
    const uint64_t moved = keep_entry && Phase(state) == kArmed ? state : Moved(state);
    if (Swap(state, moved & ~(kMoving | kRearmed))) return;  // Step P1 of wakeup.h.
  }
}

CancelResult Task::End(TimerId id, Ender ender) {
  for (uint64_t state = state_.load(); Names(id, state) && IsLive(state);) {
    if (Phase(state) == kArmed) {
      if (Swap(state, WithPhase(state, kEnding))) return CancelResult::kCancelled;
    } else if (const uint64_t cause = ender == Ender::kCancel ? kCancelledInRun : 0;
               Has(state, kLast) || Swap(state, state | kLast | cause)) {
      return CancelResult::kRunning;
    }
  }
  return CancelResult::kNotFound;
}

void Task::DestroyCallable() {
  const uint64_t state = state_.load(std::memory_order_relaxed);  // This thread set the phase.
  assert(Phase(state) == kEnding);
  if (!Has(state, kTrivial)) body_.type->destroy(&body_.callable);
}

void Task::Release() {
  // Only a mover can change the word of an Ending task, and no new one can come.
  uint64_t state = state_.load();
  assert(Phase(state) == kEnding);
  if (Has(state, kMoving) && Swap(state, Vacated(state))) return;
  // Pairs with the loads that find a task Free or over: publishes the runs and the destruction.
  state_.store(Vacated(state), std::memory_order_release);
}

Task::Progress Task::AddWaiter(TimerId id) {
  uint64_t state = state_.load();
  while (Names(id, state) && Has(state, kLast)) {
    if (Swap(state, state | kHasWaiters)) return Progress::kRunning;
  }
  return Names(id, state) && Phase(state) == kEnding ? Progress::kEnding : Progress::kOver;
}

std::optional<queue::Entry> Task::Enqueue() {
  for (uint64_t state = state_.load(); AwaitsEntry(state);) {
    const uint64_t queued = WithNextVersion(state) | kQueued;
    // The deadline is read after the swap, which cannot see a whole Move that came just before it.
    if (Swap(state, queued)) return queue::Entry{DeadlineIn(queued), Ticket(queued, index_)};
  }
  return std::nullopt;
}

void Task::Unqueue() {
  uint64_t state = state_.load();
  while (Has(state, kQueued) && !Swap(state, Unqueued(state))) continue;
}

Claim Task::Redeem(uint64_t ticket, Nanos now) const {
  uint64_t state = state_.load();
  if (!Holds(state, ticket)) return {};
  if (!Has(state, kDue) && DeadlineIn(state) > now) {
    // A move to a time that is past, but after `now`, has left the entry in force.
    state = state_.load();
    if (!Holds(state, ticket) || !Has(state, kDue)) return {};
  }
  return {IdIn(state), Version(state)};
}

bool Task::MarkDue(Claim claim) {
  for (uint64_t state = state_.load(); Honours(state, claim, Starter::kPass);) {
    if (Swap(state, state | kDue)) return true;
  }
  return false;
}

std::optional<Task::Run> Task::Start(Claim claim, Starter starter) {
  for (uint64_t state = state_.load(); Honours(state, claim, starter);) {
    if (Swap(state, WithPhase(state, kRunning) | (IsPeriodic(state) ? 0 : kLast))) {
      return Run{WhenIn(state), CadenceIn(state)};
    }
  }
  return std::nullopt;
}

Task::Outcome Task::Finish(Nanos next_tick) {
  for (uint64_t state = state_.load();;) {
    assert(Phase(state) == kRunning);
    if (Has(state, kLast)) {
      if (!Swap(state, WithPhase(state, kEnding))) continue;
      return {true, Has(state, kCancelledInRun), Has(state, kHasWaiters), kNever};
    }
    uint64_t armed = WithPhase(state, kArmed);
    if (!Has(state, kMovedInRun)) {
      body_.due.store(next_tick, kPublishTime);
      armed |= kRearmed;
    }
    if (!Swap(state, armed)) continue;  // Step P1 of wakeup.h.
    // A move that is still in progress announces its own deadline.
    return {false, false, false, Has(armed, kMoving) ? kNever : DeadlineIn(armed)};
  }
}

std::optional<Task::Outcome> Task::Discard(Claim claim, Nanos now) {
  for (uint64_t state = state_.load(); Honours(state, claim, Starter::kJob);) {
    if (!IsPeriodic(state)) {
      if (Swap(state, WithPhase(state, kEnding))) return Outcome{/*ending=*/true};
    } else if (Swap(state, Unqueued(state) | kMoving)) {
      if (Has(state, kMoving)) return Outcome{};  // That move decides the next run.
      const Nanos next_tick = CadenceIn(state).NextTick(DeadlineIn(state), now);
      CompleteMove({next_tick, next_tick}, /*keep_entry=*/false);
      return Outcome{false, false, false, next_tick};
    }
  }
  return std::nullopt;
}

// These read the state again after the body. If it has changed, the body may have been another
// timer's, or a decommitted page.

std::optional<Nanos> Task::NextRun(TimerId id, absl::FunctionRef<Nanos()> clock) const {
  for (;;) {
    const uint64_t state = state_.load();
    if (!HasNextRun(id, state)) return std::nullopt;
    const Nanos deadline = DeadlineIn(state);
    const Cadence cadence = CadenceIn(state);
    if (state_.load() != state) continue;
    if (Phase(state) == kArmed || Has(state, kMovedInRun)) return deadline;
    const Nanos now = clock();
    // The runner may have written the next tick already.
    return deadline > now ? deadline : cadence.NextTick(deadline, now);
  }
}

Nanos Task::DueAt() const {
  for (;;) {
    const uint64_t state = state_.load();
    if (Phase(state) != kArmed) return kNever;
    const Nanos due = WhenIn(state).due;
    if (state_.load() == state) return due;
  }
}

bool Task::IsUpcoming() const { return !Has(state_.load(), kDue) && DueAt() != kNever; }

}  // namespace timer_thread::internal
