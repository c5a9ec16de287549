#include "tests/explore/timerfd.h"

#include <sys/timerfd.h>

#include <climits>

namespace timer_thread::explore {
namespace {

EventLoop* newest_loop = nullptr;

}  // namespace

EventLoop::EventLoop() { newest_loop = this; }

void EventLoop::Start(PollableScheduler& scheduler) {
  scheduler_ = &scheduler;
  thread_ = StartThread(Poll, this);
}

void EventLoop::Quit() {
  quit_.store(true);
  Signal();
  internal::JoinThread(thread_);
}

void EventLoop::SetExpiry(Nanos expiry) {
  expiry_.store(expiry);
  Signal();
}

void* EventLoop::Poll(void* loop) {
  auto& self = *static_cast<EventLoop*>(loop);
  for (;;) {
    const uint32_t signals = self.signals_.load();
    if (self.quit_.load()) return nullptr;
    const Nanos expiry = self.expiry_.load();
    if (expiry <= PeekClock()) {
      self.scheduler_->RunDue();
    } else {
      internal::FutexWait(self.signals_, signals, expiry);
    }
  }
}

void EventLoop::Signal() {
  signals_.fetch_add(1);
  internal::FutexWakeAll(&signals_);
}

// No process has a descriptor this high, so it is harmless to close.
extern "C" int timerfd_create(clockid_t /*clock*/, int /*flags*/) noexcept { return INT_MAX; }

// The parameters are named as in the C library.
extern "C" int timerfd_settime(int /*ufd*/, int flags, const itimerspec* utmr,
                               itimerspec* /*otmr*/) noexcept {
  Check(flags == TFD_TIMER_ABSTIME, "only absolute times are modelled");
  const Nanos expiry = utmr->it_value.tv_sec * internal::kSecond + utmr->it_value.tv_nsec;
  newest_loop->SetExpiry(expiry == 0 ? kNever : expiry);
  return 0;
}

}  // namespace timer_thread::explore
