// Not public. The alarm of a driver that the user's event loop polls. Linux only.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_TIMERFD_ALARM_H_
#define TIMER_THREAD_INTERNAL_ENGINE_TIMERFD_ALARM_H_

#include <memory>

#include "absl/base/thread_annotations.h"
#include "absl/status/statusor.h"
#include "timer_thread/internal/base/mutex.h"
#include "timer_thread/internal/engine/alarm.h"

namespace timer_thread::internal {

class TimerfdAlarm final : public Alarm {
 public:
  static absl::StatusOr<std::unique_ptr<TimerfdAlarm>> Create();
  ~TimerfdAlarm() override;

  int fd() const { return fd_; }

  // Sets the timerfd to time(). That also clears its readiness, so it never has to be read, and an
  // edge-triggered loop gets a new edge if the time is past.
  void Notify() override;

  // For the scheduler's destructor: jobs may keep the alarm itself alive for longer.
  void Close();

 private:
  TimerfdAlarm() = default;

  int fd_ = -1;
  Mutex mutex_;  // Makes the last of several racing calls of Notify set the latest time.
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_TIMERFD_ALARM_H_
