// Every measurement that the suite takes, by name. The harness and the workers share this table.

#ifndef BENCH_CASES_H_
#define BENCH_CASES_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace bench {

using Nanos = int64_t;
inline constexpr Nanos kUs = 1'000, kMs = 1'000'000, kSec = 1'000'000'000;

enum class Workload {
  // Run by every contender.
  kChurn,         // Threads keep `live` requests in flight each, and complete them in random order.
  kHandOff,       // For each thread that schedules, another cancels.
  kShortThreads,  // Threads that make a few requests and end.
  kChurnMemory,   // kChurn for a fixed number of requests.
  kBursts,        // Threads in turn each arm `live` timers and cancel them.
  kIdleLateness,  // One timer at a time.
  kStorm,         // `live` timers fire within `spread`.
  kBusyLateness,  // Probes fire beside kChurn.
  // Run by the contender "parts".
  kQueue,
  kIdleTracker,
};

enum class Deadlines { kFixed, kDescending, kRandom };

struct Case {
  std::string name;
  Workload workload = Workload::kChurn;
  std::vector<std::string> only;  // The contenders; empty for all that run the workload.

  size_t threads = 1;
  size_t live = 1024;
  Nanos timeout = 100 * kMs;
  Nanos duration = 250 * kMs;
  uint64_t requests = 0;
  Deadlines deadlines = Deadlines::kFixed;
  Nanos spread = 0;
  bool read_clock =
      false;               // For each request. Otherwise once in 100, as if the deadline was given.
  bool paced = false;      // A thousand requests each millisecond.
  bool reset = false;      // Push a timer back instead of replacing it.
  bool expiring = false;   // One request in 100 is never cancelled.
  bool far_timer = false;  // One timer, 20 s ahead, is armed first.
  bool tick = false;       // A timer runs each millisecond.

  // Options of our scheduler.
  size_t buckets = 0;
  Nanos spin = 0;
  int queue = 0;
  bool type_erased = false;  // Pass a Callback, as for a lambda that owns something.

  // The threads that are busy at once.
  size_t busy_threads() const { return workload == Workload::kHandOff ? 2 * threads : threads; }
};

// `smoke` shrinks each case until it only shows that the code runs.
std::vector<Case> AllCases(bool smoke);

}  // namespace bench

#endif  // BENCH_CASES_H_
