#include "timer_thread/idle_tracker.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "timer_thread/internal/addons/idle_wheel.h"
#include "timer_thread/internal/addons/shared_timer.h"
#include "timer_thread/internal/base/allocation.h"

namespace timer_thread {
namespace {

using internal::IdleWheel;
using internal::kNever;
using internal::MutexLock;
using internal::Nanos;

constexpr int kLooksPerRun = 1024;
constexpr uint32_t kLeastTicksPerLap = 4;

int64_t TicksPerLimit(Nanos limit, Nanos tick) { return (limit - 1) / tick + 1; }

// Random, so that trackers do not share handles. Leaves each slot at least half of its generations.
uint32_t FirstGeneration() {
  return 2 + 2 * static_cast<uint32_t>(internal::RandomSeed() % (IdleWheel::kWornOut / 4));
}

absl::Status Validate(Nanos limit, Nanos tick) {
  if (limit <= 0 || limit == kNever) {
    return absl::InvalidArgumentError("limit must be positive and finite");
  }
  if (tick <= 0 || tick > limit) {
    return absl::InvalidArgumentError("tick must be positive, and no longer than the limit");
  }
  if (TicksPerLimit(limit, tick) > IdleTracker::kMaxTicksPerLimit) {
    return absl::InvalidArgumentError(
        absl::StrCat("tick is too short: the limit is ", TicksPerLimit(limit, tick),
                     " ticks, and may be at most ", IdleTracker::kMaxTicksPerLimit));
  }
  return absl::OkStatus();
}

}  // namespace

// Puts an IdleWheel on the scheduler's clock: a tick ends an epoch.
class IdleTracker::State final : public internal::SharedTimer {
 public:
  State(Scheduler& scheduler, Nanos limit, Nanos tick, OnIdle on_idle)
      : SharedTimer(scheduler, /*retry=*/tick),
        limit_(limit),
        tick_(tick),
        ticks_per_limit_(static_cast<uint32_t>(TicksPerLimit(limit, tick))),
        on_idle_(std::move(on_idle)),
        // Epochs end at least a tick apart, so the wheel is full only when its oldest is overdue.
        wheel_(ticks_per_limit_ + 1, FirstGeneration()) {}

  absl::StatusOr<Handle> Add(uint64_t key) {
    if (forked()) return TimerId(internal::Refusal::kForked).status();
    const MutexLock lock(mutex_);
    if (wheel_.size() == 0) next_tick_ = internal::Add(Now(), tick_);
    if (absl::Status status = WakeBy(next_tick_); !status.ok()) return status;
    if (const uint64_t handle = wheel_.Add(key)) return Handle{handle};
    if (wheel_.size() == 0) Rest();
    return absl::ResourceExhaustedError("out of memory, or at the limit of a billion connections");
  }

  bool Touch(uint64_t handle) { return wheel_.Touch(handle); }

  CancelResult Remove(uint64_t handle) {
    if (forked()) return CancelResult::kNotFound;
    const MutexLock lock(mutex_);
    if (Calling(handle)) return CancelResult::kRunning;
    if (!wheel_.Remove(handle)) return CancelResult::kNotFound;
    if (wheel_.size() == 0) Rest();
    return CancelResult::kCancelled;
  }

  size_t size() const {
    if (forked()) return 0;
    const MutexLock lock(mutex_);
    return wheel_.size();
  }

  size_t memory_bytes() const {
    if (forked()) return 0;
    const MutexLock lock(mutex_);
    return sizeof(IdleTracker) + sizeof(State) + wheel_.memory_bytes();
  }

 private:
  Nanos Work() override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const Nanos now = Now();
    if (now >= next_tick_) Tick();
    for (int looks = 0; looks < kLooksPerRun && !closed(); ++looks) {
      if (wheel_.NextDue() <= now) {
        if (const std::optional<IdleWheel::Expired> expired = wheel_.ExpireOne()) Report(*expired);
      } else if (left_to_sweep_ > 0) {
        --left_to_sweep_;
        wheel_.SweepOne();
      } else {
        break;
      }
    }
    if (wheel_.size() == 0) return kNever;
    // A list is served at its own due time. Waiting for the next tick would be up to two late.
    return left_to_sweep_ > 0 ? now : std::min({next_tick_, wheel_.NextDue(), kNever - 1});
  }

  void Tick() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (!wheel_.EndEpoch()) return;
    const Nanos ended = Now();
    wheel_.SetDue(internal::Add(ended, limit_));
    next_tick_ = internal::Add(ended, tick_);
    // With two laps to a limit, a connection that is touched as often is never in a due list.
    left_to_sweep_ = wheel_.slot_count() / std::max(ticks_per_limit_ / 2, kLeastTicksPerLap) + 1;
  }

  void Report(IdleWheel::Expired expired) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    BeginCall(expired.handle);
    Unlocked([&] { on_idle_(expired.key); });
    EndCall();
  }

  void DestroyCallables() override { on_idle_ = nullptr; }

  const Nanos limit_;
  const Nanos tick_;
  const uint32_t ticks_per_limit_;
  OnIdle on_idle_;

  Nanos next_tick_ ABSL_GUARDED_BY(mutex_) = kNever;
  uint32_t left_to_sweep_ ABSL_GUARDED_BY(mutex_) = 0;
  IdleWheel wheel_;  // Guarded by mutex_, but for Touch.
};

absl::StatusOr<std::unique_ptr<IdleTracker>> IdleTracker::Create(Scheduler& scheduler, Delay limit,
                                                                 Delay tick, OnIdle on_idle) {
  return internal::CreateOrReport([&]() -> absl::StatusOr<std::unique_ptr<IdleTracker>> {
    if (absl::Status status = Validate(limit.nanos(), tick.nanos()); !status.ok()) return status;
    if (!on_idle) return absl::InvalidArgumentError("on_idle is empty");
    return absl::WrapUnique(new IdleTracker(scheduler, limit, tick, std::move(on_idle)));
  });
}

IdleTracker::IdleTracker(Scheduler& scheduler, Delay limit, Delay tick, OnIdle on_idle)
    : state_(*new State(scheduler, limit.nanos(), tick.nanos(), std::move(on_idle))) {}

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
  if (result == CancelResult::kRunning) state_.AwaitCall(static_cast<uint64_t>(handle));
  return result;
}

size_t IdleTracker::size() const { return state_.size(); }

size_t IdleTracker::memory_bytes() const { return state_.memory_bytes(); }

}  // namespace timer_thread
