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
#include <vector>

#include "timer_thread/clock.h"
#include "timer_thread/histogram.h"
#include "timer_thread/timer_id.h"

namespace timer_thread {

struct RunningCallback {
  TimerId id;
  TimePoint since;
  std::chrono::nanoseconds elapsed{0};  // From `since` to the call of GetStats.

  // The name of the callback's type, cut to 255 bytes. That of a lambda says where it was written.
  // A Calendar or an IdleTracker reports the user's callback. A callable that was passed inside a
  // Callback or a std::function has the wrapper's name.
  //
  // A plain function has the name of its symbol. That is empty if the program is stripped, if
  // Abseil cannot read symbols on this system, or while the process cannot map memory.
  std::string name = {};

  // The kernel's id of the thread that runs it, as gdb and top show it.
  int64_t thread_id = 0;
};

// At rest, scheduled = fired + cancelled + dropped + pending. While other threads are busy, the
// figures are read at slightly different times, but no counter ever decreases.
struct Stats {
  uint64_t scheduled = 0;
  uint64_t fired = 0;      // One-shot timers that started. A periodic one never counts here.
  uint64_t cancelled = 0;  // By Cancel or CancelAndWait.
  uint64_t dropped = 0;    // By Stop, or by an executor that discarded the job.
  uint64_t pending = 0;
  uint64_t periodic_runs = 0;
  uint64_t refused = 0;
  uint64_t wakeups = 0;          // Of the timer thread and its spares; or calls of RunDue.
  uint64_t memory_bytes = 0;     // Resident for timers, buckets and queue; not what callables own.
  uint64_t contended_locks = 0;  // Times that Schedule* found its bucket locked.

  // Spent in callbacks that have returned, summed over all threads.
  std::chrono::nanoseconds busy_time{0};

  // The time from each deadline to the start of its callback. A timer that was armed or moved with
  // a past deadline counts from that call instead, unless the driver was stalled then. The ticks
  // that kCatchUp makes up count from their deadlines.
  Histogram lateness;

  // The callback in progress. If there are several, it is the one that started first.
  std::optional<RunningCallback> running;

  // How long the oldest due timer has been waiting to start, or 0. This is the figure that grows
  // while the event loop, the executor or the timer thread is stuck or gets no CPU.
  std::chrono::nanoseconds overdue{0};

  // Every callback in progress, in the order in which they started. With an executor or spare
  // threads there may be several.
  std::vector<RunningCallback> all_running = {};

  // Times that a spare thread began to run timers in place of another thread.
  uint64_t takeovers = 0;

  // Whether the timer thread got the slice of ThreadOptions::short_slice when it started.
  bool short_slice = false;
};

// A few lines for people to read. The layout may change.
std::ostream& operator<<(std::ostream& out, const Stats& stats);

// The Prometheus text format, with `name` as the value of the label "scheduler". Any name is safe,
// and two names never get the same label: a byte that is not valid UTF-8 is written as \xNN, and so
// is a backslash that would be mistaken for such an escape.
std::string ToPrometheusText(const Stats& stats, std::string_view name = "default");

// The same for several schedulers, by name. Concatenated exports would repeat the headers.
std::string ToPrometheusText(const std::map<std::string, Stats>& schedulers);

}  // namespace timer_thread

#endif  // TIMER_THREAD_STATS_H_
