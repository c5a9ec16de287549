// A tracker has one periodic timer, which each run moves to the next piece of work. So the
// scheduler is asked for a timer only in Add, where a refusal can be reported.
//
// A run never sleeps on the mutex, whose holder may have been preempted. It returns, and the
// timer's short period brings it back; the same makes up for a job that the executor discards. A
// run without the mutex must not move the timer: the holder may be moving it, and a second move
// would wait.
//
// A timer that has been cancelled may already be on its way into Run. It holds a reference to the
// state, finds that it is no longer timer_, and returns. timer_ does not change while a run is at
// work. So reports never overlap, and timer_ is the only timer that Close has to wait for.

#include "timer_thread/idle_tracker.h"

#include <chrono>
#include <optional>
#include <ostream>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/base/fork.h"
#include "timer_thread/internal/base/mutex.h"
#include "timer_thread/internal/engine/frame.h"
#include "timer_thread/internal/idle/idle_ticker.h"

namespace timer_thread {
namespace {

using internal::IdleRules;
using internal::kNever;
using internal::Nanos;

// How soon a run that could not do its work is repeated.
constexpr std::chrono::milliseconds kRetryPeriod(1);

// How many connections one run may look at, before other timers get a turn.
constexpr int kBudgetPerRun = 1024;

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

class IdleTracker::State : public std::enable_shared_from_this<State> {
 public:
  State(Scheduler& scheduler, const IdleRules& rules, AnyOnIdle on_idle)
      : scheduler_(scheduler), on_idle_(std::move(on_idle)), ticker_(scheduler, rules) {}

  static absl::StatusOr<std::unique_ptr<IdleTracker>> NewTracker(Scheduler& scheduler,
                                                                 const IdleRules& rules,
                                                                 AnyOnIdle on_idle) {
    return internal::CreateOrReport([&]() -> absl::StatusOr<std::unique_ptr<IdleTracker>> {
      if (absl::Status status = Validate(rules); !status.ok()) return status;
      if (on_idle.has_no_memory) return absl::ResourceExhaustedError("out of memory");
      if (!on_idle.call) return absl::InvalidArgumentError("on_idle is empty");
      auto state = internal::ShareAndLeakInChild(new State(scheduler, rules, std::move(on_idle)));
      return absl::WrapUnique(new IdleTracker(std::move(state)));
    });
  }

  // Waits for a run on another thread.
  void Close() {
    if (forked()) return;
    mutex_.Lock();
    closed_ = true;
    const TimerId timer = timer_;
    mutex_.Unlock();
    scheduler_.CancelAndWait(timer);
    // The callback is destroyed now, although a cancelled timer may still hold a reference.
    if (!frames_.Inside()) on_idle_.call = nullptr;
  }

  absl::StatusOr<Handle> Add(uint64_t key) {
    if (forked()) return TimerId(internal::Refusal::kForked).status();
    const internal::MutexLock lock(mutex_);
    if (closed_) return absl::FailedPreconditionError("the tracker is being destroyed");
    if (scheduler_.IsStopped()) return TimerId(internal::Refusal::kStopped).status();
    if (!timer_) {
      timer_ = scheduler_.ScheduleEvery(TimePoint::max(), kRetryPeriod, Timer{shared_from_this()});
      wake_at_ = kNever;
      if (!timer_) return timer_.status();
    }
    CollectAFew();
    const uint64_t handle = ticker_.Add(key);
    UpdateTimer();
    if (handle != 0) return Handle{handle};
    return absl::ResourceExhaustedError("out of memory, or at the limit of a billion connections");
  }

  bool Touch(uint64_t handle) { return ticker_.wheel().Touch(handle); }

  CancelResult Remove(uint64_t handle) {
    if (forked()) return CancelResult::kNotFound;
    const CancelResult result = ticker_.wheel().Remove(handle);
    // If the mutex is held, a later call or run frees the slot.
    if (result == CancelResult::kCancelled && mutex_.TryLock()) {
      CollectAFew();
      UpdateTimer();
      mutex_.Unlock();
    }
    return result;
  }

  // A waiter increments waiters_ and then looks at the report; a run ends the report and then looks
  // at waiters_. So either the waiter sees the end, or the run sees the waiter.
  void AwaitReport(uint64_t handle) {
    if (frames_.Inside()) return;
    waiters_.fetch_add(1);
    for (;;) {
      const uint32_t seen = awaited_reports_.load();
      if (!ticker_.wheel().Reporting(handle)) break;
      internal::FutexWait(awaited_reports_, seen, kNever);
    }
    waiters_.fetch_sub(1);
  }

  size_t size() const { return forked() ? 0 : ticker_.wheel().size(); }

  size_t memory_bytes() const {
    return forked() ? 0 : sizeof(IdleTracker) + sizeof(State) + ticker_.wheel().memory_bytes();
  }

 private:
  // The timer's callable, which Stats shows under the name of the user's callback. The scheduler
  // may destroy one under mutex_, but it is then not the last owner: the tracker is one too.
  struct Timer {
    void operator()() const { state->Run(); }

    internal::Label label() const { return state->on_idle_.label; }
    friend internal::Label LabelOf(const Timer& timer) { return timer.label(); }

    std::shared_ptr<State> state;
  };

  // If true, mutex_ may be held for ever.
  bool forked() const { return fork_detector_.forked(); }

  void Run() {
    const internal::Frame frame(frames_, internal::Frame::Kind::kCallback);
    if (!TryLockBriefly()) return;
    if (closed_ || scheduler_.CurrentTimer() != timer_) return mutex_.Unlock();
    working_.store(true);
    // closed_ is tested first: the callback may have destroyed the tracker, and then the scheduler.
    for (int budget = kBudgetPerRun; !closed_ && !scheduler_.IsStopped();) {
      const std::optional<internal::IdleWheel::Report> report = ticker_.NextReport(budget);
      if (!report) {
        MoveTimer(ticker_.NextWork());
        break;
      }
      mutex_.Unlock();
      on_idle_.call(report->key);
      ticker_.wheel().EndReport(*report);
      if (waiters_.load() != 0) {
        awaited_reports_.fetch_add(1);
        internal::FutexWakeAll(&awaited_reports_);
      }
      if (!TryLockBriefly()) return working_.store(false);
    }
    working_.store(false);
    mutex_.Unlock();
  }

  // With a single try, busy callers would cut each run of a mass expiry short after a few reports.
  bool TryLockBriefly() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true, mutex_) {
    if (mutex_.TryLock()) return true;
    const Nanos end = internal::MonotonicNow() + internal::kLongestSpin;
    while (internal::MonotonicNow() < end) {
      internal::CpuRelax();
      if (mutex_.TryLock()) return true;
    }
    return false;
  }

  // After Add or Remove. A run that is at work moves the timer itself when it ends.
  void UpdateTimer() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const Nanos time = ticker_.NextTickOrTrim();
    if ((time < wake_at_ || time == kNever) && !working_.load()) MoveTimer(time);
  }

  // kNever cancels it. kLongAgo waits for no slack and for no tick of a wheel.
  void MoveTimer(Nanos time) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    wake_at_ = time;
    if (time == kNever) {
      scheduler_.Cancel(std::exchange(timer_, {}));
    } else {
      scheduler_.RescheduleAt(timer_, internal::ToTimePoint(time));  // It fails only after Stop.
    }
  }

  // Two, so that Add and Remove alone catch up on the slots that contended Removes did not free.
  void CollectAFew() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (ticker_.wheel().CollectOne()) ticker_.wheel().CollectOne();
  }

  Scheduler& scheduler_;
  AnyOnIdle on_idle_;
  const internal::ForkDetector fork_detector_;
  const internal::Frames frames_ = {};

  internal::Atomic<uint32_t> waiters_{0};          // The threads in AwaitReport.
  internal::Atomic<uint32_t> awaited_reports_{0};  // Their futex.
  internal::Atomic<bool> working_{false};  // A run sets it under mutex_, and may clear it without.

  internal::Mutex mutex_;
  TimerId timer_ ABSL_GUARDED_BY(mutex_);
  Nanos wake_at_ ABSL_GUARDED_BY(mutex_) = kNever;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  internal::IdleTicker ticker_;  // Guarded by mutex_, except for its thread-safe methods.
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

IdleTracker::~IdleTracker() { state_->Close(); }

absl::StatusOr<IdleTracker::Handle> IdleTracker::Add(uint64_t key) {
  // Even the message of an error takes memory.
  return internal::CreateOrReport([&] { return state_->Add(key); });
}

bool IdleTracker::Touch(Handle handle) { return state_->Touch(static_cast<uint64_t>(handle)); }

CancelResult IdleTracker::Remove(Handle handle) {
  return state_->Remove(static_cast<uint64_t>(handle));
}

CancelResult IdleTracker::RemoveAndWait(Handle handle) {
  const CancelResult result = Remove(handle);
  if (result == CancelResult::kRunning) state_->AwaitReport(static_cast<uint64_t>(handle));
  return result;
}

size_t IdleTracker::size() const { return state_->size(); }

size_t IdleTracker::memory_bytes() const { return state_->memory_bytes(); }

std::ostream& operator<<(std::ostream& out, IdleTracker::Handle handle) {
  return out << static_cast<uint64_t>(handle);
}

}  // namespace timer_thread
