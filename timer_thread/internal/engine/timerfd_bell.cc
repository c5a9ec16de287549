#include "timer_thread/internal/engine/timerfd_bell.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <utility>

#include "absl/base/dynamic_annotations.h"
#include "absl/memory/memory.h"

namespace timer_thread::internal {
namespace {

// In place of a promise while the setter works. It promises nothing, and if it is still there
// afterwards, the driver has not set the timerfd in between.
constexpr Nanos kSetterAtWork = kNever - 1;

timespec ExpiryFor(Nanos time) {
  if (time == Alarm::kAwake || time == kNever) return {};  // Zero disarms the timerfd.
  time = std::max<Nanos>(time, 1);
  timespec expiry = {};
  expiry.tv_sec =
      static_cast<time_t>(std::min<Nanos>(time / kSecond, std::numeric_limits<time_t>::max()));
  expiry.tv_nsec = static_cast<decltype(expiry.tv_nsec)>(time % kSecond);
  return expiry;
}

}  // namespace

// Keeps the descriptor open, if it is. A user counts itself and then looks at closed_, and Close
// does the reverse.
class TimerfdBell::Use {
 public:
  explicit Use(TimerfdBell& bell) : bell_(bell) { bell_.users_.fetch_add(1); }
  Use(const Use&) = delete;
  Use& operator=(const Use&) = delete;
  ~Use() { bell_.users_.fetch_sub(1); }

  bool is_open() const { return !bell_.closed_.load(); }

 private:
  TimerfdBell& bell_;
};

absl::StatusOr<std::unique_ptr<TimerfdBell>> TimerfdBell::Create() {
  auto bell = absl::WrapUnique(new TimerfdBell);
  bell->fd_ = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
  if (bell->fd_ < 0) return absl::ErrnoToStatus(errno, "cannot create a timerfd");
  return bell;
}

TimerfdBell::~TimerfdBell() { Close(); }

void TimerfdBell::Ring(Alarm& alarm) {
  const Use use(*this);
  if (!use.is_open()) return;
  if (has_setter_.exchange(true)) return Override(kLongAgo);
  SetExactly(alarm);
  has_setter_.store(false);
}

// Others change the alarm and then spoil the setting; the setter writes the setting and then looks
// at the alarm. So either it sees their change, or the kernel sees the damage.
void TimerfdBell::SetExactly(Alarm& alarm) {
  alarm.promised.store(kSetterAtWork);
  const Nanos time = alarm.wanted.load();
  if (time == Alarm::kAwake) return;  // The pass in progress will set the timerfd.

  const timespec expiry = ExpiryFor(time);
  setting_.it_value.tv_nsec = expiry.tv_nsec;
  StoreSeconds(setting_.it_value.tv_sec, expiry.tv_sec);
  const int saved_errno = errno;
  // ThreadSanitizer takes the kernel's read of setting_ for a plain one by this thread.
  ABSL_ANNOTATE_IGNORE_READS_BEGIN();
  const bool is_set = alarm.wanted.load() == time &&
                      timerfd_settime(fd_, TFD_TIMER_ABSTIME, &setting_, nullptr) == 0 &&
                      alarm.wanted.load() == time;
  ABSL_ANNOTATE_IGNORE_READS_END();
  errno = saved_errno;
  if (!is_set) Override(kLongAgo);

  Nanos expected = kSetterAtWork;
  alarm.promised.compare_exchange_strong(expected, time);
}

void TimerfdBell::Override(Nanos time) {
  StoreSeconds(setting_.it_value.tv_sec, -1);
  const itimerspec setting = {{}, ExpiryFor(time)};
  timerfd_settime(fd_, TFD_TIMER_ABSTIME, &setting, nullptr);
}

void TimerfdBell::Set(const Alarm& alarm) {
  const Use use(*this);
  if (!use.is_open()) return;
  for (Nanos time = alarm.wanted.load();;) {
    Override(time);
    // That may have undone the ring of a producer who had lowered the alarm since.
    if (const Nanos set = std::exchange(time, alarm.wanted.load()); set == time) return;
  }
}

void TimerfdBell::Close() {
  if (closed_.exchange(true) || fd_ < 0) return;
  for (uint32_t attempt = 0; users_.load() != 0; ++attempt) Backoff(attempt);
  close(fd_);
}

}  // namespace timer_thread::internal
