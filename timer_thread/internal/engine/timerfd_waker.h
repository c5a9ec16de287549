// Not public. The waker of a driver that the user's event loop polls. Linux only.
//
// A timerfd keeps whichever setting comes last. A mutex could put the settings in order, but a
// thread might stop while it holds it. So producers only ever set "now", which is never too late,
// and only the driver sets exact times. The driver may then undo a producer's wake, so it checks:
//
//   A producer                    The driver, in Set
//                                 reads when a pass is needed: in 1 h
//   lowers the marks to 1 ms
//   sets the timerfd to now
//                                 sets the timerfd to 1 h
//                                 reads again, finds 1 ms, and sets that

#ifndef TIMER_THREAD_INTERNAL_ENGINE_TIMERFD_WAKER_H_
#define TIMER_THREAD_INTERNAL_ENGINE_TIMERFD_WAKER_H_

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "timer_thread/internal/engine/waker.h"
#include "timer_thread/internal/engine/wakeup.h"

namespace timer_thread::internal {

class TimerfdWaker final : public Waker {
 public:
  static absl::StatusOr<std::unique_ptr<TimerfdWaker>> Create();
  ~TimerfdWaker() override;

  int fd() const { return fd_; }

  bool NeedsWake(Nanos /*deadline*/) const override {
    return woken_after_.load() != settings_.load();
  }
  void Wake() override;
  void ShutDown() override { SetTimerfd(kNever); }

  // For the driver, after a pass. Setting a timerfd also clears its readiness, so it never has to
  // be read, and an edge-triggered loop gets a new edge if the time is past.
  void Set(const Wakeup& wakeup);

  // For the scheduler's destructor, since jobs may keep the waker itself alive for longer. Waits
  // for the threads that are using the descriptor.
  void Close();

 private:
  TimerfdWaker() = default;

  void SetTimerfd(Nanos time);

  int fd_ = -1;
  Atomic<uint32_t> users_{0};
  Atomic<bool> closed_{false};

  // The driver raises settings_ after each of its settings. If a Wake has been completed since
  // then, no other is needed: either that one still stands, or the driver has yet to read again.
  Atomic<uint64_t> settings_{1};
  Atomic<uint64_t> woken_after_{0};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_TIMERFD_WAKER_H_
