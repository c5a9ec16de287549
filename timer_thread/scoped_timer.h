// ScopedTimer: owns a timer and ends it on destruction, so that its callback can capture `this`.
//
//   class Session {
//     ...
//     ScopedTimer heartbeat_{timers_, timers_.ScheduleEvery(1s, [this] { SendHeartbeat(); })};
//   };
//
// Declare it after every member that the callback uses, so that it is destroyed first. The body of
// the owner's destructor, and any derived class, go before that. If the callback uses something
// that they free, call CancelAndWait first.
//
// The destructor and move assignment MAY BLOCK: they wait for a callback that is running on another
// thread. They DEADLOCK if that callback waits for the caller: for a mutex that the caller holds,
// say, or because two overlapping callbacks each destroy the other's ScopedTimer. From the timer's
// own callback they do not wait.
//
// Const methods are thread-safe. The callback may start before the ScopedTimer is constructed or
// assigned, so it must not use the ScopedTimer without a lock. For its own id, it can call
// Scheduler::CurrentTimer.

#ifndef TIMER_THREAD_SCOPED_TIMER_H_
#define TIMER_THREAD_SCOPED_TIMER_H_

#include <utility>

#include "timer_thread/scheduler.h"

namespace timer_thread {

class [[nodiscard]] ScopedTimer {
 public:
  // Owns no timer.
  ScopedTimer() = default;

  // Takes over a timer of `scheduler`, which must outlive the ownership.
  ScopedTimer(Scheduler& scheduler, TimerId id) : scheduler_(&scheduler), id_(id) {}

  // These leave `other` with no timer. Assignment first ends the timer that it replaces.
  ScopedTimer(ScopedTimer&& other) noexcept : scheduler_(other.scheduler_), id_(other.Release()) {}
  ScopedTimer& operator=(ScopedTimer&& other) noexcept {
    if (this == &other) return *this;
    CancelAndWait();
    scheduler_ = other.scheduler_;
    id_ = other.Release();
    return *this;
  }

  ~ScopedTimer() { CancelAndWait(); }

  // True if it owns a timer, which may have ended. For a refused one, id().status() says why.
  explicit operator bool() const { return static_cast<bool>(id_); }
  TimerId id() const { return id_; }

  // As in Scheduler. The timer stays owned, so the destructor still waits after kRunning.
  CancelResult Cancel() const { return id_ ? scheduler_->Cancel(id_) : CancelResult::kNotFound; }
  CancelResult CancelAndWait() const {
    return id_ ? scheduler_->CancelAndWait(id_) : CancelResult::kNotFound;
  }
  bool RescheduleAt(Deadline deadline) const {
    return id_ && scheduler_->RescheduleAt(id_, deadline);
  }
  bool RescheduleAfter(Delay delay) const { return id_ && scheduler_->RescheduleAfter(id_, delay); }

  // Gives up ownership without cancelling the timer.
  TimerId Release() { return std::exchange(id_, {}); }

 private:
  Scheduler* scheduler_ = nullptr;
  TimerId id_;
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_SCOPED_TIMER_H_
