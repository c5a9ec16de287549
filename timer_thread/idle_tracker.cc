#include "timer_thread/idle_tracker.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <ostream>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/idle/idle_wheel.h"
#include "timer_thread/internal/shared_timer/shared_timer.h"

namespace timer_thread {
namespace internal {

struct IdleRules {
  int64_t TicksPerLimit() const { return (limit - 1) / tick + 1; }

  Nanos limit;
  Nanos tick;
  bool repeat = false;
  Nanos spread = 0;
};

}  // namespace internal

namespace {

using internal::IdleRules;
using internal::IdleWheel;
using internal::kNever;
using internal::kNoIndex;
using internal::MutexLock;
using internal::Nanos;

constexpr uint32_t kLeastTicksPerLap = 4;

// A stall is longer than the limit divided by this, and the wheel's time gains as much for each.
constexpr uint32_t kStallsPerLimit = 4;

// A page goes back after one to two of these periods, so a load that swings faster keeps its pages.
constexpr Nanos kTrimPeriod = 10 * internal::kSecond;
constexpr int kTrimStepCost = 256;  // In the units of a run's budget.

// Random, so that trackers do not share handles. Leaves each page at least half of its generations.
uint32_t FirstGeneration() {
  return 1 +
         static_cast<uint32_t>(internal::RandomSeed() % (internal::IdleSlots::kLastGeneration / 2));
}

absl::Status Validate(const IdleRules& rules) {
  if (rules.limit <= 0 || rules.limit == kNever) {
    return absl::InvalidArgumentError("limit must be positive and finite");
  }
  if (rules.tick <= 0 || rules.tick > rules.limit) {
    return absl::InvalidArgumentError("tick must be positive, and no longer than the limit");
  }
  if (rules.TicksPerLimit() > IdleTracker::kMaxTicksPerLimit) {
    return absl::InvalidArgumentError(
        absl::StrCat("tick is too short: the limit is ", rules.TicksPerLimit(),
                     " ticks, and may be at most ", IdleTracker::kMaxTicksPerLimit));
  }
  if (rules.spread != 0 && (rules.spread < rules.tick || rules.spread > rules.limit)) {
    return absl::InvalidArgumentError("spread must be zero, or from the tick to the limit");
  }
  return absl::OkStatus();
}

}  // namespace

// Puts an IdleWheel on the scheduler's clock: a tick ends an epoch. The wheel's due times leave out
// the stalls that were discounted, so they are behind that clock by stalled_for_.
class IdleTracker::State final : public internal::SharedTimer {
 public:
  State(Scheduler& scheduler, const IdleRules& rules, AnyOnIdle on_idle)
      : SharedTimer(scheduler),
        rules_(rules),
        ticks_per_limit_(static_cast<uint32_t>(rules.TicksPerLimit())),
        on_idle_(std::move(on_idle)),
        // But for stalls, epochs end at least a tick apart. So only a backlog can fill the wheel.
        wheel_(ticks_per_limit_ + 1 + kStallsPerLimit, FirstGeneration(), rules.repeat) {}

  static absl::StatusOr<std::unique_ptr<IdleTracker>> NewTracker(Scheduler& scheduler,
                                                                 const IdleRules& rules,
                                                                 AnyOnIdle on_idle) {
    return internal::CreateOrReport([&]() -> absl::StatusOr<std::unique_ptr<IdleTracker>> {
      if (absl::Status status = Validate(rules); !status.ok()) return status;
      if (on_idle.has_no_memory) return absl::ResourceExhaustedError("out of memory");
      if (!on_idle.call) return absl::InvalidArgumentError("on_idle is empty");
      auto state = std::make_unique<State>(scheduler, rules, std::move(on_idle));
      auto tracker = absl::WrapUnique(new IdleTracker(*state));
      static_cast<void>(state.release());
      return tracker;
    });
  }

  absl::StatusOr<Handle> Add(uint64_t key) {
    if (forked()) return TimerId(internal::Refusal::kForked).status();
    const MutexLock lock(mutex_);
    CollectAFew();
    if (wheel_.size() == 0) {
      next_tick_ = internal::Add(Now(), rules_.tick);
      least_after_stall_ = internal::kLongAgo;
    }
    if (absl::Status status = WakeBy(next_tick_); !status.ok()) return status;
    const uint64_t handle = wheel_.Add(key);
    if (next_trim_ == kNever && wheel_.WorthTrimming()) {
      PlanTrim();
      WakeBy(next_trim_).IgnoreError();  // The timer exists, so it fails only after Stop.
    }
    if (handle != 0) return Handle{handle};
    RestIfIdle();
    return absl::ResourceExhaustedError("out of memory, or at the limit of a billion connections");
  }

  bool Touch(uint64_t handle) { return wheel_.Touch(handle); }

  CancelResult Remove(uint64_t handle) {
    if (forked()) return CancelResult::kNotFound;
    const CancelResult result = wheel_.Remove(handle);
    // If the mutex is held, a later call or run tidies up.
    if (result == CancelResult::kCancelled && mutex_.TryLock()) {
      CollectAFew();
      RestIfIdle();
      mutex_.Unlock();
    }
    return result;
  }

  void AwaitReport(uint64_t handle) {
    AwaitCall([&] { return wheel_.Reporting(handle); });
  }

  size_t size() const { return forked() ? 0 : wheel_.size(); }

  size_t memory_bytes() const {
    return forked() ? 0 : sizeof(IdleTracker) + sizeof(State) + wheel_.memory_bytes();
  }

 private:
  std::optional<Nanos> Work(int& budget) override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    Nanos now = Now();
    if (now >= next_tick_) now = Tick();
    for (; budget > 0; --budget) {
      if (wheel_.CollectOne()) continue;
      if (NextDue() <= now) {
        report_ = wheel_.ExpireOne();
      } else if (now >= next_trim_) {
        budget -= kTrimStepCost;
        trim_from_ = wheel_.Trim(trim_from_);
        if (trim_from_ == kNoIndex) PlanTrim();
      } else if (left_to_sweep_ > 0) {
        --left_to_sweep_;
        report_ = wheel_.SweepOne(internal::Add(now - stalled_for_, rules_.spread));
      } else {
        break;
      }
      if (report_) {
        --budget;
        return std::nullopt;
      }
    }
    if (wheel_.HasUncollected()) return now;
    if (wheel_.size() == 0) return next_trim_;
    if (left_to_sweep_ > 0) return now;
    // A list is served at its own due time. Waiting for the next tick would be up to two late.
    return std::min({next_tick_, NextDue(), next_trim_, kNever - 1});
  }

  internal::Label LabelOfCall() const override { return on_idle_.label; }

  void Call() override {
    on_idle_.call(report_->key);
    wheel_.EndReport(*report_);
    report_.reset();
  }

  Nanos NextDue() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return internal::Add(wheel_.NextDue(), stalled_for_);
  }

  // Returns the time that it read. What the end of a stall makes due is due only from then.
  Nanos Tick() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const bool epoch_ended = wheel_.EndEpoch();
    const Nanos now = Now();
    const Nanos last_tick = next_tick_ - rules_.tick;
    if (!rules_.repeat) DiscountStall(now, last_tick);
    if (epoch_ended) wheel_.SetDue(internal::Add(now - stalled_for_, rules_.limit));
    next_tick_ = internal::Add(now, rules_.tick);
    left_to_sweep_ = ShareToSweep(now - last_tick);
    return now;
  }

  // A stall may have begun right after the last tick, so the wheel's time goes back to that tick.
  // But it must gain something between two stalls, or a scheduler that keeps stalling would take
  // ages to report.
  void DiscountStall(Nanos now, Nanos last_tick) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const Nanos quarter = (rules_.limit - 1) / kStallsPerLimit + 1;
    if (internal::Subtract(now - next_tick_, AllowedLateness()) <= std::max(quarter, rules_.tick))
      return;
    const Nanos wheel_time = std::max(last_tick - stalled_for_, least_after_stall_);
    stalled_for_ = now - wheel_time;
    least_after_stall_ = internal::Add(wheel_time, quarter);
  }

  size_t ShareToSweep(Nanos since_last_tick) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    // With two laps to a limit, a connection that is touched as often is never in a due list.
    if (rules_.spread == 0) {
      return wheel_.size() / std::max(ticks_per_limit_ / 2, kLeastTicksPerLap) + 1;
    }
    // With one lap to a spread, the sweep meets each connection while it may be reported early. It
    // goes by the clock, or late ticks would leave part of a wave to come due together.
    const double laps = static_cast<double>(std::min(since_last_tick, rules_.spread)) /
                        static_cast<double>(rules_.spread);
    return static_cast<size_t>(std::ceil(static_cast<double>(wheel_.size()) * laps));
  }

  // Two, so that the calls alone work off what a contended Remove has left behind.
  void CollectAFew() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (wheel_.CollectOne()) wheel_.CollectOne();
  }

  void PlanTrim() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    trim_from_ = 0;
    next_trim_ = wheel_.WorthTrimming() ? internal::Add(Now(), kTrimPeriod) : kNever;
  }

  void RestIfIdle() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (wheel_.size() == 0 && next_trim_ == kNever) Rest();
  }

  void DestroyCallables() override { on_idle_.call = nullptr; }

  const IdleRules rules_;
  const uint32_t ticks_per_limit_;
  AnyOnIdle on_idle_;
  std::optional<IdleWheel::Report> report_;  // From Work to Call.

  Nanos next_tick_ ABSL_GUARDED_BY(mutex_) = kNever;
  Nanos stalled_for_ ABSL_GUARDED_BY(mutex_) = 0;
  Nanos least_after_stall_ ABSL_GUARDED_BY(mutex_) = internal::kLongAgo;  // The wheel's time.
  size_t left_to_sweep_ ABSL_GUARDED_BY(mutex_) = 0;
  Nanos next_trim_ ABSL_GUARDED_BY(mutex_) = kNever;
  uint32_t trim_from_ ABSL_GUARDED_BY(mutex_) = 0;
  IdleWheel wheel_;  // Guarded by mutex_, but for the methods that any thread may call.
};

absl::StatusOr<std::unique_ptr<IdleTracker>> IdleTracker::Create(Scheduler& scheduler, Delay limit,
                                                                 Delay tick, AnyOnIdle on_idle) {
  return State::NewTracker(scheduler, {limit.nanos(), tick.nanos()}, std::move(on_idle));
}

absl::StatusOr<std::unique_ptr<IdleTracker>> IdleTracker::CreateRepeating(Scheduler& scheduler,
                                                                          Delay limit, Delay tick,
                                                                          AnyOnIdle on_idle) {
  return CreateRepeatingWithSpread(scheduler, limit, tick, absl::ZeroDuration(),
                                   std::move(on_idle));
}

absl::StatusOr<std::unique_ptr<IdleTracker>> IdleTracker::CreateRepeatingWithSpread(
    Scheduler& scheduler, Delay limit, Delay tick, Delay spread, AnyOnIdle on_idle) {
  return State::NewTracker(scheduler,
                           {limit.nanos(), tick.nanos(), /*repeat=*/true, spread.nanos()},
                           std::move(on_idle));
}

IdleTracker::~IdleTracker() { state_.Close(); }

absl::StatusOr<IdleTracker::Handle> IdleTracker::Add(uint64_t key) {
  // Even the message of an error takes memory.
  return internal::CreateOrReport([&] { return state_.Add(key); });
}

bool IdleTracker::Touch(Handle handle) { return state_.Touch(static_cast<uint64_t>(handle)); }

CancelResult IdleTracker::Remove(Handle handle) {
  return state_.Remove(static_cast<uint64_t>(handle));
}

CancelResult IdleTracker::RemoveAndWait(Handle handle) {
  const CancelResult result = Remove(handle);
  if (result == CancelResult::kRunning) state_.AwaitReport(static_cast<uint64_t>(handle));
  return result;
}

size_t IdleTracker::size() const { return state_.size(); }

size_t IdleTracker::memory_bytes() const { return state_.memory_bytes(); }

std::ostream& operator<<(std::ostream& out, IdleTracker::Handle handle) {
  return out << static_cast<uint64_t>(handle);
}

}  // namespace timer_thread
