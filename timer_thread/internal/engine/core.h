// Not public. The state of a scheduler that any thread may touch. What happens to it is in
// admission.h, runner.h and ending.h; what only the driving thread touches is in dispatcher.h.
//
// It is reference-counted, for executor jobs and for a callback that destroys its scheduler.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_CORE_H_
#define TIMER_THREAD_INTERNAL_ENGINE_CORE_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/status.h"
#include "timer_thread/internal/base/fork.h"
#include "timer_thread/internal/engine/counting.h"
#include "timer_thread/internal/engine/quota.h"
#include "timer_thread/internal/engine/recorder.h"
#include "timer_thread/internal/engine/timeline.h"
#include "timer_thread/internal/engine/wakeup.h"
#include "timer_thread/internal/store/buckets.h"
#include "timer_thread/internal/store/depot.h"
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
  std::unique_ptr<Bell> bell;
  std::unique_ptr<Timeline> timeline = nullptr;  // Null for the system's clock.
  Nanos grain = 1;                               // See Wakeup.
  uint64_t first_generation = 0;                 // Random, unless a test gives one.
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
  bool closed() const { return forked() || stopped_.load(); }

  // One comparison for: not forked, not stopped, and on the system's clock. It may be false while
  // all that holds.
  bool fast_path_open() const { return fast_path_key_.load() == ForkDetector::fingerprint(); }

  // The first step of Stop.
  void Close() {
    fast_path_key_.store(kNoKey);
    stopped_.store(true);
  }

  // Whether pool.task may be asked for the task of this id.
  bool MayHold(TimerId id) const { return !forked() && pool.Has(IndexOf(BitsOf(id))); }

  // BeginPass is false if a pass is already in progress. Stop waits for EndPass.
  bool BeginPass() { return !in_pass_.exchange(true); }
  void EndPass() { in_pass_.store(false); }
  bool in_pass() const { return in_pass_.load(); }

  Stats GetStats();

 private:
  friend CoreUnref;
  static constexpr uint64_t kNoKey = ~uint64_t{0};

  Core(const SchedulerOptions& options, CoreParts parts, uint32_t bucket_count);

  // Read by every call, and almost never written.
  const ForkDetector fork_detector_;
  Atomic<uint64_t> fast_path_key_;
  Atomic<bool> stopped_{false};

 public:
  const std::unique_ptr<Timeline> timeline;
  Quota quota;
  Counting counting;

  Pool pool;
  Depot depot{pool};
  Buckets buckets;
  Wakeup wakeup;
  Recorder recorder;

  const Nanos queue_tick;  // 0 unless the queue is a wheel.

  const std::function<void(TimerId, std::chrono::nanoseconds)> on_slow_callback;
  const std::function<void(const RunningCallback&)> on_slow_run;
  const Nanos slow_threshold;  // kNever if there is no hook.

  // The futex of those who wait for a run to end.
  alignas(64) Atomic<uint32_t> watched_releases{0};

 private:
  Atomic<bool> in_pass_{false};
  alignas(64) Atomic<uint64_t> references_{1};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_CORE_H_
