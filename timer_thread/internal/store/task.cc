#include "timer_thread/internal/store/task.h"

namespace timer_thread::internal {

using namespace task_state;  // NOLINT(google-build-using-namespace)

namespace {

constexpr uint64_t Unqueued(uint64_t state) { return state & ~(kQueued | kDue); }

}  // namespace

// A one-shot timer that runs is no longer pending, and a periodic one is counted from its start.
bool Task::MakeCounted() {
  uint64_t state = state_.load();
  // A word of 0 is in a block that has just been given back, whose page a write would fetch again.
  while (state != 0 && Phase(state) <= kArmed && !Has(state, kCounted)) {
    if (state_.compare_exchange_strong(state, state | kCounted)) return Phase(state) == kArmed;
  }
  return false;
}

Task::MoveResult Task::Move(TimerId id, Nanos deadline, Nanos tick,
                            absl::FunctionRef<Nanos()> clock) {
  for (;;) {
    uint64_t state = state_.load();
    if (!Names(id, state) || !IsLive(state) || Has(state, kLast)) return MoveResult::kTooLate;
    if (Has(state, kMoving)) return MoveResult::kBehindAnother;
    const Nanos now = IsQueued(state) ? clock() : kNan;
    const bool stays_queued = deadline <= now;
    const uint64_t moving = (stays_queued ? state | kDue : Unqueued(state)) | kMoving;
    if (!state_.compare_exchange_strong(state, moving)) continue;
    // An entry for a time still to come would run the timer too late.
    CompleteMove(deadline,
                 stays_queued && (Has(state, kDue) || DeadlineIn(state) <= Subtract(now, tick)));
    return MoveResult::kMoved;
  }
}

void Task::CompleteMove(Nanos deadline, bool keep_entry) {
  body_.deadline.store(deadline, std::memory_order_release);  // Pairs with DeadlineIn.
  uint64_t state = state_.load();
  uint64_t moved = 0;
  do {
    moved = state & ~(kMoving | kOnTick);
    // If a periodic run has begun meanwhile, the move counts as made during that run.
    if (!keep_entry || Phase(state) != kArmed) moved = Unqueued(moved);
    if (Phase(state) == kWithheld && !Has(state, kWornOut)) moved = Generation(state);
  } while (!state_.compare_exchange_strong(state, moved));  // Step P1 of wakeup.h.
}

void Task::Withhold() {
  uint64_t state = state_.load();
  uint64_t released = 0;
  do {
    if (state >> kIndexBits == kLastGeneration) {
      released = Generation(state) | (state & kMoving) | kWornOut | kWithheld;
    } else {
      released = Generation(state) + kOneGeneration;
      if (Has(state, kMoving)) released |= kMoving | kWithheld;
    }
  } while (!state_.compare_exchange_strong(state, released));
}

Task::Progress Task::Watch(TimerId id) {
  uint64_t state = state_.load();
  while (Names(id, state) && Has(state, kLast)) {
    if (state_.compare_exchange_strong(state, state | kWatched)) return Progress::kRunning;
  }
  if (!Names(id, state) || Phase(state) != kEnding) return Progress::kOver;
  const bool here = !Has(state, kPlain) && body_.tick.load() == ThisEnder();
  return here ? Progress::kEndingHere : Progress::kEnding;
}

void Task::Unqueue() {
  uint64_t state = state_.load();
  while (IsQueued(state) && !state_.compare_exchange_strong(state, Unqueued(state))) {
  }
}

Task::Outcome Task::Finish(Nanos next_tick) {
  uint64_t state = state_.load();
  for (;;) {
    if (Has(state, kLast)) return FinishLast();
    uint64_t armed = Unqueued(WithPhase(state, kArmed));
    if (Has(state, kQueued)) {
      body_.tick.store(next_tick, std::memory_order_release);  // Pairs with DeadlineIn.
      armed |= kOnTick;
    }
    if (!state_.compare_exchange_strong(state, armed)) continue;  // Step P1 of wakeup.h.
    // A move that is still in progress announces its own deadline.
    return {false, false, false, Has(armed, kMoving) ? kNever : DeadlineIn(armed)};
  }
}

std::optional<Task::Outcome> Task::Discard(Claim claim, Nanos now) {
  uint64_t state = state_.load();
  while (Honours(state, claim, Starter::kJob)) {
    if (!Has(state, kPeriodic)) {
      if (state_.compare_exchange_strong(state, Ending(state))) return Outcome{/*ending=*/true};
    } else if (state_.compare_exchange_strong(state, Unqueued(state) | kMoving)) {
      if (Has(state, kMoving)) return Outcome{};  // That move decides the next run.
      const Nanos next_tick = CadenceIn(state).NextTick(DeadlineIn(state), now);
      CompleteMove(next_tick, /*keep_entry=*/false);
      return Outcome{false, false, false, next_tick};
    }
  }
  return std::nullopt;
}

// Both of these read the state again: the body is another timer's, or zero, once that has changed.

std::optional<Nanos> Task::NextRun(TimerId id, absl::FunctionRef<Nanos()> clock) const {
  for (;;) {
    const uint64_t state = state_.load();
    if (!Names(id, state) || !IsLive(state) || Has(state, kLast)) return std::nullopt;
    const Nanos deadline = DeadlineIn(state);
    const Cadence cadence = CadenceIn(state);
    if (state_.load() != state) continue;
    if (!cadence.periodic() || Phase(state) == kArmed || !Has(state, kQueued)) return deadline;
    const Nanos now = clock();
    // The runner may have written the next tick already.
    return deadline > now ? deadline : cadence.NextTick(deadline, now);
  }
}

Nanos Task::ArmedDeadline() const {
  for (;;) {
    const uint64_t state = state_.load();
    if (Phase(state) != kArmed) return kNever;
    const Nanos deadline = DeadlineIn(state);
    if (state_.load() == state) return deadline;
  }
}

}  // namespace timer_thread::internal
