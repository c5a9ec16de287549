#include "timer_thread/internal/engine/timerfd_waker.h"

#include <sys/timerfd.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/time/time.h"

namespace timer_thread::internal {
namespace {

timespec ExpiryFor(Nanos time) {
  if (time == Wakeup::kAwake || time == kNever) return {};  // Zero disarms the timerfd.
  return absl::ToTimespec(absl::Nanoseconds(std::max<Nanos>(time, 1)));
}

}  // namespace

absl::StatusOr<std::unique_ptr<TimerfdWaker>> TimerfdWaker::Create() {
  auto waker = absl::WrapUnique(new TimerfdWaker);
  waker->fd_ = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
  if (waker->fd_ < 0) return absl::ErrnoToStatus(errno, "cannot create a timerfd");
  return waker;
}

TimerfdWaker::~TimerfdWaker() { Close(); }

void TimerfdWaker::Wake() {
  const uint64_t settings = settings_.load();
  SetTimerfd(kLongAgo);
  woken_after_.store(settings);
}

void TimerfdWaker::Set(const Wakeup& wakeup) {
  for (Nanos time = wakeup.NextPass();;) {
    SetTimerfd(time);
    settings_.fetch_add(1);
    if (const Nanos set = std::exchange(time, wakeup.NextPass()); set == time) return;
  }
}

// This raises users_ and then reads closed_, and Close does the reverse. So the descriptor is not
// used after it is closed, when its number may belong to another file.
void TimerfdWaker::SetTimerfd(Nanos time) {
  users_.fetch_add(1);
  const itimerspec setting = {{}, ExpiryFor(time)};
  if (!closed_.load()) timerfd_settime(fd_, TFD_TIMER_ABSTIME, &setting, nullptr);
  users_.fetch_sub(1);
}

void TimerfdWaker::Close() {
  if (closed_.exchange(true) || fd_ < 0) return;
  for (uint32_t attempt = 0; users_.load() != 0; ++attempt) Backoff(attempt);
  close(fd_);
}

}  // namespace timer_thread::internal
