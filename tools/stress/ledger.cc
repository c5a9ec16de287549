#include "tools/stress/ledger.h"

#include <array>
#include <chrono>
#include <utility>

#include "absl/base/optimization.h"
#include "absl/strings/str_format.h"

namespace timer_thread::stress {
namespace {

using std::chrono::nanoseconds;

constexpr auto kRelaxed = std::memory_order_relaxed;

// Set beside the count of pins once the id is known, so that other threads may pin the slot.
constexpr uint32_t kPublished = 1U << 31;

// An atomic that orders nothing.
template <class T>
class Relaxed {
 public:
  T get() const { return value_.load(kRelaxed); }
  void set(T value) { value_.store(value, kRelaxed); }
  T Exchange(T value) { return value_.exchange(value, kRelaxed); }

 private:
  std::atomic<T> value_{};
};

template <class Base, size_t kBytes>
struct Padded : Base {
  using Base::Base;
  std::array<char, kBytes> padding{};
};

enum class Life : uint8_t { kAlive, kDying, kDestroyed };

// What this thread is in the middle of.
thread_local const void* inside_callable = nullptr;  // The entry of the outermost one.
thread_local int schedule_calls = 0;

}  // namespace

struct alignas(64) Ledger::Entry {
  std::atomic<uint32_t> pins{0};
  std::atomic<TimerId> stale_id{};  // Of the last timer that was audited here.

  // Written before Schedule*.
  uint64_t serial = 0;  // Also the seed of the callable's choices.
  Nanos period = 0;
  bool plain = false;

  Relaxed<TimerId> id;
  Relaxed<Nanos> due;  // The next run may not start before this.

  // A try-lock on `due`: of two overlapping moves, the ledger could not tell which one counts.
  std::atomic<bool> moving{false};
  bool just_moved = false;  // Guarded by `moving`.

  // Written by the callable.
  Relaxed<bool> running;
  Relaxed<Life> life;
  Relaxed<uint32_t> runs;
  uint32_t plain_runs = 0;
  Nanos started_at = 0;
  TimerId current_timer;

  // What callers were told.
  std::atomic<bool> closed{false};  // It can no longer be cancelled or moved.
  Relaxed<bool> told_cancelled;
  Relaxed<bool> told_running;
  Relaxed<uint32_t> runs_allowed;
};

// Two plain words, for which the library has a path of its own. No destructor tells of its end, so
// its pin is dropped by whoever learns that it will not run again.
class Ledger::PlainCallable {
 public:
  PlainCallable(Ledger& ledger, const Entry& entry)
      : ledger_(&ledger), slot_(ledger.SlotOf(entry)), serial_(Fold(entry.serial)) {}

  void operator()() const { ledger_->Run(entry()); }

 protected:
  Entry& entry() const {
    Entry& entry = ledger_->entries_[slot_];
    ledger_->Expect(Fold(entry.serial) == serial_, entry, "one_outcome",
                    "a callable was run or destroyed after the end of its timer");
    return entry;
  }

  Ledger* ledger_;

 private:
  static uint32_t Fold(uint64_t serial) { return static_cast<uint32_t>(serial); }

  uint32_t slot_;
  uint32_t serial_;
};

class Ledger::Callable : public PlainCallable {
 public:
  using PlainCallable::PlainCallable;
  Callable(Callable&& other) noexcept : PlainCallable(other) {  // NOLINT(*-move-constructor-init)
    other.ledger_ = nullptr;
  }

  ~Callable() {
    if (ledger_ != nullptr) ledger_->Destroy(entry());
  }
};

// False if the slot holds no timer, or one whose id is not known yet.
class Ledger::Pin {
 public:
  Pin(Ledger& ledger, Entry& entry) : ledger_(ledger), entry_(entry) {
    if (inside_callable == &entry && entry.running.get()) {
      id_ = entry.current_timer;  // Schedule* may not have returned yet.
      entry.pins.fetch_add(1, kRelaxed);
      return;
    }
    for (uint32_t pins = entry.pins.load(kRelaxed); pins > kPublished;) {
      if (entry.pins.compare_exchange_weak(pins, pins + 1, std::memory_order_acquire)) {
        id_ = entry.id.get();
        return;
      }
    }
  }
  Pin(const Pin&) = delete;
  Pin& operator=(const Pin&) = delete;

  ~Pin() {
    if (id_) ledger_.Unpin(entry_);
  }

  explicit operator bool() const { return static_cast<bool>(id_); }
  TimerId id() const { return id_ ? id_ : entry_.stale_id.load(std::memory_order_acquire); }

 private:
  Ledger& ledger_;
  Entry& entry_;
  TimerId id_;
};

Ledger::Ledger(Scheduler& scheduler, const Setup& setup, Listener& listener, Tally& tally,
               Watchdog& watchdog)
    : scheduler_(scheduler),
      setup_(setup),
      listener_(listener),
      tally_(tally),
      watchdog_(watchdog),
      entries_(setup.timers) {}

Ledger::~Ledger() = default;

inline void Ledger::Expect(bool holds, const Entry& entry, const char* check,
                           const char* otherwise) {
  if (ABSL_PREDICT_TRUE(holds)) return;
  watchdog_.Fail(check, otherwise + (": " + Describe(entry)));
}

Ledger::Scheduled Ledger::Schedule(uint32_t slot, Nanos delay, Nanos period, Random& random) {
  Entry& entry = entries_[slot];
  uint32_t pins = entry.pins.load(kRelaxed);
  // One pin for this call, and one for the callable.
  if (pins != 0 || !entry.pins.compare_exchange_strong(pins, 2, std::memory_order_acquire)) {
    return Scheduled::kSlotBusy;
  }
  entry.serial = random.Next();
  entry.period = period;
  // Nobody would learn that a plain callable had been discarded.
  entry.plain = period == 0 && setup_.executor != Executor::kLossy && random.OneIn(2);
  entry.id.set({});
  entry.due.set(After(delay));
  entry.just_moved = false;
  entry.life.set(Life::kAlive);
  entry.runs.set(entry.plain_runs = 0);
  entry.closed.store(false, kRelaxed);
  entry.told_cancelled.set(false);
  entry.told_running.set(false);
  entry.runs_allowed.set(period == 0 ? 1 : ~0U);

  const bool was_refusing = refusing_.load();
  ++schedule_calls;
  const TimerId id = SubmitAnyCallable(entry, delay, random);
  --schedule_calls;
  entry.id.set(id);
  CheckAdmission(entry, was_refusing);
  Unpin(entry, kPublished);
  return id ? Scheduled::kAccepted : Scheduled::kRefused;
}

// The library stores a callable by its size and type, and by whether it comes as a Callback.
TimerId Ledger::SubmitAnyCallable(const Entry& entry, Nanos delay, Random& random) {
  const auto submit = [&](auto callable) {
    return Submit(entry, delay, std::move(callable), random);
  };
  if (entry.plain) {
    return random.OneIn(2) ? submit(PlainCallable(*this, entry))
                           : submit(Padded<PlainCallable, 16>(*this, entry));
  }
  if (random.OneIn(8)) return submit(Padded<Callable, 32>(*this, entry));
  if (random.OneIn(3)) return submit(Padded<Callable, 16>(*this, entry));
  return random.OneIn(2) ? submit(Callable(*this, entry))
                         : submit(Callback(Callable(*this, entry)));
}

template <class F>
TimerId Ledger::Submit(const Entry& entry, Nanos delay, F callback, Random& random) {
  const TimePoint due{nanoseconds(entry.due.get())};
  if (entry.period == 0) {
    return random.OneIn(2) ? scheduler_.ScheduleAt(due, std::move(callback))
                           : scheduler_.ScheduleAfter(nanoseconds(delay), std::move(callback));
  }
  const nanoseconds period(entry.period);
  const auto missed = static_cast<MissedTicks>(random.Below(3));
  return delay == entry.period ? scheduler_.ScheduleEvery(period, std::move(callback), missed)
                               : scheduler_.ScheduleEvery(due, period, std::move(callback), missed);
}

void Ledger::CheckAdmission(Entry& entry, bool was_refusing) {
  const TimerId id = entry.id.get();
  CountOperation();
  tally_.Add(id ? kScheduled : kRefused);
  if (id) {
    Expect(!was_refusing, entry, "stop", "a timer was accepted after Stop");
    Expect(ids_.Insert(id.value()), entry, "unique_id", "an id was issued twice");
    return;
  }
  EndIfPlain(entry);
  Expect(entry.life.get() == Life::kDestroyed && entry.runs.get() == 0, entry, "refusal",
         "a refused callable was run or kept");
  Expect(stopping_.load() || (setup_.max_pending() != 0 && absl::IsResourceExhausted(id.status())),
         entry, "refusal", "a timer was refused without cause");
}

void Ledger::Reschedule(uint32_t slot, Nanos delay, Random& random) {
  Entry& entry = entries_[slot];
  const Pin pin(*this, entry);
  if (pin && entry.moving.exchange(true, std::memory_order_acquire)) return;
  const bool was_closed = !pin || entry.closed.load(std::memory_order_acquire);
  const Nanos due = After(delay);
  const bool moved = random.OneIn(2)
                         ? scheduler_.RescheduleAt(pin.id(), TimePoint(nanoseconds(due)))
                         : scheduler_.RescheduleAfter(pin.id(), nanoseconds(delay));
  CountOperation();
  Expect(!(moved && was_closed), entry, "reschedule", "a timer was moved after its end");
  if (!pin) return tally_.Add(kStaleOperations);
  if (moved) {
    tally_.Add(kRescheduled);
    entry.due.set(due);
    entry.just_moved = true;
  } else {
    entry.closed.store(true, std::memory_order_release);
  }
  entry.moving.store(false, std::memory_order_release);
}

void Ledger::Cancel(uint32_t slot, bool wait) {
  Entry& entry = entries_[slot];
  const Pin pin(*this, entry);
  const bool was_closed = pin && entry.closed.load(std::memory_order_acquire);
  const CancelResult result =
      wait ? scheduler_.CancelAndWait(pin.id()) : scheduler_.Cancel(pin.id());
  CountOperation();
  if (!pin) {
    Expect(result == CancelResult::kNotFound, entry, "stale_id", "a stale id matched a timer");
    return tally_.Add(kStaleOperations);
  }

  const uint32_t runs = entry.runs.get();
  if (result == CancelResult::kRunning) {
    tally_.Add(kCancelsDuringRun);
    entry.told_running.set(true);
    // The library may have started a run that has yet to count itself.
    if (entry.period != 0) entry.runs_allowed.set(runs + 1);
  } else {
    Expect(!entry.running.get() && entry.plain_runs == runs, entry, "cancel",
           "Cancel overlooked a run in progress");
    entry.runs_allowed.set(runs);
    EndIfPlain(entry);
  }
  if (result == CancelResult::kCancelled) {
    Expect(!entry.told_cancelled.Exchange(true) && !was_closed, entry, "one_outcome",
           "a timer was cancelled after its end");
  }
  if (result == CancelResult::kCancelled || (wait && inside_callable != &entry)) {
    Expect(entry.life.get() == Life::kDestroyed, entry, "cancel",
           "the call returned before the callable was destroyed");
  }
  entry.closed.store(true, std::memory_order_release);
}

void Ledger::Stop() {
  stopping_.store(true);
  scheduler_.Stop();
  refusing_.store(true);
  if (inside_callable != nullptr) return;
  stopped_.store(true, kRelaxed);
  for (Entry& entry : entries_) {
    const Pin pin(*this, entry);
    if (!pin) continue;
    Expect(!entry.running.get(), entry, "stop", "Stop returned during a callback");
    EndIfPlain(entry);
    Expect(entry.life.get() == Life::kDestroyed, entry, "stop",
           "Stop returned before a callable was destroyed");
  }
}

void Ledger::Run(Entry& entry) {
  entry.started_at = After(0);
  entry.current_timer = scheduler_.CurrentTimer();
  Expect(schedule_calls == 0, entry, "callback", "a callback ran inside Schedule");
  Expect(!entry.running.Exchange(true), entry, "callback", "a timer overlapped itself");
  Expect(callbacks_running_.fetch_add(1, kRelaxed) == 0 || setup_.executor >= Executor::kPool ||
             setup_.spares() != 0,
         entry, "callback", "two callbacks overlapped without a pool or a spare");
  Expect(entry.life.get() == Life::kAlive, entry, "one_outcome", "a timer ran after its end");
  entry.runs.set(++entry.plain_runs);
  Expect(entry.plain_runs <= entry.runs_allowed.get(), entry, "one_outcome",
         "a timer ran after its end");
  if (entry.period != 0) CheckTick(entry);

  Random random(entry.serial + entry.plain_runs);
  inside_callable = &entry;
  listener_.OnRun(SlotOf(entry), entry.period != 0, random);
  inside_callable = nullptr;

  Expect(!stopped_.load(kRelaxed), entry, "stop", "a callback ran after Stop had returned");
  callbacks_running_.fetch_sub(1, kRelaxed);
  entry.running.set(false);
  EndIfPlain(entry);
}

void Ledger::CheckTick(Entry& entry) {
  tally_.Add(kPeriodicRuns);
  if (entry.moving.exchange(true, std::memory_order_acquire)) return;
  // The first run to report after a move may have started before it.
  if (!std::exchange(entry.just_moved, false)) {
    Expect(entry.started_at >= entry.due.get(), entry, "never_early", "a tick came early");
    entry.due.set(entry.due.get() + entry.period);
  }
  entry.moving.store(false, std::memory_order_release);
}

void Ledger::Destroy(Entry& entry) {
  Expect(entry.life.Exchange(Life::kDying) == Life::kAlive && !entry.running.get(), entry,
         "destroyed_once", "a callable was destroyed twice, or while it ran");
  if (inside_callable == nullptr) {
    Random random(entry.serial);
    inside_callable = &entry;
    listener_.OnDestroy(SlotOf(entry), random);
    inside_callable = nullptr;
  }
  entry.life.set(Life::kDestroyed);
  Unpin(entry);
}

void Ledger::EndIfPlain(Entry& entry) {
  if (entry.plain && entry.life.Exchange(Life::kDestroyed) == Life::kAlive) Unpin(entry);
}

void Ledger::Unpin(Entry& entry, uint32_t also_set) {
  const uint32_t change = also_set - 1;
  if (entry.pins.fetch_add(change, std::memory_order_acq_rel) + change != kPublished) return;
  if (entry.id.get()) Audit(entry);
  entry.pins.store(0, std::memory_order_release);
}

void Ledger::Audit(Entry& entry) {
  const uint32_t runs = entry.runs.get();
  Expect(runs <= entry.runs_allowed.get(), entry, "one_outcome", "a timer ran after its end");
  Expect(!entry.told_running.get() || (runs != 0 && !entry.told_cancelled.get()), entry, "cancel",
         "Cancel reported a last run that was none");
  Expect(runs == 0 || entry.current_timer == entry.id.get(), entry, "callback",
         "CurrentTimer gave another id");
  tally_.Add(Outcome(entry));
  // A plain callable is audited from inside its run, when its id is not stale yet.
  if (entry.plain && runs != 0) return;
  entry.stale_id.store(entry.id.get(), std::memory_order_release);
}

Counter Ledger::Outcome(Entry& entry) {
  if (entry.period == 0 && entry.runs.get() != 0) {
    Expect(!entry.told_cancelled.get(), entry, "one_outcome", "a timer fired and was cancelled");
    // Only now is the last successful move known.
    Expect(entry.started_at >= entry.due.get(), entry, "never_early", "a timer fired early");
    return kFired;
  }
  if (entry.told_cancelled.get()) return kCancelled;
  if (entry.told_running.get()) return stopping_.load() ? kCancelledOrDropped : kCancelled;
  Expect(stopping_.load() || (entry.period == 0 && setup_.executor == Executor::kLossy), entry,
         "one_outcome", "a timer vanished");
  return kDropped;
}

bool Ledger::IsFree(uint32_t slot) const {
  return entries_[slot].pins.load(std::memory_order_acquire) == 0;
}

TimerId Ledger::IdIfDueAfter(uint32_t slot, Nanos delay) {
  const Pin pin(*this, entries_[slot]);
  return pin && entries_[slot].due.get() >= After(delay) ? pin.id() : TimerId();
}

std::string Ledger::DescribeLiveTimers() {
  constexpr size_t kShown = 8;
  std::string text;
  size_t live = 0;
  for (const Entry& entry : entries_) {
    if (!IsFree(SlotOf(entry)) && ++live <= kShown) text += "  " + Describe(entry) + "\n";
  }
  return absl::StrFormat("ledger:   %d timers have not ended\n%s", live, text);
}

// Reads only atomics, so any thread may call it at any time.
std::string Ledger::Describe(const Entry& entry) const {
  const Life life = entry.life.get();
  return absl::StrFormat(
      "slot %d, id %d, due at %d ns (now %d), %d runs, %d pins%s%s%s%s", SlotOf(entry),
      entry.id.get().value(), entry.due.get(), After(0), entry.runs.get(),
      entry.pins.load() & ~kPublished, entry.running.get() ? ", running" : "",
      life == Life::kAlive ? "" : (life == Life::kDying ? ", being destroyed" : ", destroyed"),
      entry.told_cancelled.get() ? ", Cancel said kCancelled" : "",
      entry.told_running.get() ? ", Cancel said kRunning" : "");
}

void Ledger::CountOperation() {
  tally_.Add(kOperations);
  if (inside_callable != nullptr) tally_.Add(kNestedOperations);
}

Nanos Ledger::After(Nanos delay) const {
  return delay == kNever ? kNever : Deadline{scheduler_.Now()}.nanos() + delay;
}

uint32_t Ledger::SlotOf(const Entry& entry) const {
  return static_cast<uint32_t>(&entry - entries_.data());
}

}  // namespace timer_thread::stress
