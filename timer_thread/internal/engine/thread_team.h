// Not public. A timer thread and its spares (ThreadOptions::spare_threads), and the protocol by
// which a spare takes over. The pattern is leader and followers, on top of the dispatcher.
//
// Thread 0 is the timer thread, and the others are the spares. A thread holds the pass lock only
// while it takes one run from the dispatcher, and makes that run with no lock. Meanwhile the plan
// of wakeup.h shows that the pass is unfinished. So a thread that is in a callback and one that is
// asleep or descheduled look the same to the others: the next pass is overdue.
//
// One spare is on standby: the first that is not in a callback. It sleeps until kPatience after the
// next pass is needed, and makes that pass itself if no other thread has. It then leads, which
// means that it wakes on time, until thread 0 is back. The other spares sleep until they are woken.
//
//   A producer, for deadline d     A thread that makes a pass     A spare that goes to sleep
//   P3  lower the marks to d       T1  take the lock              S1  PrepareToWait
//   P4  if d is before the plan,   T2  take a run; set the plan   S2  read who is on standby
//       wake thread 0 and the      T3  a spare that has a run     S3  read the plan and the marks
//       standby, unless both           clears its idle bit        S4  sleep, and publish which
//       will look in time          T4  read the plan and the          deadlines are worth a wake
//                                      marks; wake as in P4
//                                  T5  unlock, and make the run
//
// The invariant: whenever the pass lock is free, the standby will look within kPatience of the next
// pass being needed, or of its becoming the standby, whichever is later. Three events could break
// that. Each writes and then checks the spare's waker, while the spare prepares its waker and then
// reads, so at least one side sees the other.
//
//   1. A producer lowers the marks. If P4 comes before T2, T4 sees d. If not, P4 sees the plan:
//      either that is early enough, or P4 wakes the standby, or S3 is still to come.
//   2. A pass sets an earlier plan. T4 wakes the standby, or S3 is still to come.
//   3. The standby enters a callback (T3). T4 wakes the next spare, or its S2 is still to come.
//
// A spare that returns from a callback may be on standby again, but it is awake and starts at S1.
// The same argument holds for thread 0, without kPatience. Who leads decides only how late timers
// are, and no step relies on it. So with N spares, N threads can be stuck in callbacks, and one is
// still watching. The pass lock cannot be taken over. No user code runs under it, but draining,
// trimming, the allocator and the system call of T4 do.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_THREAD_TEAM_H_
#define TIMER_THREAD_INTERNAL_ENGINE_THREAD_TEAM_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "timer_thread/internal/base/os_scheduling.h"
#include "timer_thread/internal/engine/thread_loop.h"

namespace timer_thread::internal {

// It is the core's waker, so it lives as long as the core.
class ThreadTeam final : public Waker {
 public:
  static constexpr uint32_t kMaxSpares = 32;
  static constexpr Nanos kPatience = 200 * kMicrosecond;

  // `may_set_affinity` is ThreadOptions::short_slice.
  ThreadTeam(uint32_t spares, SleepRules rules, std::optional<bool> may_set_affinity);

  // The loop of one thread. It returns once the scheduler has stopped.
  void Run(uint32_t thread, Dispatcher& dispatcher);

  bool NeedsWake(Nanos deadline) const override;
  void Wake() override;
  void ShutDown() override;

 private:
  static uint32_t BitOf(uint32_t spare) { return uint32_t{1} << (spare - 1); }

  // The spare on standby, or 0 if all are in callbacks.
  uint32_t Standby() const;

  bool Leads(uint32_t thread) const { return thread == 0 || leader_.load() == thread; }
  Claim TakeRunAndUnlock(uint32_t thread, Dispatcher& dispatcher);
  void AwaitOverduePass(uint32_t spare, Core& core, CpuAvoider& avoider);
  void AwaitLock(uint32_t thread, Core& core);

  const uint32_t spares_;
  const SleepRules rules_;
  const std::optional<bool> may_set_affinity_;
  const std::unique_ptr<FutexWaker[]> wakers_;  // One for each thread.

  Atomic<uint32_t> idle_spares_;  // A bit for each spare that is not in a callback.
  Atomic<uint32_t> leader_{0};    // The thread that last held the pass lock.
  LastCpu timer_thread_cpu_;

  bool takeover_is_counted_ = false;  // Guarded by the pass lock.
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_THREAD_TEAM_H_
