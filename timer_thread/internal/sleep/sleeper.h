// Not public. One co_await of a sleep: it starts the timer and decides who resumes the coroutine.
// C++20.
//
// A timer has exactly one outcome, and each outcome has one resumer: the callback if it runs, the
// caller of Cancel if that wins, and otherwise the callable's destructor. None of them waits for
// the thread in Start, which may be stalled. So the coroutine can end before Start has returned,
// and this object lives on the heap, owned by both.

#ifndef TIMER_THREAD_INTERNAL_SLEEP_SLEEPER_H_
#define TIMER_THREAD_INTERNAL_SLEEP_SLEEPER_H_

#include <atomic>
#include <coroutine>
#include <memory>
#include <thread>

#include "absl/base/attributes.h"
#include "timer_thread/internal/engine/ending.h"
#include "timer_thread/internal/sleep/wake_time.h"
#include "timer_thread/scheduler.h"

namespace timer_thread::internal {

// Result is SleepResult.
template <class Result>
class Sleeper {
 public:
  Sleeper(const Scheduler& scheduler, std::coroutine_handle<> coroutine)
      : core_(Ref(SchedulerAccess::CoreOf(scheduler))), coroutine_(coroutine) {}

  // False if nobody will resume the coroutine, which must then go on by itself.
  bool Start(Scheduler& scheduler, WakeTime time) {
    if (flags_.load() == kCancelRequested) return DoNotSuspend(Result::kCancelled);
    caller_ = std::this_thread::get_id();
    timer_ = Schedule(scheduler, time, [self = std::unique_ptr<Sleeper, OnDrop>(this)]() mutable {
      self.release()->Resume(Result::kElapsed);
    });
    caller_ = std::thread::id();
    if (timer_) return !CancelIfSecond(kStarted) || DoNotSuspend(Result::kCancelled);
    const bool stopped = absl::IsFailedPrecondition(timer_.status());
    return DoNotSuspend(stopped ? Result::kStopped : Result::kRefused);
  }

  // True if this call has cancelled the timer, so that nobody else will resume the coroutine.
  bool Cancel() { return CancelIfSecond(kCancelRequested); }

  // The coroutine may destroy this object.
  void Resume(Result result) {
    result_ = result;
    coroutine_.resume();
  }

  Result result() const { return result_; }

 private:
  static constexpr int kStarted = 1;  // `timer_` is set.
  static constexpr int kCancelRequested = 2;

  // The callable is destroyed without a run.
  struct OnDrop {
    void operator()(Sleeper* self) const {
      if (self->caller_ != std::this_thread::get_id()) self->Resume(Result::kStopped);
    }
  };

  // Start and a request to cancel come in either order. The second of them cancels the timer. This
  // is not inlined, because a coroutine could keep the id of a thread that it has left.
  ABSL_ATTRIBUTE_NOINLINE bool CancelIfSecond(int flag) {
    if (flags_.fetch_or(flag) != ((kStarted | kCancelRequested) & ~flag)) return false;
    caller_ = std::this_thread::get_id();
    const bool cancelled = internal::Cancel(*core_, timer_) == CancelResult::kCancelled;
    caller_ = std::thread::id();
    return cancelled;
  }

  bool DoNotSuspend(Result result) {
    result_ = result;
    return false;
  }

  const CoreRef core_;
  const std::coroutine_handle<> coroutine_;
  std::atomic<int> flags_{0};
  // The thread that is calling the scheduler. If its call destroys the callable, that thread deals
  // with the outcome, and OnDrop must not.
  std::atomic<std::thread::id> caller_{std::thread::id()};
  TimerId timer_;
  Result result_ = Result::kRefused;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_SLEEP_SLEEPER_H_
