#include "timer_thread/internal/stats/recorder.h"

#include <algorithm>
#include <chrono>
#include <new>
#include <optional>
#include <utility>

#include "absl/base/attributes.h"
#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/base/thread_hash.h"
#include "timer_thread/internal/stats/census.h"

namespace timer_thread::internal {

void Recorder::WithJobLane(absl::FunctionRef<void(RunLog&)> run) {
  JobLane* const borrowed = Borrow();
  if (borrowed == nullptr) return WithUnlistedLane(run);
  run(borrowed->lane);
  // Pairs with the exchange in Borrow: publishes the lane's figures to its next runner.
  borrowed->lent.store(false, std::memory_order_release);
}

// Not inlined, or every job would take this much of its stack.
ABSL_ATTRIBUTE_NOINLINE void Recorder::WithUnlistedLane(absl::FunctionRef<void(RunLog&)> run) {
  RunLog lane;
  unlisted_finished_.fetch_add(1);
  run(lane);
  unlisted_finished_.fetch_sub(1 - lane.finished());
  unlisted_fired_.fetch_add(lane.finished());
  unlisted_periodic_runs_.fetch_add(lane.periodic_runs());
}

Recorder::JobLane* Recorder::Borrow() {
  auto& chain = chains_[PlaceOf(HashedThread().bucket_hash, static_cast<uint32_t>(chains_.size()))];
  for (JobLane* known = chain.load(); known != nullptr; known = known->next) {
    if (!known->lent.load() && !known->lent.exchange(true)) return known;
  }
  auto* added = new (std::nothrow) JobLane;
  if (added == nullptr) return nullptr;
  while (!chain.compare_exchange_strong(added->next, added)) {
  }
  return added;
}

Recorder::~Recorder() {
  for (const auto& chain : chains_) {
    for (JobLane* lane = chain.load(); lane != nullptr;) delete std::exchange(lane, lane->next);
  }
}

RunningCallback Recorder::Describe(const RunLog::Run& run, Nanos elapsed, Naming naming) {
  RunningCallback described = {run.id, ToTimePoint(run.started), std::chrono::nanoseconds(elapsed)};
  described.thread_id = run.thread_id;
  if (naming == Naming::kUnnamed) return described;
  TryAllocating([&] {
    described.name = run.function != nullptr ? symbols_.NameOf(run.function)
                                             : reinterpret_cast<const char*>(run.type.data());
  });
  return described;
}

Stats Recorder::Read(const Pool& pool, absl::FunctionRef<Nanos()> clock, Naming naming) {
  const Nanos census_time = clock();
  const Census census = TakeCensus(pool, census_time);
  Stats stats;
  stats.scheduled = census.ended + census.occupied;
  stats.pending = census.pending;
  stats.fired = unlisted_fired_.load();
  stats.periodic_runs = unlisted_periodic_runs_.load();
  stats.dropped = dropped_.load();
  stats.refused = refused_.load();
  stats.wakeups = wakeups_.load();
  stats.memory_bytes = pool.memory_bytes() + queue_bytes_.load();
  if (census.oldest_due != kNever) {
    stats.overdue = std::chrono::nanoseconds(Subtract(census_time, census.oldest_due));
  }

  uint64_t not_cancelled = stats.dropped + unlisted_finished_.load();
  std::optional<RunLog::Run> oldest;
  const auto add = [&](const RunLog& lane) {
    not_cancelled += lane.finished();
    lane.AddTo(stats);
    const std::optional<RunLog::Run> run = lane.CurrentRun();
    if (run && (!oldest || run->started < oldest->started)) oldest = run;
  };
  add(driver_lane_);
  for (const auto& chain : chains_) {
    for (const JobLane* known = chain.load(); known != nullptr; known = known->next) {
      add(known->lane);
      stats.memory_bytes += sizeof(JobLane);
    }
  }

  // Drops and finished runs are counted before their tasks are released, and were read after the
  // census. So the difference is never too high, and its greatest value never goes back.
  const uint64_t cancelled = census.ended - std::min(census.ended, not_cancelled);
  uint64_t greatest = cancelled_.load();
  while (greatest < cancelled && !cancelled_.compare_exchange_strong(greatest, cancelled)) {
  }
  stats.cancelled = std::max(greatest, cancelled);

  if (oldest) stats.running = Describe(*oldest, clock() - oldest->started, naming);
  return stats;
}

}  // namespace timer_thread::internal
