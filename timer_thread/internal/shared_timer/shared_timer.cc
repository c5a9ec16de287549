#include "timer_thread/internal/shared_timer/shared_timer.h"

#include <chrono>
#include <utility>

#include "timer_thread/internal/engine/core_access.h"
#include "timer_thread/internal/engine/runner.h"
#include "timer_thread/internal/idle/longest_spin.h"

namespace timer_thread::internal {
namespace {

// How soon a run that could not do its work is repeated.
constexpr std::chrono::milliseconds kRetryPeriod(1);

}  // namespace

void SharedTimer::Unref::operator()(SharedTimer* self) const {
  if (self->references_.fetch_sub(1) == 1) delete self;
}

void SharedTimer::Close() {
  if (forked()) return;  // Leaks: another thread may have been in the middle of a change.
  mutex_.Lock();
  closed_ = true;
  const TimerId timer = timer_;
  mutex_.Unlock();
  scheduler_.CancelAndWait(timer);
  if (!InRun()) DestroyCallables();
  Unref()(this);
}

Nanos SharedTimer::AllowedLateness() const { return CoreAccess::Of(scheduler_).allowed_lateness; }

absl::Status SharedTimer::WakeBy(Nanos time) {
  if (closed_) return absl::FailedPreconditionError("the owner is being destroyed");
  if (scheduler_.IsStopped()) return TimerId(Refusal::kStopped).status();
  if (!timer_) {
    references_.fetch_add(1);
    timer_ = scheduler_.ScheduleEvery(ToTimePoint(time), kRetryPeriod,
                                      [self = Ref(this)] { self->Run(); });
    wake_at_ = time;
    return timer_.status();
  }
  if (time < wake_at_ && !working_.load()) MoveTo(time);
  return absl::OkStatus();
}

void SharedTimer::Rest() {
  if (!working_.load()) scheduler_.Cancel(std::exchange(timer_, {}));
}

void SharedTimer::MoveTo(Nanos time) {
  wake_at_ = time;
  scheduler_.RescheduleAt(timer_, ToTimePoint(time));  // It fails only after Stop.
}

void SharedTimer::Run() {
  const Frame frame(frames_, Frames::Kind::kCallback);
  if (!TryLockBriefly()) return;
  if (closed_ || scheduler_.CurrentTimer() != timer_) return mutex_.Unlock();
  Runner& runner = *CoreAccess::Of(scheduler_).frames.Innermost(Frames::Kind::kCallback)->runner();
  working_.store(true);

  // closed_ comes first: a callback may have destroyed the owner, and then the scheduler.
  std::optional<Nanos> next;
  for (int budget = kBudgetPerRun; !closed_ && !scheduler_.IsStopped();) {
    next = Work(budget);
    if (next) break;
    mutex_.Unlock();
    runner.RunPart(LabelOfCall(), [this] { Call(); });
    WakeWaiters();
    if (!TryLockBriefly()) return working_.store(false);
  }

  working_.store(false);
  if (next == kNever) {
    Rest();
  } else if (next) {
    // The rest of a batch must wait for no slack and for no tick of a wheel, so its time is past
    // even for a pass that has already begun.
    MoveTo(*next > Now() ? *next : kLongAgo);
  }
  mutex_.Unlock();
}

bool SharedTimer::TryLockBriefly() {
  if (mutex_.TryLock()) return true;
  for (const Nanos end = MonotonicNow() + kLongestSpin; MonotonicNow() < end;) {
    CpuRelax();
    if (mutex_.TryLock()) return true;
  }
  return false;
}

// A waiter counts itself and then looks at the call; a run ends the call and then looks at the
// count. So either the waiter sees the end, or the run sees the waiter.
void SharedTimer::AwaitCall(absl::FunctionRef<bool()> in_progress) {
  if (InRun()) return;
  waiters_.fetch_add(1);
  for (uint32_t seen = awaited_calls_.load(); in_progress(); seen = awaited_calls_.load()) {
    FutexWait(awaited_calls_, seen, kNever);
  }
  waiters_.fetch_sub(1);
}

void SharedTimer::WakeWaiters() {
  if (waiters_.load() == 0) return;
  awaited_calls_.fetch_add(1);
  FutexWakeAll(&awaited_calls_);
}

}  // namespace timer_thread::internal
