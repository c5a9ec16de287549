// Not public. Keeps the figures of Stats, with no lock.
//
// Schedule and Cancel count nothing. A task's generation already says how many timers it has held,
// so Read works out `scheduled` and `cancelled` from the pool and from the rarer events below.

#ifndef TIMER_THREAD_INTERNAL_STATS_RECORDER_H_
#define TIMER_THREAD_INTERNAL_STATS_RECORDER_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "timer_thread/internal/stats/callback_name.h"
#include "timer_thread/internal/stats/run_log.h"
#include "timer_thread/internal/store/pool.h"
#include "timer_thread/stats.h"

namespace timer_thread::internal {

class Recorder {
 public:
  // To name a plain function may take a search of the program's file.
  enum class Naming { kNamed, kUnnamed };

  Recorder() = default;
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  RunLog& driver_lane() { return driver_lane_; }

  // Lends a lane to one job of the executor. Lanes are made as they are first needed, and are kept.
  // If there is no memory for one, the run is counted when it is over, but is not timed or shown.
  void WithJobLane(absl::FunctionRef<void(RunLog&)> run);

  // It must come before the task is released.
  void CountDrop() { dropped_.fetch_add(1); }

  void CountRefusal() { refused_.fetch_add(1); }
  void CountWakeup() { wakeups_.fetch_add(1); }
  void SetQueueBytes(size_t bytes) { queue_bytes_.store(bytes, std::memory_order_relaxed); }

  RunningCallback Describe(const RunLog::Run& run, Nanos elapsed, Naming naming);

  // Leaves to the caller what the buckets, the quota and the core itself add.
  Stats Read(const Pool& pool, absl::FunctionRef<Nanos()> clock, Naming naming);

 private:
  struct JobLane {
    RunLog lane;
    Atomic<bool> lent{true};
    JobLane* next = nullptr;  // Fixed once the lane is in a chain.
  };

  JobLane* Borrow();
  void WithUnlistedLane(absl::FunctionRef<void(RunLog&)> run);

  RunLog driver_lane_;
  // Each thread hashes to one chain, so that it mostly finds the lane that it had before.
  std::array<std::atomic<JobLane*>, 64> chains_ = {};
  Symbols symbols_;

  // Of the jobs that had no lane. The last counts a job until it is known not to have fired.
  std::atomic<uint64_t> unlisted_fired_{0};
  std::atomic<uint64_t> unlisted_periodic_runs_{0};
  Atomic<uint64_t> unlisted_finished_{0};

  alignas(64) Atomic<uint64_t> dropped_{0};
  Atomic<uint64_t> cancelled_{0};  // The greatest result of Read so far.
  std::atomic<uint64_t> wakeups_{0};
  std::atomic<size_t> queue_bytes_{0};
  alignas(64) Atomic<uint64_t> refused_{0};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STATS_RECORDER_H_
