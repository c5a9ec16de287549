// Not public. The bell of a driver that the user's event loop polls. Linux only.
//
// A timerfd takes whichever setting comes last. A mutex would put the settings in order, but its
// holder could stop. And with no mutex, a slow thread could undo a nearer time with its own:
//
//   Producer A                    Producer B
//   reads the alarm: 1 h
//                                 lowers it to 1 ms, and sets the timerfd
//   sets the timerfd to 1 h
//   stops before it looks again
//
// So one producer at a time, the setter, sets an exact time, and it passes the kernel a structure
// that others can reach. Whoever else has to set the timerfd first spoils that structure, so that
// the setter's call fails. Those others are the driver, and producers who only ask for a pass at
// once, which is never too late.
//
// One window remains: the setter is preempted inside the system call, after the kernel (or a 32-bit
// C library) has copied the structure. It then puts the timerfd right as soon as it runs again.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_TIMERFD_BELL_H_
#define TIMER_THREAD_INTERNAL_ENGINE_TIMERFD_BELL_H_

#include <sys/timerfd.h>

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "timer_thread/internal/engine/bell.h"

namespace timer_thread::internal {

class TimerfdBell final : public Bell {
 public:
  static absl::StatusOr<std::unique_ptr<TimerfdBell>> Create();
  ~TimerfdBell() override;

  int fd() const { return fd_; }

  bool NeedsRing() const override { return true; }
  void Ring(Alarm& alarm) override;
  void Dismiss(Alarm& alarm) override { Set(alarm); }

  // For the driver, after a pass. Setting a timerfd also clears its readiness, so it never has to
  // be read, and an edge-triggered loop gets a new edge if the time is past.
  void Set(const Alarm& alarm);

  // For the scheduler's destructor, since jobs may keep the bell itself alive for longer. Waits for
  // the threads that are using the descriptor.
  void Close();

 private:
  class Use;

  TimerfdBell() = default;

  void SetExactly(Alarm& alarm);
  void Override(Nanos time);

  int fd_ = -1;
  Atomic<uint32_t> users_{0};
  Atomic<bool> closed_{false};

  Atomic<bool> has_setter_{false};
  itimerspec setting_ = {};  // The setter's. Others write only its seconds, to spoil it.
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_TIMERFD_BELL_H_
