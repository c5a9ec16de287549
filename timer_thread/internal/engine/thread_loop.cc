#include "timer_thread/internal/engine/thread_loop.h"

namespace timer_thread::internal {
namespace {

// Returns when a pass is needed, but not before `rest_until`; unless one is needed already.
void SleepUntilNeeded(Core& core, FutexWaker& waker, Nanos slack, Nanos rest_until) {
  Wakeup& wakeup = core.wakeup;
  Nanos next = wakeup.NextPass();
  Nanos now = MonotonicNow();
  if (next <= now) return;
  do {
    const Nanos needed_at = Add(next, slack);
    const bool rests = needed_at <= rest_until;
    if (rests) wakeup.Hush();  // No new deadline could make this sleep shorter.
    if (waker.Wait(now, rests ? rest_until : needed_at, /*exact=*/!rests))
      core.recorder.CountWakeup();
    if (now >= rest_until || core.closed()) return;
    wakeup.Plan(next, now);  // A ring has cut the rest short.
    next = wakeup.NextPass();
  } while (!wakeup.summoned());
}

}  // namespace

void RunThreadLoop(Dispatcher& dispatcher, FutexWaker& waker, SleepRules rules) {
  Core& core = dispatcher.core();
  for (Nanos rest_until = kLongAgo;;) {
    const Dispatcher::Pass pass = dispatcher.RunPass();
    if (core.closed()) return;
    // Only a pass that ran something counts: the others must not make a lone timer late.
    if (pass.runs != 0) rest_until = Add(pass.time, rules.min_wake_interval);
    SleepUntilNeeded(core, waker, rules.slack, rest_until);
  }
}

}  // namespace timer_thread::internal
