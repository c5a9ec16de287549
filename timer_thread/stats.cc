#include "timer_thread/stats.h"

#include <ostream>

#include "absl/time/time.h"

namespace timer_thread {

std::ostream& operator<<(std::ostream& out, const Stats& stats) {
  const auto show = [](std::chrono::nanoseconds time) { return absl::FromChrono(time); };
  const Histogram& lateness = stats.lateness;
  out << "timers:   " << stats.scheduled << " scheduled, " << stats.fired << " fired, "
      << stats.cancelled << " cancelled, " << stats.dropped << " dropped, " << stats.pending
      << " pending, " << stats.refused << " refused, " << stats.periodic_runs << " periodic runs\n"
      << "lateness: p50 " << show(lateness.Percentile(50)) << ", p99 "
      << show(lateness.Percentile(99)) << ", p99.9 " << show(lateness.Percentile(99.9)) << ", max "
      << show(lateness.max()) << "; now overdue by " << show(stats.overdue) << "\n"
      << "cost:     " << stats.wakeups << " wake-ups, " << stats.contended_locks
      << " contended locks, " << show(stats.busy_time) << " in callbacks, " << stats.memory_bytes
      << " bytes\n"
      << "thread:   " << stats.takeovers << " take-overs, short slice "
      << (stats.short_slice ? "on" : "off") << "\n";
  const auto print = [&](const RunningCallback& run) {
    out << "running:  timer " << run.id << " for " << show(run.elapsed) << " on thread "
        << run.thread_id << (run.name.empty() ? "" : ": ") << run.name << "\n";
  };
  if (!stats.running) return out << "running:  nothing\n";
  print(*stats.running);
  for (const RunningCallback& run : stats.all_running) {
    if (run.id != stats.running->id) print(run);
  }
  return out;
}

}  // namespace timer_thread
