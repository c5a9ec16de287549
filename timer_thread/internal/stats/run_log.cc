#include "timer_thread/internal/stats/run_log.h"

#include <algorithm>
#include <cassert>
#include <chrono>
#include <cstring>

namespace timer_thread::internal {
namespace {

// For a figure that has one writer, and publishes nothing.
constexpr auto kUnordered = std::memory_order_relaxed;

template <class T>
void Increase(std::atomic<T>& figure, T amount) {
  figure.store(figure.load(kUnordered) + amount, kUnordered);
}

}  // namespace

void RunLog::BeginRun(TimerId id, Label label, Nanos now, Nanos due, bool periodic) {
  const Nanos lateness = std::max<Nanos>(Subtract(now, due), 0);
  Increase(periodic ? periodic_runs_ : fired_, uint64_t{1});
  Increase(bins_[Histogram::BinOf(std::chrono::nanoseconds(lateness))], uint64_t{1});
  Increase(total_lateness_, static_cast<double>(lateness));
  most_lateness_.store(std::max(most_lateness_.load(kUnordered), lateness), kUnordered);

  id_.store(id.value(), kPublish);
  started_.store(now, kPublish);
  WriteLabel(label);
  CountChange();
}

void RunLog::Relabel(Label label) {
  CountChange();
  WriteLabel(label);
  CountChange();
}

void RunLog::EndRun(Nanos ran_for, bool periodic) {
  CountChange();
  busy_time_.store(Add(busy_time_.load(kUnordered), ran_for), kUnordered);
  // The release of the task publishes it.
  if (!periodic) finished_.store(finished_.load(kUnordered) + 1, kUnordered);
}

void RunLog::CountChange() { changes_.store(changes_.load(kUnordered) + 1, kPublish); }

void RunLog::WriteLabel(Label label) {
  assert(changes_.load(kUnordered) % 2 == 0);
  function_.store(label.function, kPublish);
  const size_t size = std::min(label.type.size(), sizeof(type_) - 1);
  for (size_t i = 0; i < size / 8; ++i) {
    uint64_t word = 0;
    std::memcpy(&word, label.type.data() + 8 * i, 8);
    type_[i].store(word, kPublish);
  }
  uint64_t last = 0;
  if (size % 8 != 0) std::memcpy(&last, label.type.data() + size / 8 * 8, size % 8);
  type_[size / 8].store(last, kPublish);
}

std::optional<RunLog::Run> RunLog::CurrentRun() const {
  const uint64_t changes = changes_.load();
  if (changes % 2 == 0) return std::nullopt;
  Run run = {
      TimerId::FromValue(id_.load()), started_.load(), thread_id_.load(), function_.load(), {}};
  for (size_t i = 0; i < kNameWords; ++i) run.type[i] = type_[i].load();
  if (changes_.load() != changes) return std::nullopt;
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
