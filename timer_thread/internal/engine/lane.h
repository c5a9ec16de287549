// Not public. Where one runner at a time records its runs, so that it needs neither a lock nor a
// locked instruction. Any thread may read it meanwhile.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_LANE_H_
#define TIMER_THREAD_INTERNAL_ENGINE_LANE_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "absl/base/optimization.h"
#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/engine/label.h"
#include "timer_thread/stats.h"

namespace timer_thread::internal {

class alignas(64) Lane {
 public:
  struct Run {
    TimerId id;
    Nanos started = 0;
    Label label;
  };

  // A shared lane takes several runners at once. It counts their runs, but does not show them.
  explicit Lane(bool shared = false) : shared_(shared) {}

  void BeginRun(const Run& run, Nanos lateness, bool periodic) {
    lateness = std::max<Nanos>(lateness, 0);
    Increase(periodic ? periodic_runs_ : fired_, uint64_t{1});
    Increase(bins_[Histogram::BinOf(std::chrono::nanoseconds(lateness))], uint64_t{1});
    Increase(total_lateness_, static_cast<double>(lateness));
    Update(most_lateness_, [=](Nanos most) { return std::max(most, lateness); });
    if (ABSL_PREDICT_FALSE(shared_)) return;
    started_.store(run.started, kPublish);
    Relabel(run.label);
    id_.store(run.id.value(), kPublish);
  }

  void Relabel(Label label) {
    type_.store(label.type, kPublish);
    code_.store(label.code, kPublish);
  }

  // For a one-shot timer, this must come before its task is released.
  void EndRun(Nanos ran_for, bool periodic) {
    id_.store(0, kPublish);
    Update(busy_time_, [=](Nanos busy) { return Add(busy, ran_for); });
    if (periodic) return;
    if (ABSL_PREDICT_FALSE(shared_)) {
      finished_.fetch_add(1);
    } else {
      // The release of the task publishes it.
      finished_.store(finished_.load(kRelaxed) + 1, kRelaxed);
    }
  }

  // The runs of one-shot timers that have ended.
  uint64_t finished() const { return finished_.load(); }

  // The run in progress. One that ends during the call may be missed.
  std::optional<Run> CurrentRun() const;

  void AddTo(Stats& stats) const;

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;
  // Pairs with CurrentRun: who sees a field of a later run also sees that the id has changed.
  static constexpr auto kPublish = std::memory_order_release;

  template <class T, class Change>
  void Update(std::atomic<T>& figure, Change change) {
    T seen = figure.load(kRelaxed);
    if (ABSL_PREDICT_TRUE(!shared_)) return figure.store(change(seen), kRelaxed);
    while (!figure.compare_exchange_weak(seen, change(seen), kRelaxed)) {
    }
  }
  template <class T>
  void Increase(std::atomic<T>& figure, T amount) {
    Update(figure, [=](T value) { return value + amount; });
  }

  const bool shared_;
  Atomic<uint64_t> finished_{0};

  // The rest decides nothing, so it does not pass through the seam.
  std::atomic<uint64_t> id_{0};
  std::atomic<Nanos> started_{0};
  std::atomic<const CallableType*> type_{nullptr};
  std::atomic<const void*> code_{nullptr};

  std::atomic<uint64_t> fired_{0};
  std::atomic<uint64_t> periodic_runs_{0};
  std::atomic<Nanos> busy_time_{0};
  std::atomic<Nanos> most_lateness_{0};
  std::atomic<double> total_lateness_{0};
  std::array<std::atomic<uint64_t>, Histogram::kBins> bins_ = {};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_LANE_H_
