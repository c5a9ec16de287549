// Not public. Where a thread records the callbacks that it runs. A log has one writer at a time, so
// it needs neither a lock nor a locked instruction. Any thread may read it meanwhile.

#ifndef TIMER_THREAD_INTERNAL_STATS_RUN_LOG_H_
#define TIMER_THREAD_INTERNAL_STATS_RUN_LOG_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/stats/callback_name.h"
#include "timer_thread/stats.h"

namespace timer_thread::internal {

class alignas(64) RunLog {
 public:
  struct Run {
    TimerId id;
    Nanos started;
    int64_t thread_id;
    LabelCopy label;
  };

  // For the writer.

  void SetThread(int64_t id) { thread_id_.store(id, kPublish); }
  void BeginRun(TimerId id, const Label& label, Nanos now, Nanos due, bool periodic);

  // For a one-shot timer, this must come before its task is released.
  void EndRun(Nanos ran_for, bool periodic);

  // For any thread.

  // The runs of one-shot timers that have ended.
  uint64_t finished() const { return finished_.load(); }
  uint64_t periodic_runs() const { return periodic_runs_.load(); }

  // The run in progress. One that ends during the call may be missed.
  std::optional<Run> CurrentRun() const;

  void AddTo(Stats& stats) const;

 private:
  // Pairs with the loads in CurrentRun. A reader that sees a field of a later run also sees that
  // `sequence_` has changed.
  static constexpr auto kPublish = std::memory_order_release;

  void AdvanceSequence();

  Atomic<uint64_t> finished_{0};

  // No decision depends on the rest, so the model checker need not see it, and it is std::atomic.
  std::atomic<uint64_t> sequence_{0};  // A seqlock: odd while the next four describe a run.
  std::atomic<uint64_t> id_{0};
  std::atomic<Nanos> started_{0};
  std::atomic<int64_t> thread_id_{0};
  AtomicLabel label_;

  std::atomic<uint64_t> fired_{0};
  std::atomic<uint64_t> periodic_runs_{0};
  std::atomic<Nanos> busy_time_{0};
  std::atomic<Nanos> most_lateness_{0};
  std::atomic<double> total_lateness_{0};
  std::array<std::atomic<uint64_t>, Histogram::kBins> bins_ = {};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STATS_RUN_LOG_H_
