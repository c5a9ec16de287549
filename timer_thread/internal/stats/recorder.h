// Not public. Keeps the figures of Stats, with no lock.
//
// Cancel counts nothing, as it holds no lock to count under. Read works out `cancelled` from the
// timers that the buckets have armed, those that are still in the pool, and the rarer events below.

#ifndef TIMER_THREAD_INTERNAL_STATS_RECORDER_H_
#define TIMER_THREAD_INTERNAL_STATS_RECORDER_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "timer_thread/internal/stats/callback_name.h"
#include "timer_thread/internal/stats/run_log.h"
#include "timer_thread/internal/store/buckets.h"
#include "timer_thread/stats.h"

namespace timer_thread::internal {

class Recorder {
 public:
  // Whether to name the running callbacks. To name a function may open the program's file.
  enum class Naming { kNamed, kUnnamed };

  Recorder() = default;
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  // For the callbacks that run inside a pass.
  RunLog& driver_log() { return driver_log_; }

  // Lends a log for one run outside a pass. Logs are made when they are first needed, and are kept.
  // If there is no memory for one, the run is counted when it is over, but is not timed or shown.
  void WithBorrowedLog(absl::FunctionRef<void(RunLog&)> run);

  // This must come before the task is released.
  void CountDrop() { dropped_.fetch_add(1); }

  void CountRefusal() { refused_.fetch_add(1); }
  void CountWakeup() { wakeups_.fetch_add(1); }
  void CountTakeover() { takeovers_.fetch_add(1); }
  void SetShortSlice(bool in_effect) { short_slice_.store(in_effect); }
  void SetQueueBytes(size_t bytes) { queue_bytes_.store(bytes, std::memory_order_relaxed); }

  RunningCallback Describe(const RunLog::Run& run, Nanos elapsed, Naming naming = Naming::kNamed);

  // The caller adds the memory of the quota and of the core itself.
  Stats Read(const Pool& pool, const Buckets& buckets, absl::FunctionRef<Nanos()> clock,
             Naming naming);

 private:
  struct PooledLog {
    RunLog log;
    Atomic<bool> lent{true};
    PooledLog* next = nullptr;  // Constant once the log is in a list.
  };

  PooledLog* Borrow();
  void WithTemporaryLog(absl::FunctionRef<void(RunLog&)> run);

  RunLog driver_log_;
  // Each thread hashes to one list, so that it usually finds the log that it had before.
  std::array<std::atomic<PooledLog*>, 64> pooled_logs_ = {};
  CallbackNames names_;

  // For the runs that got no log. The last counts a run until it is known not to have fired.
  std::atomic<uint64_t> unlogged_fired_{0};
  std::atomic<uint64_t> unlogged_periodic_runs_{0};
  Atomic<uint64_t> unlogged_finished_{0};

  alignas(64) Atomic<uint64_t> dropped_{0};
  Atomic<uint64_t> cancelled_{0};  // The greatest result of Read so far.
  std::atomic<uint64_t> wakeups_{0};
  std::atomic<uint64_t> takeovers_{0};
  std::atomic<size_t> queue_bytes_{0};
  std::atomic<bool> short_slice_{false};
  alignas(64) Atomic<uint64_t> refused_{0};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STATS_RECORDER_H_
