// Not public. The state of a scheduler that any thread may touch. The operations on it are in
// admission.h, runner.h and ending.h. What only a pass touches is in dispatcher.h.
//
// It is reference-counted, because an executor's job may outlive the scheduler, and a callback may
// destroy it.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_CORE_H_
#define TIMER_THREAD_INTERNAL_ENGINE_CORE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "timer_thread/internal/base/fork.h"
#include "timer_thread/internal/engine/frame.h"
#include "timer_thread/internal/engine/quota.h"
#include "timer_thread/internal/engine/scheduler_access.h"
#include "timer_thread/internal/engine/virtual_time.h"
#include "timer_thread/internal/engine/wakeup.h"
#include "timer_thread/internal/stats/recorder.h"
#include "timer_thread/internal/store/buckets.h"
#include "timer_thread/internal/store/central_free_list.h"
#include "timer_thread/internal/store/pool.h"
#include "timer_thread/options.h"

namespace timer_thread::internal {

// An error names the field and its limit.
absl::Status Validate(const SchedulerOptions& options);

// What a driver gives to its core.
struct CoreParts {
  std::unique_ptr<Waker> waker;
  bool on_virtual_time = false;
  Nanos oversleep = 0;            // How long past a deadline the driver may choose to sleep.
  uint64_t first_generation = 0;  // Random, unless a test gives one.
};

// Aligned so that a Job can keep a task's version in the low bits of its pointer to the core.
class alignas(kVersionCount) Core {
 public:
  // `options` must be valid.
  static CoreRef Create(const SchedulerOptions& options, CoreParts parts);

  Nanos Now() const { return virtual_time != nullptr ? virtual_time->Now() : MonotonicNow(); }

  bool forked() const { return fork_detector_.forked(); }
  bool stopped() const { return stopped_.load(); }
  bool closed() const { return forked() || stopped(); }

  // The first step of Stop. From now on no timer is accepted, and no pass takes another run.
  void Close() { stopped_.store(true); }

  // `id` may have any value. A forked child finds nothing.
  std::optional<Task> Find(TimerId id) const { return forked() ? std::nullopt : pool.Find(id); }

  // The pass lock, which lets one thread at a time into the dispatcher. No thread sleeps on it.
  bool TryLockPass() { return (drivers_.fetch_or(kPassLock) & kPassLock) == 0; }
  void UnlockPass() { drivers_.fetch_sub(kPassLock); }

  // These enclose user code that a timer thread calls without the pass lock.
  void BeginUserCode() { drivers_.fetch_add(kOneInUserCode); }
  void EndUserCode() { drivers_.fetch_sub(kOneInUserCode); }

  // After Close: waits until no thread has the pass lock or is in such user code.
  void AwaitDrivers() const {
    for (uint32_t attempt = 0; drivers_.load() != 0; ++attempt) Backoff(attempt);
  }

  Stats GetStats(Recorder::Naming naming);

 private:
  friend CoreUnref;
  friend CoreRef Ref(Core& core);

  static constexpr uint32_t kPassLock = 1;
  static constexpr uint32_t kOneInUserCode = 2;

  Core(const SchedulerOptions& options, CoreParts parts, uint32_t bucket_count);

  // Everything that Schedule and Cancel read lies together, from here to the start of `pool`. That
  // is one cache line that is constant until Stop, one with the plan, and the first segments.
  const ForkDetector fork_detector_;
  Atomic<bool> stopped_{false};

 public:
  const std::unique_ptr<VirtualTime> virtual_time;  // Null on the system's clock.
  Quota quota;
  Buckets buckets;
  Wakeup wakeup;
  Frames frames;
  const Nanos queue_tick;  // 0 unless the queue is a wheel.
  Pool pool;

  CentralFreeList central_free_list{pool};
  Recorder recorder;

  const Nanos allowed_lateness;  // The driver's oversleep, plus the queue's tick.

  const std::function<void(const RunningCallback&)> on_slow_run;
  const Nanos slow_threshold;  // kNever if there is no hook.

  // While this is false, a producer that finds the pool large requests a pass. See trimmer.h.
  Atomic<bool> trim_is_planned{false};

  // The futex of the threads that wait for a run to end.
  alignas(64) Atomic<uint32_t> awaited_releases{0};

  // When a timer thread last ended a pause between batches: see ThreadOptions::min_wake_interval.
  Atomic<Nanos> paused_until{kLongAgo};

 private:
  Atomic<uint32_t> drivers_{0};
  alignas(64) Atomic<uint64_t> references_{1};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_CORE_H_
