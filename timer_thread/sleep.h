// Sleeping in a coroutine. This header alone needs C++20.
//
//   while (co_await SleepFor(timers, 1s, stop_token) == SleepResult::kElapsed) SendHeartbeat();
//
// Any task type can await a sleep, unless its await_transform refuses foreign awaitables. Asio's
// does: there, use integrations/asio.h.
//
// A sleep is cancelled by the token that it was given. It is also cancelled by the token of the
// awaiting task, if the task's promise has get_stop_token(), or if stdexec is on the include path
// and the promise's environment has a token. folly::coro has neither, so its timeout() does not
// cancel a sleep; docs/lifetimes.md shows how to connect the two.
//
// The coroutine is resumed exactly once, at shutdown too. SleepResult says inside which call. It
// runs there up to its next suspension, so that caller must not hold a lock that it needs.
//
// A thread that stalls in co_await delays no other timer. But stop tokens have locks of their own:
// a thread that stalls in one, for instance in request_stop, can hold up a sleeper that uses the
// same token, and with it the thread that resumes that sleeper.
//
// The scheduler must exist when the sleep starts; destroying it later acts as Stop. A sleeping
// coroutine may be destroyed, which cancels its timer, if nothing can be resuming it at that time.
// The sleeping coroutines that a forked child inherits are never resumed.

#ifndef TIMER_THREAD_SLEEP_H_
#define TIMER_THREAD_SLEEP_H_

#if __cplusplus < 202002L
#error "timer_thread/sleep.h needs C++20"
#endif

#include <coroutine>
#include <memory>
#include <optional>
#include <utility>

#include "absl/base/attributes.h"
#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/base/enum_output.h"
#include "timer_thread/internal/sleep/sleeper.h"
#include "timer_thread/internal/sleep/stop_tokens.h"
#include "timer_thread/internal/sleep/wake_time.h"
#include "timer_thread/scheduler.h"

namespace timer_thread {

enum class SleepResult {
  // The time has come; it is never early. The coroutine is always resumed in a callback of the
  // scheduler, even if the time was already past.
  kElapsed,

  // A stop was requested. The coroutine is resumed inside request_stop, so it must not destroy that
  // stop_source. If the request came before it was fully suspended, it goes on in its own thread.
  kCancelled,

  // The coroutine is resumed inside Stop or the scheduler's destructor, or where the executor
  // destroys the job without running it. If the scheduler had already stopped, it is not suspended.
  kStopped,

  // The time is NaN, max_pending is reached, or memory has run out. The coroutine is not suspended.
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
  return {scheduler, delay, std::move(stop)};
}

inline Sleep SleepUntil(Scheduler& scheduler, Deadline deadline,
                        internal::DefaultStopToken stop = {}) {
  return {scheduler, deadline, std::move(stop)};
}

// For the compiler's use. It connects the stop tokens to an internal::Sleeper, which does the rest.
template <class Token>
class BasicSleep<Token>::Awaiter {
 public:
  explicit Awaiter(BasicSleep sleep) : sleep_(std::move(sleep)) {}
  Awaiter(const Awaiter&) = delete;
  Awaiter& operator=(const Awaiter&) = delete;

  ~Awaiter() {
    RemoveStopCallbacks();
    if (sleeper_ != nullptr) sleeper_->Cancel();  // The coroutine is destroyed while it sleeps.
  }

  bool await_ready() const { return false; }

  template <class Promise>
  bool await_suspend(std::coroutine_handle<Promise> coroutine) {
    return Suspend(coroutine, internal::StopTokenOf(coroutine));
  }

  SleepResult await_resume() {
    RemoveStopCallbacks();
    return sleeper_ != nullptr ? std::exchange(sleeper_, nullptr)->result() : SleepResult::kRefused;
  }

 private:
  using Sleeper = internal::Sleeper<SleepResult>;

  struct OnStop {
    void operator()() const noexcept {
      if (sleeper->Cancel()) sleeper->Resume(SleepResult::kCancelled);
    }
    Sleeper* sleeper;
  };

  // Once the timer is armed, another thread may resume the coroutine and free its frame, with
  // `this` in it. If this function were inlined, its locals could be put in that frame too.
  template <class TaskToken>
  ABSL_ATTRIBUTE_NOINLINE bool Suspend(std::coroutine_handle<> coroutine, TaskToken task_stop) {
    std::shared_ptr<Sleeper> sleeper;
    const bool allocated = internal::TryAllocating([&] {
      sleeper = std::make_shared<Sleeper>(*sleep_.scheduler_, coroutine);
      if (!task_stop.stop_possible()) return;
      on_task_stop_ = std::make_shared<internal::StopCallback<TaskToken, OnStop>>(
          std::move(task_stop), OnStop{sleeper.get()});
    });
    if (!allocated) return false;
    sleeper_ = sleeper;
    on_stop_.emplace(sleep_.stop_, OnStop{sleeper.get()});
    return sleeper->Start(*sleep_.scheduler_, sleep_.time_);
  }

  // Waits for a stop callback that is running on another thread, and so may be using `sleeper_`.
  void RemoveStopCallbacks() {
    on_stop_.reset();
    on_task_stop_.reset();
  }

  const BasicSleep sleep_;
  std::shared_ptr<Sleeper> sleeper_;
  std::optional<internal::StopCallback<Token, OnStop>> on_stop_;
  std::shared_ptr<void> on_task_stop_;  // Its type depends on the awaiting task.
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_SLEEP_H_
