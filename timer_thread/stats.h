// What a scheduler reports about itself, and two ways to print it.

#ifndef TIMER_THREAD_STATS_H_
#define TIMER_THREAD_STATS_H_

#include <chrono>
#include <cstdint>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "timer_thread/clock.h"
#include "timer_thread/histogram.h"
#include "timer_thread/timer_id.h"

namespace timer_thread {

struct RunningCallback {
  TimerId id;
  TimePoint since;
  std::chrono::nanoseconds elapsed{0};  // From `since` to the call of GetStats.

  // The type that was passed, cut to 255 bytes; for a lambda it says where that was written. For a
  // Calendar or an IdleTracker, that of the user's callback. What was first wrapped in a Callback
  // or a std::function goes by the wrapper. A plain function goes by its symbol, and is empty if
  // the program has been stripped, or Abseil cannot read symbols on this system.
  std::string name = {};

  // The system's number for the thread that runs it, as gdb and top show it.
  int64_t thread_id = 0;
};

// At rest, scheduled = fired + cancelled + dropped + pending. While other threads are busy, the
// figures are not of one instant, but no counter ever goes back.
struct Stats {
  uint64_t scheduled = 0;
  uint64_t fired = 0;      // One-shot timers that started. A periodic one never counts here.
  uint64_t cancelled = 0;  // By Cancel or CancelAndWait.
  uint64_t dropped = 0;    // By Stop, or by an executor that discarded the job.
  uint64_t pending = 0;
  uint64_t periodic_runs = 0;
  uint64_t refused = 0;
  uint64_t wakeups = 0;          // Sleeps of the timer thread that ended, or calls of RunDue.
  uint64_t memory_bytes = 0;     // What is resident of tasks, buckets and queue; not callables'.
  uint64_t contended_locks = 0;  // Times that a producer found its bucket locked.

  // Spent in callbacks that have returned, summed over all threads.
  std::chrono::nanoseconds busy_time{0};

  // To the start of each callback, from its deadline; or from the arming or move, if the deadline
  // was past by then. (Not so for the further ticks that kCatchUp makes up, nor for a deadline that
  // falls within a stall of the driver.)
  Histogram lateness;

  // The callback in progress; with an executor, the one that started first.
  std::optional<RunningCallback> running;

  // How long ago the oldest timer came due whose run has not started, or 0. It grows while the
  // loop, the executor or the timer thread is stuck or starved, when no other figure moves.
  std::chrono::nanoseconds overdue{0};
};

// A few lines for people. The layout may change.
std::ostream& operator<<(std::ostream& out, const Stats& stats);

// The Prometheus text format, with `name` as the value of the label "scheduler". Any name is safe,
// and no two names share a label: a byte that is not valid UTF-8 is shown as \xNN, and so is the
// backslash of text that would look like that.
std::string ToPrometheusText(const Stats& stats, std::string_view name = "default");

// The same for several schedulers, by name. Joining single exports would repeat the headers.
std::string ToPrometheusText(const std::map<std::string, Stats>& schedulers);

}  // namespace timer_thread

#endif  // TIMER_THREAD_STATS_H_
