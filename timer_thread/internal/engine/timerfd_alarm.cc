#include "timer_thread/internal/engine/timerfd_alarm.h"

#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "absl/memory/memory.h"

namespace timer_thread::internal {

absl::StatusOr<std::unique_ptr<TimerfdAlarm>> TimerfdAlarm::Create() {
  auto alarm = absl::WrapUnique(new TimerfdAlarm);
  alarm->fd_ = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
  if (alarm->fd_ < 0) return absl::ErrnoToStatus(errno, "cannot create a timerfd");
  alarm->Set(kNever);
  return alarm;
}

TimerfdAlarm::~TimerfdAlarm() { Close(); }

void TimerfdAlarm::Notify() {
  const MutexLock lock(mutex_);
  if (closed_) return;
  itimerspec setting = {};
  if (const Nanos due = time(); due != kAwake && due != kNever) {
    const Nanos expiry = std::max<Nanos>(due, 1);  // 0 would disarm it.
    setting.it_value = {expiry / kSecond, expiry % kSecond};
  }
  timerfd_settime(fd_, TFD_TIMER_ABSTIME, &setting, nullptr);
}

void TimerfdAlarm::Close() {
  const MutexLock lock(mutex_);
  if (!closed_ && fd_ >= 0) close(fd_);
  closed_ = true;
}

}  // namespace timer_thread::internal
