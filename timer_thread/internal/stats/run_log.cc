#include "timer_thread/internal/stats/run_log.h"

#include <algorithm>
#include <cassert>
#include <chrono>

namespace timer_thread::internal {
namespace {

// For a figure that has one writer, and publishes nothing.
constexpr auto kUnordered = std::memory_order_relaxed;

template <class T>
void Increase(std::atomic<T>& figure, T amount) {
  figure.store(figure.load(kUnordered) + amount, kUnordered);
}

}  // namespace

void RunLog::BeginRun(TimerId id, const Label& label, Nanos now, Nanos due, bool periodic) {
  const Nanos lateness = std::max<Nanos>(Subtract(now, due), 0);
  Increase(periodic ? periodic_runs_ : fired_, uint64_t{1});
  Increase(bins_[Histogram::BinOf(std::chrono::nanoseconds(lateness))], uint64_t{1});
  Increase(total_lateness_, static_cast<double>(lateness));
  most_lateness_.store(std::max(most_lateness_.load(kUnordered), lateness), kUnordered);

  assert(sequence_.load(kUnordered) % 2 == 0);
  id_.store(id.value(), kPublish);
  started_.store(now, kPublish);
  label_.Store(label);
  AdvanceSequence();
}

void RunLog::EndRun(Nanos ran_for, bool periodic) {
  AdvanceSequence();
  busy_time_.store(Add(busy_time_.load(kUnordered), ran_for), kUnordered);
  // Task::Release publishes this.
  if (!periodic) finished_.store(finished_.load(kUnordered) + 1, kUnordered);
}

void RunLog::AdvanceSequence() { sequence_.store(sequence_.load(kUnordered) + 1, kPublish); }

std::optional<RunLog::Run> RunLog::CurrentRun() const {
  const uint64_t sequence = sequence_.load();
  if (sequence % 2 == 0) return std::nullopt;
  const Run run = {TimerId::FromValue(id_.load()), started_.load(), thread_id_.load(),
                   label_.Load()};
  if (sequence_.load() != sequence) return std::nullopt;
  return run;
}

void RunLog::AddTo(Stats& stats) const {
  using std::chrono::nanoseconds;
  stats.fired += fired_.load();
  stats.periodic_runs += periodic_runs_.load();
  stats.busy_time = nanoseconds(Add(stats.busy_time.count(), busy_time_.load()));

  Histogram& lateness = stats.lateness;
  for (size_t bin = 0; bin < bins_.size(); ++bin) {
    const uint64_t count = bins_[bin].load(kUnordered);
    lateness.bins_[bin] += count;
    lateness.count_ += count;
  }
  lateness.sum_ += std::chrono::duration<double, std::nano>(total_lateness_.load());
  lateness.max_ = std::max(lateness.max_, nanoseconds(most_lateness_.load()));
}

}  // namespace timer_thread::internal
