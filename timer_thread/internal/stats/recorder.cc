#include "timer_thread/internal/stats/recorder.h"

#include <algorithm>
#include <chrono>
#include <new>
#include <optional>
#include <utility>
#include <vector>

#include "absl/base/attributes.h"
#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/base/thread_hash.h"

namespace timer_thread::internal {
namespace {

// Sets `pending` and `overdue` from the pool's state words, and returns how many tasks are
// occupied.
uint64_t CountTimers(const Pool& pool, Nanos now, Stats& stats) {
  using namespace task_state;  // NOLINT(google-build-using-namespace)
  uint64_t occupied = 0;
  Nanos oldest_due = now;
  pool.ForEachCommittedBlock([&](Block block) {
    const bool marked_due = block.mark().Get() <= now;
    for (uint32_t i = 0; i < kTasksPerBlock; ++i) {
      const uint64_t state = block.states()[i].load();
      if (!IsOccupied(state)) continue;
      ++occupied;
      stats.pending += Phase(state) == kArmed || IsPeriodic(state) ? 1U : 0U;
      // Any other timer cannot be due, so its body can stay out of the cache.
      if (marked_due || Has(state, kQueued))
        oldest_due = std::min(oldest_due, block.task(i).DueAt());
    }
  });
  stats.overdue = std::chrono::nanoseconds(Subtract(now, oldest_due));
  return occupied;
}

}  // namespace

void Recorder::WithBorrowedLog(absl::FunctionRef<void(RunLog&)> run) {
  PooledLog* const borrowed = Borrow();
  if (borrowed == nullptr) return WithTemporaryLog(run);
  run(borrowed->log);
  // Pairs with the exchange in Borrow: publishes the log's figures to its next runner.
  borrowed->lent.store(false, std::memory_order_release);
}

// Not inlined, or every run would take the size of a log from its stack.
ABSL_ATTRIBUTE_NOINLINE void Recorder::WithTemporaryLog(absl::FunctionRef<void(RunLog&)> run) {
  RunLog log;
  unlogged_finished_.fetch_add(1);
  run(log);
  unlogged_finished_.fetch_sub(1 - log.finished());
  unlogged_fired_.fetch_add(log.finished());
  unlogged_periodic_runs_.fetch_add(log.periodic_runs());
}

Recorder::PooledLog* Recorder::Borrow() {
  auto& list = pooled_logs_[IndexFor(HashedThread().bucket_hash,
                                     static_cast<uint32_t>(pooled_logs_.size()))];
  for (PooledLog* known = list.load(); known != nullptr; known = known->next) {
    if (!known->lent.load() && !known->lent.exchange(true)) return known;
  }
  auto* added = new (std::nothrow) PooledLog;
  if (added == nullptr) return nullptr;
  while (!list.compare_exchange_strong(added->next, added)) continue;
  return added;
}

Recorder::~Recorder() {
  for (const auto& list : pooled_logs_) {
    for (PooledLog* log = list.load(); log != nullptr;) delete std::exchange(log, log->next);
  }
}

RunningCallback Recorder::Describe(const RunLog::Run& run, Nanos elapsed, Naming naming) {
  RunningCallback described = {run.id, ToTimePoint(run.started), std::chrono::nanoseconds(elapsed)};
  described.thread_id = run.thread_id;
  if (naming == Naming::kNamed) described.name = names_.NameOf(run.label);
  return described;
}

Stats Recorder::Read(const Pool& pool, const Buckets& buckets, absl::FunctionRef<Nanos()> clock,
                     Naming naming) {
  Stats stats;
  uint64_t armed = 0;
  for (const Bucket& bucket : buckets.all()) {
    armed += bucket.timers_armed();
    bucket.AddTo(stats);
  }
  const uint64_t occupied = CountTimers(pool, clock(), stats);
  stats.fired = unlogged_fired_.load();
  stats.periodic_runs = unlogged_periodic_runs_.load();
  stats.dropped = dropped_.load();
  stats.refused = refused_.load();
  stats.wakeups = wakeups_.load();
  stats.takeovers = takeovers_.load();
  stats.short_slice = short_slice_.load();
  stats.memory_bytes += pool.memory_bytes() + queue_bytes_.load();

  uint64_t not_cancelled = occupied + stats.dropped + unlogged_finished_.load();
  std::optional<RunLog::Run> oldest;  // Kept apart from `runs`, which may get no memory.
  std::vector<RunLog::Run> runs;
  const auto add = [&](const RunLog& log) {
    not_cancelled += log.finished();
    log.AddTo(stats);
    const std::optional<RunLog::Run> run = log.CurrentRun();
    if (!run) return;
    if (!oldest || run->started < oldest->started) oldest = run;
    TryAllocating([&] { runs.push_back(*run); });
  };
  add(driver_log_);
  for (const auto& list : pooled_logs_) {
    for (const PooledLog* known = list.load(); known != nullptr; known = known->next) {
      add(known->log);
      stats.memory_bytes += sizeof(PooledLog);
    }
  }

  // A timer in `armed` was either found in its task, or had released it by then. A drop or a
  // finished run is counted before the release, and those counts were read last. So the difference
  // may be too low, but never too high. Reporting its greatest value keeps it from decreasing.
  const uint64_t cancelled = armed - std::min(armed, not_cancelled);
  uint64_t greatest = cancelled_.load();
  while (greatest < cancelled && !cancelled_.compare_exchange_strong(greatest, cancelled)) continue;
  stats.cancelled = std::max(greatest, cancelled);

  if (!oldest) return stats;
  const Nanos now = clock();
  stats.running = Describe(*oldest, now - oldest->started, naming);
  std::stable_sort(runs.begin(), runs.end(), [](const RunLog::Run& a, const RunLog::Run& b) {
    return a.started < b.started;
  });
  TryAllocating([&] {
    for (const RunLog::Run& run : runs) {
      stats.all_running.push_back(Describe(run, now - run.started, naming));
    }
  });
  return stats;
}

}  // namespace timer_thread::internal
