// Sleeping in a coroutine. This header alone needs C++20.
//
//   while (co_await SleepFor(timers, 1s, stop_token) == SleepResult::kElapsed) SendHeartbeat();
//
// A task type can await a sleep unless its await_transform refuses foreign awaitables, as Asio's
// does: there, use integrations/asio.h.
//
// A sleep is cancelled by the token that it was given, and by the awaiting task's own. That is the
// result of get_stop_token() on the task's promise, or else, where stdexec is on the include path,
// the token in the promise's environment.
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
#include <new>
#include <optional>
#include <thread>
#include <utility>

#include "absl/base/attributes.h"
#include "timer_thread/internal/base/enum_output.h"
#include "timer_thread/internal/sleep/canceller.h"
#include "timer_thread/internal/sleep/stop_tokens.h"
#include "timer_thread/internal/sleep/wake_time.h"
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

inline std::ostream& operator<<(std::ostream& out, SleepResult result) {
  return internal::PrintEnumerator(out, static_cast<int>(result),
                                   {"kElapsed", "kCancelled", "kStopped", "kRefused"});
}

// A sleep that holds a stop token of type Token. It does nothing until it is awaited, which may be
// repeated; a delay counts from each co_await.
template <class Token>
class [[nodiscard]] BasicSleep {
 public:
  // For the library's own use.
  BasicSleep(Scheduler& scheduler, internal::WakeTime time, Token stop)
      : scheduler_(&scheduler), time_(time), stop_(std::move(stop)) {}

  // The same sleep with `stop` in place of its token. Any stoppable token in the sense of C++26
  // will do, such as an inplace_stop_token.
  template <internal::StoppableToken Other>
  BasicSleep<Other> WithStopToken(Other stop) const {
    return {*scheduler_, time_, std::move(stop)};
  }

  class Awaiter;
  Awaiter operator co_await() const { return Awaiter(*this); }

 private:
  Scheduler* scheduler_;
  internal::WakeTime time_;
  Token stop_;
};

// DefaultStopToken is std::stop_token. Where the standard library has none, it is a token that
// never stops.
using Sleep = BasicSleep<internal::DefaultStopToken>;

inline Sleep SleepFor(Scheduler& scheduler, Delay delay, internal::DefaultStopToken stop = {}) {
  return {scheduler, internal::WakeTime(delay), std::move(stop)};
}

inline Sleep SleepUntil(Scheduler& scheduler, Deadline deadline,
                        internal::DefaultStopToken stop = {}) {
  return {scheduler, internal::WakeTime(deadline), std::move(stop)};
}

// For the compiler's use. A timer has exactly one outcome, and each outcome has one resumer: the
// callable if it runs, a stop callback if its Cancel wins, and otherwise the callable's
// destructor. A stop callback that loses is waited for in await_resume, which keeps this
// object alive for it.
template <class Token>
class BasicSleep<Token>::Awaiter {
 public:
  explicit Awaiter(BasicSleep sleep) : sleep_(std::move(sleep)) {}

  ~Awaiter() {
    StopListening();
    if (timer_) CancelTimer();
  }

  bool await_ready() const { return false; }

  template <class Promise>
  bool await_suspend(std::coroutine_handle<Promise> sleeper) {
    return Suspend(sleeper, internal::StopTokenOf(sleeper));
  }

  SleepResult await_resume() {
    StopListening();
    timer_ = {};
    stop_requested_ = false;
    return result_;
  }

 private:
  struct OnStop {
    void operator()() const noexcept {
      if (self->CancelTimer()) self->Resume(SleepResult::kCancelled);
    }
    Awaiter* self;
  };

  struct OnDrop {
    void operator()(Awaiter* self) const {
      if (self->caller_ != std::this_thread::get_id()) self->Resume(SleepResult::kStopped);
    }
  };

  // Inlined, its locals could be put in the coroutine's frame, which the unlock gives away.
  template <class TaskToken>
  ABSL_ATTRIBUTE_NOINLINE bool Suspend(std::coroutine_handle<> sleeper, TaskToken task_stop) {
    sleeper_ = sleeper;
    result_ = SleepResult::kRefused;
    if (task_stop.stop_possible() && !ListenToTask(std::move(task_stop))) return false;
    on_stop_.emplace(sleep_.stop_, OnStop{this});

    const std::lock_guard lock(mutex_);
    if (stop_requested_) {
      result_ = SleepResult::kCancelled;
      return false;
    }
    caller_ = std::this_thread::get_id();
    timer_ = sleep_.time_.Schedule(*sleep_.scheduler_,
                                   [self = std::unique_ptr<Awaiter, OnDrop>(this)]() mutable {
                                     self.release()->Resume(SleepResult::kElapsed);
                                   });
    caller_ = std::thread::id();
    if (timer_) return true;
    if (absl::IsFailedPrecondition(timer_.status())) result_ = SleepResult::kStopped;
    return false;
  }

  // The callback is allocated, since its type was not known when this object was made. False if
  // there is no memory for it.
  template <class TaskToken>
  bool ListenToTask(TaskToken stop) {
    using StopCallback = internal::StopCallback<TaskToken, OnStop>;
    on_task_stop_ = {new (std::nothrow) StopCallback(std::move(stop), OnStop{this}),
                     [](void* callback) { delete static_cast<StopCallback*>(callback); }};
    return on_task_stop_ != nullptr;
  }

  void StopListening() {
    on_stop_.reset();
    on_task_stop_.reset();
  }

  ABSL_ATTRIBUTE_NOINLINE bool CancelTimer() {
    const std::lock_guard lock(mutex_);
    stop_requested_ = true;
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

  const BasicSleep sleep_;
  const internal::Canceller canceller_{*sleep_.scheduler_};
  std::coroutine_handle<> sleeper_;
  std::optional<internal::StopCallback<Token, OnStop>> on_stop_;
  std::unique_ptr<void, void (*)(void*)> on_task_stop_{nullptr, nullptr};

  // Held across calls of the scheduler, and never while the coroutine runs.
  std::mutex mutex_;
  // The thread in such a call. If the call destroys the callable, that thread handles the outcome.
  std::atomic<std::thread::id> caller_{std::thread::id()};
  TimerId timer_;
  bool stop_requested_ = false;
  SleepResult result_ = SleepResult::kRefused;
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_SLEEP_H_
