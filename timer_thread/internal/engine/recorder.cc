#include "timer_thread/internal/engine/recorder.h"

#include <algorithm>
#include <chrono>
#include <new>
#include <optional>
#include <utility>

#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/base/thread_hash.h"
#include "timer_thread/internal/store/census.h"

namespace timer_thread::internal {

Recorder::Loan::Loan(Recorder& recorder)
    : borrowed_(recorder.Borrow()),
      lane_(borrowed_ != nullptr ? borrowed_->lane : recorder.spare_lane_) {}

Recorder::Loan::~Loan() {
  // Pairs with the exchange in Borrow: publishes the lane's figures to its next runner.
  if (borrowed_ != nullptr) borrowed_->lent.store(false, std::memory_order_release);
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

Stats Recorder::Read(const Pool& pool, absl::FunctionRef<Nanos()> clock) {
  const Nanos census_time = clock();
  const Census census = TakeCensus(pool, census_time);
  Stats stats;
  stats.scheduled = census.ended + census.occupied;
  stats.pending = census.pending;
  stats.dropped = dropped_.load();
  stats.refused = refused_.load();
  stats.wakeups = wakeups_.load();
  stats.memory_bytes = pool.memory_bytes() + queue_bytes_.load();
  if (census.oldest_due != kNever) {
    stats.overdue = std::chrono::nanoseconds(Subtract(census_time, census.oldest_due));
  }

  uint64_t not_cancelled = stats.dropped;
  std::optional<Lane::Run> oldest;
  const auto add = [&](const Lane& lane) {
    not_cancelled += lane.finished();
    lane.AddTo(stats);
    const std::optional<Lane::Run> run = lane.CurrentRun();
    if (run && (!oldest || run->started < oldest->started)) oldest = run;
  };
  add(driver_lane_);
  add(spare_lane_);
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

  if (oldest) {
    const std::chrono::nanoseconds elapsed(std::max<Nanos>(clock() - oldest->started, 0));
    stats.running = {oldest->id, ToTimePoint(oldest->started), elapsed};
    TryAllocating([&] { stats.running->name = oldest->label.Name(); });
  }
  return stats;
}

}  // namespace timer_thread::internal
