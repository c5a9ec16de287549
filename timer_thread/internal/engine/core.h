// Not public. The state of a scheduler that any thread may touch. What happens to it is in
// admission.h, runner.h and ending.h; what only the driving thread touches is in dispatcher.h.
//
// It is reference-counted, for executor jobs and for a callback that destroys its scheduler.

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
#include "timer_thread/internal/engine/timeline.h"
#include "timer_thread/internal/engine/wakeup.h"
#include "timer_thread/internal/stats/recorder.h"
#include "timer_thread/internal/store/buckets.h"
#include "timer_thread/internal/store/central_free_list.h"
#include "timer_thread/internal/store/pool.h"
#include "timer_thread/options.h"

namespace timer_thread::internal {

class Core;

struct CoreUnref {
  void operator()(Core* core) const;
};
using CoreRef = std::unique_ptr<Core, CoreUnref>;

// An error names the field and its limit.
absl::Status Validate(const SchedulerOptions& options);

// What a driver brings to its core.
struct CoreParts {
  std::unique_ptr<Waker> waker;
  std::unique_ptr<Timeline> timeline = nullptr;  // Null for the system's clock.
  Nanos oversleep = 0;            // How long past a deadline the driver may choose to sleep.
  uint64_t first_generation = 0;  // Random, unless a test gives one.
};

// Aligned so that a job can keep a task's version in the low bits of its pointer to the core.
class alignas(kVersionCount) Core {
 public:
  // `options` must be valid.
  static CoreRef Create(const SchedulerOptions& options, CoreParts parts);

  CoreRef Ref() {
    references_.fetch_add(1);
    return CoreRef(this);
  }

  Nanos Now() const { return timeline != nullptr ? timeline->Now() : MonotonicNow(); }

  bool forked() const { return fork_detector_.forked(); }
  bool stopped() const { return stopped_.load(); }
  bool closed() const { return forked() || stopped(); }

  // The first step of Stop.
  void Close() { stopped_.store(true); }

  // For an id that may be anything. A forked child finds nothing.
  std::optional<Task> Find(TimerId id) const { return forked() ? std::nullopt : pool.Find(id); }

  // BeginPass is false if a pass is already in progress. Stop waits for EndPass.
  bool BeginPass() { return !in_pass_.exchange(true); }
  void EndPass() { in_pass_.store(false); }
  bool in_pass() const { return in_pass_.load(); }

  Stats GetStats(Recorder::Naming naming);

 private:
  friend CoreUnref;

  Core(const SchedulerOptions& options, CoreParts parts, uint32_t bucket_count);

  // What a request reads lies together, up to the start of the pool: a line that is constant until
  // Stop, one with the alarm, and the pointers to the first segments.
  const ForkDetector fork_detector_;
  Atomic<bool> stopped_{false};

 public:
  const std::unique_ptr<Timeline> timeline;
  Quota quota;
  Buckets buckets;
  Wakeup wakeup;
  Frames frames;
  const Nanos queue_tick;  // 0 unless the queue is a wheel.
  Pool pool;

  CentralFreeList central_free_list{pool};
  Recorder recorder;

  const Nanos allowed_lateness;  // The driver's oversleep, and the queue's tick.

  const std::function<void(const RunningCallback&)> on_slow_run;  // Calls both of the user's hooks.
  const Recorder::Naming slow_naming;
  const Nanos slow_threshold;  // kNever if there is no hook.

  // While false, whoever finds the pool large summons the driver. See trimmer.h.
  Atomic<bool> trim_is_planned{false};

  // The futex of those who wait for a run to end.
  alignas(64) Atomic<uint32_t> watched_releases{0};

 private:
  Atomic<bool> in_pass_{false};
  alignas(64) Atomic<uint64_t> references_{1};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_CORE_H_
