#include "timer_thread/integrations/brpc/gauges.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "timer_thread/internal/base/fork.h"
#include "timer_thread/internal/base/mutex.h"
#include "timer_thread/internal/engine/core.h"
#include "timer_thread/scheduler.h"

namespace timer_thread::internal {

struct StatsReading {
  TimePoint time;
  Stats stats;
};

namespace {

using Naming = Recorder::Naming;

constexpr double kBytesWalkedPerSecond = 8 << 20;
constexpr std::chrono::milliseconds kShortestReadingLife{100};

int64_t WholeMicroseconds(std::chrono::nanoseconds time) {
  return std::chrono::duration_cast<std::chrono::microseconds>(time).count();
}

// A value that `percent` of the samples that were added after `before` do not exceed.
std::chrono::nanoseconds PercentileSince(const Histogram& before, const Histogram& now,
                                         uint64_t percent) {
  const uint64_t rank = ((now.count() - before.count()) * percent + 99) / 100;
  std::chrono::nanoseconds low{0};
  std::chrono::nanoseconds high = now.max();
  while (low < high) {
    const std::chrono::nanoseconds middle = low + (high - low) / 2;
    if (now.CountUpTo(middle) - before.CountUpTo(middle) >= rank) {
      high = middle;
    } else {
      low = middle + std::chrono::nanoseconds(1);
    }
  }
  return low + std::min(low / 8, now.max() - low);  // From the start of the bin to its end.
}

// It includes the callbacks that have not returned, so that a stuck one shows.
std::chrono::nanoseconds TimeInCallbacks(const Stats& stats) {
  std::chrono::nanoseconds time = stats.busy_time;
  for (const RunningCallback& run : stats.all_running) time += run.elapsed;
  return time;
}

// brpc puts a variable's text into HTML, and between quotes, without escaping it.
std::string Escape(std::string name) {
  if (name.empty()) return "unnamed";
  for (char& c : name) {
    if (c == '<' || c == '>') c = c == '<' ? '[' : ']';
    if (c < ' ' || c > '~' || c == '"' || c == '&' || c == '\\') c = '?';
  }
  return name;
}

Gauges::Values ValuesBetween(const StatsReading& first, const StatsReading& last) {
  const Stats& before = first.stats;
  const Stats& now = last.stats;
  Gauges::Values values;
  if (const std::chrono::duration<double> span = last.time - first.time; span.count() > 0) {
    const auto rate = [&](uint64_t count) {
      return std::llround(static_cast<double>(count) / span.count());
    };
    values.scheduled_per_second = rate(now.scheduled - before.scheduled);
    values.fired_per_second = rate(now.fired - before.fired);
    values.usage = std::clamp((TimeInCallbacks(now) - TimeInCallbacks(before)) / span, 0.0, 1.0);
  }
  values.lateness_p50_us = WholeMicroseconds(PercentileSince(before.lateness, now.lateness, 50));
  values.lateness_p99_us = WholeMicroseconds(PercentileSince(before.lateness, now.lateness, 99));
  values.lateness_max_us = WholeMicroseconds(PercentileSince(before.lateness, now.lateness, 100));
  values.pending = static_cast<int64_t>(now.pending);
  values.memory_bytes = static_cast<int64_t>(now.memory_bytes);
  values.overdue_us = WholeMicroseconds(now.overdue);
  values.takeovers = static_cast<int64_t>(now.takeovers);
  if (now.running) values.running_us = WholeMicroseconds(now.running->elapsed);
  return values;
}

}  // namespace

class Gauges::History {
 public:
  History(const Scheduler& timers, std::chrono::seconds window) : timers_(timers), window_(window) {
    readings_.reserve(16);  // Refresh keeps fewer than this, so it never grows the vector.
    readings_.push_back({timers.Now(), SchedulerAccess::CoreOf(timers).GetStats(Naming::kUnnamed)});
  }

  // If `name` is not null, it gets the name of the callback whose time is in running_us.
  Values Read(std::string* name) {
    if (fork_.forked()) return {};  // The mutex may have been held at the fork.
    const MutexLock lock(mutex_);
    const TimePoint now = timers_.Now();
    const Naming naming = name != nullptr ? Naming::kNamed : Naming::kUnnamed;
    const bool lacks_name = name != nullptr && naming_ != naming && readings_.back().stats.running;
    if (now >= stale_at_ || lacks_name) Refresh(now, naming);
    const auto& running = readings_.back().stats.running;
    if (name != nullptr && running) *name = Escape(running->name);
    values_.age_ms = WholeMicroseconds(now - readings_.back().time) / 1000;
    return values_;
  }

 private:
  void Refresh(TimePoint now, Naming naming) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    // However often this is called, the readings that are kept are a tenth of the window apart.
    if (readings_.size() > 1 && readings_.back().time - readings_.end()[-2].time < window_ / 10) {
      readings_.pop_back();
    }
    readings_.push_back({now, SchedulerAccess::CoreOf(timers_).GetStats(naming)});
    naming_ = naming;
    while (readings_.size() > 2 && now - readings_[1].time >= window_)
      readings_.erase(readings_.begin());
    values_ = ValuesBetween(readings_.front(), readings_.back());
    const std::chrono::duration<double> life(static_cast<double>(values_.memory_bytes) /
                                             kBytesWalkedPerSecond);
    stale_at_ =
        now + std::max(std::chrono::ceil<std::chrono::milliseconds>(life), kShortestReadingLife);
  }

  const Scheduler& timers_;
  const std::chrono::nanoseconds window_;
  const ForkDetector fork_;

  Mutex mutex_;
  std::vector<StatsReading> readings_ ABSL_GUARDED_BY(mutex_);  // Oldest first; never empty.
  Naming naming_ ABSL_GUARDED_BY(mutex_) = Naming::kUnnamed;    // Of the newest reading.
  Values values_ ABSL_GUARDED_BY(mutex_);
  TimePoint stale_at_ ABSL_GUARDED_BY(mutex_) = TimePoint::min();
};

Gauges::Gauges(const Scheduler& timers, std::chrono::seconds window)
    : history_(std::make_unique<History>(timers, window)) {}

Gauges::~Gauges() = default;

Gauges::Values Gauges::ReadNumbers() { return history_->Read(nullptr); }

std::string Gauges::ReadRunningName() {
  std::string name;
  history_->Read(&name);
  return name;
}

}  // namespace timer_thread::internal
