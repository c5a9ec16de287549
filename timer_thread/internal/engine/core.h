// Not public. The state of a scheduler that any thread may touch, and all that can happen to a
// timer. What only the driving thread touches is in dispatcher.h.
//
// It is reference-counted, for executor jobs and for a callback that destroys its scheduler.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_CORE_H_
#define TIMER_THREAD_INTERNAL_ENGINE_CORE_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>

#include "absl/base/attributes.h"
#include "absl/base/optimization.h"
#include "absl/status/status.h"
#include "timer_thread/internal/base/fork.h"
#include "timer_thread/internal/engine/alarm.h"
#include "timer_thread/internal/engine/frame.h"
#include "timer_thread/internal/engine/recorder.h"
#include "timer_thread/internal/store/bucket.h"
#include "timer_thread/internal/store/depot.h"
#include "timer_thread/internal/store/pool.h"
#include "timer_thread/options.h"

namespace timer_thread::internal {

class Core;

struct CoreUnref {
  void operator()(Core* core) const;
};
using CoreRef = std::unique_ptr<Core, CoreUnref>;

enum class TimeSource { kMonotonic, kVirtual };

// An error names the field and its limit.
absl::Status Validate(const SchedulerOptions& options);

class Core {
 public:
  // `options` must be valid. Generations start at a random value unless a test gives one.
  static CoreRef Create(const SchedulerOptions& options, std::unique_ptr<Alarm> alarm,
                        TimeSource source, uint64_t first_generation = 0);

  CoreRef Ref() {
    references_.fetch_add(1);
    return CoreRef(this);
  }

  Nanos Now() const {
    return source_ == TimeSource::kVirtual ? virtual_now_.load() : MonotonicNow();
  }
  void RaiseVirtualNow(Nanos now) {
    Nanos seen = virtual_now_.load();
    while (seen < now && !virtual_now_.compare_exchange_strong(seen, now)) {
    }
  }

  bool forked() const { return fork_detector_.forked(); }
  bool closed() const { return forked() || stopped_.load(); }

  // As in Scheduler. A deadline may be kNan.
  TimerId Schedule(Nanos deadline, Cadence cadence, Callback&& callback);
  TimerId SchedulePlain(Nanos deadline, PlainCallable::Invoker invoke, uintptr_t low,
                        uintptr_t high);
  TimerId Refuse(Refusal why);
  bool Reschedule(TimerId id, Nanos deadline);
  CancelResult Cancel(TimerId id);
  CancelResult CancelAndWait(TimerId id);
  bool Stop();  // False if it could not wait.
  Stats GetStats();

  // Runs the timer if `ticket` is still current. `now` is the time of the call, and is updated to
  // that of the return, so that a series of runs reads the clock once for each.
  bool Run(uint64_t ticket, Nanos& now) noexcept;

  // For a job that is destroyed without having run.
  void Discard(uint64_t ticket);

  // BeginPass is false if a pass is already in progress. Stop waits for EndPass.
  bool BeginPass() { return !in_pass_.exchange(true); }
  void EndPass() { in_pass_.store(false); }

  // How long before the earliest mark the driver must start, to drain the backlog in time.
  Nanos BacklogLead() const;

  // How often a periodic timer has been re-armed for a tick that was already due.
  uint64_t catch_up_ticks() const { return catch_up_ticks_.load(); }

  Pool& pool() { return pool_; }
  Alarm& alarm() { return *alarm_; }
  Recorder& recorder() { return recorder_; }

 private:
  friend CoreUnref;

  static constexpr uint32_t kNoShortcuts = ~uint32_t{0};

  Core(const SchedulerOptions& options, std::unique_ptr<Alarm> alarm, TimeSource source,
       uint64_t first_generation);

  template <class... Callable>
  TimerId Accept(Nanos deadline, Cadence cadence, Callable&... callable);
  TimerId AcceptPlain(Nanos deadline, PlainCallable::Invoker invoke, uintptr_t low, uintptr_t high,
                      Bucket* held);
  template <class... Callable>
  TimerId ArmAndUnlock(Bucket& bucket, Nanos deadline, Cadence cadence, Callable&... callable);
  TimerId AnnounceAndUnlock(Bucket& bucket, TimerId id, Nanos deadline);
  Refusal Admit(Bucket& bucket);
  CancelResult CancelAnyTimer(TimerId id);

  // One test for: not forked, not stopped, and no max_pending to count against.
  bool shortcuts_open() const { return shortcuts_in_.load() == ForkDetector::forks(); }

  Task* Find(TimerId id) const;
  bool TakePendingQuota();
  void ReturnPendingQuota();

  // Steps P2 to P4 of alarm.h. If true, the caller must notify the alarm.
  bool Announce(uint32_t index, Nanos deadline);

  void EndRun(Recorder::Record& record, Nanos& now);
  void Rearm(uint32_t index, Nanos deadline, bool catching_up);
  void Retire(Task& task, bool dropped);
  void WakeWatchers();
  bool DropPending();
  void AwaitRelease(Task& task, TimerId id);

  // Read by every call, and almost never written.
  const ForkDetector fork_detector_;
  const TimeSource source_;
  const size_t max_pending_;
  const std::unique_ptr<Alarm> alarm_;
  Atomic<uint32_t> shortcuts_in_;  // A count of forks, or kNoShortcuts.
  Atomic<bool> stopped_{false};
  Buckets buckets_;
  Pool pool_;

  Depot depot_;
  Recorder recorder_;
  const std::function<void(TimerId, std::chrono::nanoseconds)> on_slow_callback_;
  const Nanos slow_callback_threshold_;

  alignas(64) Atomic<size_t> pending_{0};  // Kept only if max_pending_ is set.

  alignas(64) Atomic<uint64_t> references_{1};
  Atomic<Nanos> virtual_now_{0};
  Atomic<uint64_t> catch_up_ticks_{0};
  Atomic<uint32_t> watched_releases_{0};  // The futex of AwaitRelease.
  Atomic<bool> in_pass_{false};
};

// The usual case of a request, which is bound by its count of instructions. These functions are
// inlined into Scheduler's, and make only tail calls, so that they have no registers to save.

template <class... Callable>
ABSL_ATTRIBUTE_ALWAYS_INLINE inline TimerId Core::ArmAndUnlock(Bucket& bucket, Nanos deadline,
                                                               Cadence cadence,
                                                               Callable&... callable) {
  const Bucket::Slot slot = bucket.TakeFreeTask();
  const TimerId id = slot.task.Arm(slot.index, deadline, cadence, callable...);
  if (ABSL_PREDICT_TRUE(slot.block.IsMarkedBy(deadline) && alarm_->time() <= deadline &&
                        bucket.UnlockIfUncontended())) {
    return id;
  }
  return AnnounceAndUnlock(bucket, id, deadline);
}

ABSL_ATTRIBUTE_ALWAYS_INLINE inline TimerId Core::SchedulePlain(Nanos deadline,
                                                                PlainCallable::Invoker invoke,
                                                                uintptr_t low, uintptr_t high) {
  Bucket* bucket = nullptr;
  if (ABSL_PREDICT_FALSE(deadline < 0 || !buckets_.TryLockOwn(bucket))) {  // NaN is negative.
    return AcceptPlain(deadline, invoke, low, high, nullptr);
  }
  if (ABSL_PREDICT_FALSE(!shortcuts_open() || !bucket->HasFreeTask())) {
    return AcceptPlain(deadline, invoke, low, high, bucket);
  }
  return ArmAndUnlock(*bucket, deadline, {}, invoke, low, high);
}

ABSL_ATTRIBUTE_ALWAYS_INLINE inline CancelResult Core::Cancel(TimerId id) {
  const uint32_t index = IndexOf(BitsOf(id));
  if (ABSL_PREDICT_TRUE(shortcuts_open() && pool_.Has(index) &&
                        pool_.task(index).FreeIfPlain(id))) {
    return CancelResult::kCancelled;
  }
  return CancelAnyTimer(id);
}

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_CORE_H_
