#include "timer_thread/internal/engine/thread_team.h"

#include <algorithm>
#include <cassert>
#include <utility>

namespace timer_thread::internal {

ThreadTeam::ThreadTeam(uint32_t spares, SleepRules rules, std::optional<bool> may_set_affinity)
    : spares_(spares),
      rules_(rules),
      may_set_affinity_(may_set_affinity),
      wakers_(std::make_unique<FutexWaker[]>(spares + 1)),
      idle_spares_(~uint32_t{0} >> (32 - spares)) {
  assert(spares >= 1 && spares <= kMaxSpares);
}

void ThreadTeam::Run(uint32_t thread, Dispatcher& dispatcher) {
  Core& core = dispatcher.core();
  // On busy cores, the less CPU a spare has used, the more likely it is to preempt when it wakes.
  SleepRules rules = rules_;
  if (thread != 0) rules.spin.reset();
  PassWaiter waiter(core, wakers_[thread], rules);
  CpuAvoider avoider(timer_thread_cpu_, may_set_affinity_);
  for (;;) {
    if (!Leads(thread)) AwaitOverduePass(thread, core, avoider);
    if (core.closed()) return;
    if (!core.TryLockPass()) {
      if (Leads(thread)) AwaitLock(thread, core);
    } else if (const Claim claim = TakeRunAndUnlock(thread, dispatcher); claim.id) {
      waiter.StartPause(core.wakeup.last_pass_at());
      avoider.Restore();  // Threads that the callback starts inherit the affinity.
      dispatcher.Dispatch(claim);
      if (thread != 0) idle_spares_.fetch_or(BitOf(thread));
      core.EndUserCode();
    } else {
      if (thread == 0) timer_thread_cpu_.Record();
      waiter.SleepUntilNeeded();
    }
  }
}

// Steps T2 to T5. After a claim, the caller must call Core::EndUserCode.
Claim ThreadTeam::TakeRunAndUnlock(uint32_t thread, Dispatcher& dispatcher) {
  Core& core = dispatcher.core();
  if (leader_.load() != thread) {
    leader_.store(thread);
    takeover_is_counted_ = false;
  }
  const Claim claim = dispatcher.TakeNextRun();
  if (claim.id) core.BeginUserCode();
  if (claim.id && thread != 0) {
    [[maybe_unused]] const uint32_t idle = idle_spares_.fetch_and(~BitOf(thread));  // T3.
    assert((idle & BitOf(thread)) != 0);
    if (!std::exchange(takeover_is_counted_, true)) core.recorder.CountTakeover();
  }
  const Nanos next = std::max(core.wakeup.NextPass(), core.wakeup.last_pass_at());  // T4.
  for (const uint32_t watcher : {Standby(), 0U}) {
    FutexWaker& waker = wakers_[watcher];
    if (waker.NeedsWake(next)) waker.Wake();
  }
  core.UnlockPass();
  return claim;
}

// Steps S1 to S4, until this spare is on standby and a pass is overdue, or the scheduler stops.
void ThreadTeam::AwaitOverduePass(uint32_t spare, Core& core, CpuAvoider& avoider) {
  FutexWaker& waker = wakers_[spare];
  for (Nanos due = kNever;;) {
    avoider.Avoid();  // Or one busy thread could keep both waiting.
    waker.PrepareToWait();
    if (core.closed()) return;
    const Nanos next = Standby() == spare ? core.wakeup.NextPass() : kNever;
    Nanos now = MonotonicNow();
    // The wait counts from no earlier than the last pass, or than when this thread first saw the
    // work due. Otherwise it would race the timer thread for each timer that is armed overdue.
    const Nanos last_pass_at = core.wakeup.last_pass_at();
    due = std::max({next, last_pass_at, std::min(due, now)});
    // A leader that has finished its pass may choose to sleep past the next deadline.
    const Nanos leader_wakes_at =
        next <= last_pass_at
            ? due
            : std::max(Add(due, rules_.slack), Add(last_pass_at, rules_.min_wake_interval));
    const Nanos overdue_at = Add(leader_wakes_at, kPatience);
    if (overdue_at <= now) return;
    if (waker.Wait(now, {overdue_at, due <= now ? kLongAgo : due})) core.recorder.CountWakeup();
  }
}

// The lock's holder wakes this thread at T4, before it unlocks. So this thread may find the lock
// still held, with no further wake to come. The timeout covers that.
void ThreadTeam::AwaitLock(uint32_t thread, Core& core) {
  FutexWaker& waker = wakers_[thread];
  waker.PrepareToWait();
  Nanos now = MonotonicNow();
  if (!core.closed() && waker.Wait(now, {now + kPatience, kNever})) core.recorder.CountWakeup();
}

uint32_t ThreadTeam::Standby() const {
  const uint32_t idle = idle_spares_.load();
  return idle == 0 ? 0 : LowestBit(idle) + 1;
}

bool ThreadTeam::NeedsWake(Nanos deadline) const {
  return wakers_[0].NeedsWake(deadline) || wakers_[Standby()].NeedsWake(deadline);
}

void ThreadTeam::Wake() {
  wakers_[0].Wake();
  wakers_[Standby()].Wake();
}

void ThreadTeam::ShutDown() {
  for (uint32_t thread = 0; thread <= spares_; ++thread) wakers_[thread].Wake();
}

}  // namespace timer_thread::internal
