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

void EventLoop::Set(const itimerspec& setting) {
  View& view = Step(Site::Here());
  const Nanos expiry = setting.it_value.tv_sec * internal::kSecond + setting.it_value.tv_nsec;
  const uint64_t bits = static_cast<uint64_t>(expiry == 0 ? kNever : expiry);
  view.Store(expiry_.word(), Trace("sets the timerfd to", bits), std::memory_order_seq_cst);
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

// Takes no step, since a thread cannot be frozen inside the kernel.
void EventLoop::Signal() {
  View& view = CurrentView();
  view.Update(signals_.word(), view.Peek(signals_.word()) + 1, std::memory_order_seq_cst);
  WakeAllAtOnce(&signals_);
}

// No process has a descriptor this high, so it is harmless to close.
extern "C" int timerfd_create(clockid_t /*clock*/, int /*flags*/) noexcept { return INT_MAX; }

// The parameters are named as in the C library.
extern "C" int timerfd_settime(int /*ufd*/, int flags, const itimerspec* utmr,
                               itimerspec* /*otmr*/) noexcept {
  Check(flags == TFD_TIMER_ABSTIME, "only absolute times are modelled");
  newest_loop->Set(*utmr);
  return 0;
}

}  // namespace timer_thread::explore
