// Not public. Where one runner at a time records its runs, so that it needs neither a lock nor a
// locked instruction. Any thread may read it meanwhile.
//
// It holds a copy of the callable's name: a slow reader may outlast the callable, and the plugin
// that the name lay in.

#ifndef TIMER_THREAD_INTERNAL_STATS_RUN_LOG_H_
#define TIMER_THREAD_INTERNAL_STATS_RUN_LOG_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "timer_thread/internal/base/label.h"
#include "timer_thread/internal/base/platform.h"
#include "timer_thread/stats.h"

namespace timer_thread::internal {

class alignas(64) RunLog {
 public:
  static constexpr size_t kNameWords = 32;

  struct Run {
    TimerId id;
    Nanos started;
    int64_t thread_id;
    const void* function;                   // As in Label.
    std::array<uint64_t, kNameWords> type;  // Text that ends with a zero byte.
  };

  // For the runner.

  void SetThread(int64_t id) { thread_id_.store(id, kPublish); }
  void BeginRun(TimerId id, Label label, Nanos now, Nanos due, bool periodic);
  void Relabel(Label label);

  // For a one-shot timer, this must come before its task is released.
  void EndRun(Nanos ran_for, bool periodic);

  // For anyone.

  // The runs of one-shot timers that have ended.
  uint64_t finished() const { return finished_.load(); }
  uint64_t periodic_runs() const { return periodic_runs_.load(); }

  // The run in progress. One that ends or is relabelled during the call may be missed.
  std::optional<Run> CurrentRun() const;

  void AddTo(Stats& stats) const;

 private:
  // Pairs with CurrentRun: who sees a field of a later run also sees that changes_ has moved.
  static constexpr auto kPublish = std::memory_order_release;

  void CountChange();
  void WriteLabel(Label label);

  Atomic<uint64_t> finished_{0};

  // The rest decides nothing, so it does not pass through the seam.
  std::atomic<uint64_t> changes_{0};  // Odd while the next five show a run.
  std::atomic<uint64_t> id_{0};
  std::atomic<Nanos> started_{0};
  std::atomic<int64_t> thread_id_{0};
  std::atomic<const void*> function_{nullptr};
  std::array<std::atomic<uint64_t>, kNameWords> type_ = {};

  std::atomic<uint64_t> fired_{0};
  std::atomic<uint64_t> periodic_runs_{0};
  std::atomic<Nanos> busy_time_{0};
  std::atomic<Nanos> most_lateness_{0};
  std::atomic<double> total_lateness_{0};
  std::array<std::atomic<uint64_t>, Histogram::kBins> bins_ = {};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STATS_RUN_LOG_H_
