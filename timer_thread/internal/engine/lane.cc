#include "timer_thread/internal/engine/lane.h"

#include <chrono>

namespace timer_thread::internal {

std::optional<Lane::Run> Lane::CurrentRun() const {
  const TimerId id = TimerId::FromValue(id_.load());
  const Run run = {id, started_.load(), {type_.load(), code_.load()}};
  if (!id || id_.load() != id.value()) return std::nullopt;
  return run;
}

void Lane::AddTo(Stats& stats) const {
  using std::chrono::nanoseconds;
  stats.fired += fired_.load();
  stats.periodic_runs += periodic_runs_.load();
  stats.busy_time = nanoseconds(Add(stats.busy_time.count(), busy_time_.load()));

  Histogram& lateness = stats.lateness;
  for (size_t bin = 0; bin < bins_.size(); ++bin) {
    const uint64_t count = bins_[bin].load(kRelaxed);
    lateness.bins_[bin] += count;
    lateness.count_ += count;
  }
  lateness.sum_ += std::chrono::duration<double, std::nano>(total_lateness_.load());
  lateness.max_ = std::max(lateness.max_, nanoseconds(most_lateness_.load()));
}

}  // namespace timer_thread::internal
