#include "timer_thread/internal/engine/thread_loop.h"

namespace timer_thread::internal {

void PassWaiter::SleepUntilNeeded() {
  const Wakeup& wakeup = core_.wakeup;
  waker_.PrepareToWait();
  Nanos next = wakeup.NextPass();
  Nanos now = MonotonicNow();
  if (next <= now) return;
  while (!core_.closed() && !wakeup.pass_requested()) {
    const Nanos needed_at = Add(next, rules_.slack);
    if (needed_at <= pause_until_) {
      // No new deadline could make this sleep shorter, so none needs to wake the thread.
      if (waker_.Wait(now, {pause_until_, kLongAgo})) core_.recorder.CountWakeup();
      core_.paused_until.store(now);
    } else if (waker_.Wait(now, {needed_at, next, rules_.spin})) {
      core_.recorder.CountWakeup();
    }
    if (now >= pause_until_) return;
    waker_.PrepareToWait();
    next = wakeup.NextPass();
  }
}

void RunThreadLoop(Dispatcher& dispatcher, FutexWaker& waker, SleepRules rules) {
  PassWaiter waiter(dispatcher.core(), waker, rules);
  for (;;) {
    const Dispatcher::Pass pass = dispatcher.RunPass();
    if (dispatcher.core().closed()) return;
    if (pass.runs != 0) waiter.StartPause(pass.time);
    waiter.SleepUntilNeeded();
  }
}

}  // namespace timer_thread::internal
