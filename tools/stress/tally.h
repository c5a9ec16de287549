// What a run has done so far, counted without making its threads contend or synchronise.

#ifndef TOOLS_STRESS_TALLY_H_
#define TOOLS_STRESS_TALLY_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace timer_thread::stress {

enum Counter {
  kOperations,  // Calls of Schedule*, Reschedule*, Cancel and CancelAndWait.
  kNestedOperations,
  kStaleOperations,
  kScheduled,
  kRefused,
  kFired,
  kCancelled,
  kDropped,
  kCancelledOrDropped,  // A periodic timer whose last run was ended by both Cancel and Stop.
  kPeriodicRuns,
  kRescheduled,
  kCancelsDuringRun,
  kDiscardedJobs,
  kWakeUpProbes,
  kRounds,
  kStopsUnderLoad,
  kThreads,
  kSignals,
  kFreezes,
  kSlowCallbacks,
  kForks,
  kHolds,
  kHungCallbacks,
  kSwings,
  kGroups,
  kGroupTimers,
  kCounters,
};

inline constexpr std::array<const char*, kCounters> kCounterNames = {"operations",
                                                                     "nested_operations",
                                                                     "stale_operations",
                                                                     "scheduled",
                                                                     "refused",
                                                                     "fired",
                                                                     "cancelled",
                                                                     "dropped",
                                                                     "cancelled_or_dropped",
                                                                     "periodic_runs",
                                                                     "rescheduled",
                                                                     "cancels_during_run",
                                                                     "discarded_jobs",
                                                                     "wake_up_probes",
                                                                     "rounds",
                                                                     "stops_under_load",
                                                                     "threads",
                                                                     "signals",
                                                                     "freezes",
                                                                     "slow_callbacks",
                                                                     "forks",
                                                                     "holds",
                                                                     "hung_callbacks",
                                                                     "swings",
                                                                     "groups",
                                                                     "group_timers"};

using Counts = std::array<uint64_t, kCounters>;

class Tally {
 public:
  void Add(Counter counter) {
    static std::atomic<size_t> threads{0};
    thread_local const size_t shard = threads.fetch_add(1, std::memory_order_relaxed) % kShards;
    shards_[shard].counts[counter].fetch_add(1, std::memory_order_relaxed);
  }

  Counts Read() const {
    Counts sums{};
    for (const Shard& shard : shards_) {
      for (size_t i = 0; i < kCounters; ++i) {
        sums[i] += shard.counts[i].load(std::memory_order_relaxed);
      }
    }
    return sums;
  }

 private:
  static constexpr size_t kShards = 64;

  struct alignas(128) Shard {
    std::array<std::atomic<uint64_t>, kCounters> counts{};
  };

  std::array<Shard, kShards> shards_;
};

}  // namespace timer_thread::stress

#endif  // TOOLS_STRESS_TALLY_H_
