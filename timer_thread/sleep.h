// Sleeping in a coroutine, of any task type. This header alone needs C++20.
//
//   while (co_await SleepFor(timers, 1s, stop_token) == SleepResult::kElapsed) SendHeartbeat();
//
// A sleeper is resumed exactly once, at shutdown too; SleepResult says on which thread. Up to its
// next suspension it runs inside the call named there, which must not hold a lock that it needs.
//
// The scheduler must outlive the start of the sleep; destroying it later is a Stop. A sleeping
// coroutine may be destroyed, which cancels its timer, if nothing can be resuming it at that time.
// The sleepers that a forked child inherits are never resumed.

#ifndef TIMER_THREAD_SLEEP_H_
#define TIMER_THREAD_SLEEP_H_

#if __cplusplus < 202002L
#error "timer_thread/sleep.h needs C++20"
#endif

#include <atomic>
#include <coroutine>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>
#include <utility>
#include <variant>

#include "absl/base/attributes.h"
#include "timer_thread/internal/addons/canceller.h"
#include "timer_thread/scheduler.h"

namespace timer_thread {

enum class SleepResult {
  // Never early. Always resumed in a callback of the scheduler, even for a time that is past.
  kElapsed,

  // Resumed inside request_stop, so the coroutine must not destroy the stop_source that it was
  // called on. If the request came first, the coroutine is not suspended.
  kCancelled,

  // Resumed inside Stop or the scheduler's destructor, or where the executor destroys the job
  // without running it. If the scheduler had already stopped, the coroutine is not suspended.
  kStopped,

  // Not suspended: the time is NaN, max_pending is reached, or memory has run out.
  kRefused,
};

template <class = void>
std::ostream& operator<<(std::ostream& out, SleepResult result) {
  return internal::PrintEnumerator(out, static_cast<int>(result),
                                   {"kElapsed", "kCancelled", "kStopped", "kRefused"});
}

// What SleepFor and SleepUntil return. It does nothing until it is awaited, which may be repeated.
class [[nodiscard]] Sleep {
 public:
  class Awaiter;
  Awaiter operator co_await() const;

 private:
  friend Sleep SleepFor(Scheduler& scheduler, Delay delay, std::stop_token stop);
  friend Sleep SleepUntil(Scheduler& scheduler, Deadline deadline, std::stop_token stop);

  Sleep(Scheduler& scheduler, std::variant<Delay, Deadline> time, std::stop_token stop)
      : scheduler_(&scheduler), time_(time), stop_(std::move(stop)) {}

  TimerId Schedule(Callback callback) const {
    const Delay* delay = std::get_if<Delay>(&time_);
    return delay != nullptr
               ? scheduler_->ScheduleAfter(*delay, std::move(callback))
               : scheduler_->ScheduleAt(std::get<Deadline>(time_), std::move(callback));
  }

  Scheduler* scheduler_;
  std::variant<Delay, Deadline> time_;
  std::stop_token stop_;
};

// The delay counts from the co_await.
inline Sleep SleepFor(Scheduler& scheduler, Delay delay, std::stop_token stop = {}) {
  return {scheduler, delay, std::move(stop)};
}

inline Sleep SleepUntil(Scheduler& scheduler, Deadline deadline, std::stop_token stop = {}) {
  return {scheduler, deadline, std::move(stop)};
}

// For the compiler's use. A timer has exactly one outcome, and each outcome has one resumer: the
// callable if it runs, the stop callback if its Cancel wins, and otherwise the callable's
// destructor. A stop callback that loses is waited for in await_resume, which keeps this
// object alive for it.
class Sleep::Awaiter {
 public:
  explicit Awaiter(Sleep sleep) : sleep_(std::move(sleep)) {}

  ~Awaiter() {
    on_stop_.reset();
    if (timer_) CancelTimer();
  }

  bool await_ready() const { return false; }

  // Inlined, its locals could be put in the coroutine's frame, which the unlock gives away.
  ABSL_ATTRIBUTE_NOINLINE bool await_suspend(std::coroutine_handle<> sleeper) {
    sleeper_ = sleeper;
    on_stop_.emplace(sleep_.stop_, OnStop{this});
    const std::lock_guard lock(mutex_);
    if (sleep_.stop_.stop_requested()) return false;
    caller_ = std::this_thread::get_id();
    timer_ = sleep_.Schedule([self = std::unique_ptr<Awaiter, OnDrop>(this)]() mutable {
      self.release()->Resume(SleepResult::kElapsed);
    });
    caller_ = std::thread::id();
    if (timer_) return true;
    const bool stopped = absl::IsFailedPrecondition(timer_.status());
    result_ = stopped ? SleepResult::kStopped : SleepResult::kRefused;
    return false;
  }

  SleepResult await_resume() {
    on_stop_.reset();
    timer_ = {};
    return result_;
  }

 private:
  struct OnStop {
    void operator()() const {
      if (self->CancelTimer()) self->Resume(SleepResult::kCancelled);
    }
    Awaiter* self;
  };

  struct OnDrop {
    void operator()(Awaiter* self) const {
      if (self->caller_ != std::this_thread::get_id()) self->Resume(SleepResult::kStopped);
    }
  };

  ABSL_ATTRIBUTE_NOINLINE bool CancelTimer() {
    const std::lock_guard lock(mutex_);
    caller_ = std::this_thread::get_id();
    const bool cancelled = timer_ && canceller_.Cancel(timer_) == CancelResult::kCancelled;
    caller_ = std::thread::id();
    return cancelled;
  }

  void Resume(SleepResult result) {
    {
      const std::lock_guard lock(mutex_);  // The timer may end before await_suspend has.
      result_ = result;
    }
    sleeper_.resume();
  }

  const Sleep sleep_;
  const internal::Canceller canceller_{*sleep_.scheduler_};
  std::coroutine_handle<> sleeper_;
  std::optional<std::stop_callback<OnStop>> on_stop_;

  // Held across calls of the scheduler, and never while the coroutine runs.
  std::mutex mutex_;
  // The thread in such a call. If the call destroys the callable, that thread handles the outcome.
  std::atomic<std::thread::id> caller_{std::thread::id()};
  TimerId timer_;
  SleepResult result_ = SleepResult::kCancelled;
};

inline Sleep::Awaiter Sleep::operator co_await() const { return Awaiter(*this); }

}  // namespace timer_thread

#endif  // TIMER_THREAD_SLEEP_H_
