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
#include "timer_thread/internal/stats/census.h"

namespace timer_thread::internal {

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
  while (!list.compare_exchange_strong(added->next, added)) {
  }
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

Stats Recorder::Read(const Pool& pool, absl::FunctionRef<Nanos()> clock, Naming naming) {
  const Nanos census_time = clock();
  const Census census = TakeCensus(pool, census_time);
  Stats stats;
  stats.scheduled = census.ended + census.occupied;
  stats.pending = census.pending;
  stats.fired = unlogged_fired_.load();
  stats.periodic_runs = unlogged_periodic_runs_.load();
  stats.dropped = dropped_.load();
  stats.refused = refused_.load();
  stats.wakeups = wakeups_.load();
  stats.takeovers = takeovers_.load();
  stats.short_slice = short_slice_.load();
  stats.memory_bytes = pool.memory_bytes() + queue_bytes_.load();
  if (census.oldest_due != kNever) {
    stats.overdue = std::chrono::nanoseconds(Subtract(census_time, census.oldest_due));
  }

  uint64_t not_cancelled = stats.dropped + unlogged_finished_.load();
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

  // A drop or a finished run is counted before its task is released, and those counts were read
  // after the census. So the difference may be too low, but never too high. Reporting its greatest
  // value so far keeps the counter from decreasing.
  const uint64_t cancelled = census.ended - std::min(census.ended, not_cancelled);
  uint64_t greatest = cancelled_.load();
  while (greatest < cancelled && !cancelled_.compare_exchange_strong(greatest, cancelled)) {
  }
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
