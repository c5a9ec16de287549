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

// Longer than any measurement, so that no such timer fires.
inline constexpr Nanos kLongTimeout = 30 * kSec;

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
  // Run by our timer and by brpc's.
  kOutage,         // Resident memory while `requests` timers pile up, and after they are cancelled.
  kScattered,      // Probes fire beside `live` far timers, with near ones among them.
  kExecutorStorm,  // kStorm, with the callbacks on a second thread.
  // Run by our timer alone.
  kLowPriority,  // Probes fire on busy cores, beside `threads` starved threads that call
                 // everything.
  // Run by the contender "model": kChurn on `threads` modelled cores.
  kModel,
  // Run by the contender "grpc_calls": calls over loopback that succeed.
  kGrpcCalls,
  // Run by the contender "parts".
  kQueue,
  kIdleTracker,
  kUpkeep,  // The steps of a PollableScheduler whose `live` timers are cancelled, or `reset`.
};

enum class Deadlines { kFixed, kDescending, kRandom };

// What our timer is given to run. Rivals always get a function and its argument.
enum class Callable {
  kPlain,           // A lambda of two pointers.
  kTypeErased,      // The same in a Callback.
  kShared,          // A lambda with a shared_ptr.
  kSharedAndWords,  // A lambda with a shared_ptr and two pointers.
};

// Under a framework, what keeps the timeouts.
enum class Through {
  kFramework,  // Its own timer.
  kAdapter,    // Ours, behind the framework's interface.
  kScheduler,  // Ours, called directly.
};

struct Case {
  std::string name;
  Workload workload = Workload::kChurn;
  std::vector<std::string> only;  // The contenders; empty for all that run the workload.
  int repetitions = 3;            // In a full run.

  size_t threads = 1;
  size_t live = 1024;
  Nanos timeout = 100 * kMs;
  Nanos duration = 200 * kMs;
  uint64_t requests = 0;
  Deadlines deadlines = Deadlines::kFixed;
  Nanos spread = 0;
  Nanos tick = 0;           // If set, a timer runs with this period.
  bool read_clock = false;  // For each request. Otherwise once in 100, as if given the deadline.
  bool paced = false;       // A thousand requests each millisecond.
  bool reset = false;       // Push a timer back instead of replacing it.
  bool expiring = false;    // One request in 100 is never cancelled.
  size_t far_timers = 0;    // So many timers, 20 s ahead, are armed first.

  bool foreign = false;  // In the model, the next core cancels.
  Through through = Through::kFramework;

  // Options of our scheduler.
  Callable callable = Callable::kPlain;
  size_t buckets = 0;
  size_t max_pending = 0;
  bool executor = false;
  Nanos spin = 0;
  int queue = 0;

  // Options of brpc's, which reclaims cancelled timers only when its thread wakes.
  Nanos brpc_tick = 0;     // Takes the place of `tick`.
  int brpc_wakeup_ms = 0;  // Its flag brpc_timer_max_wakeup_interval_ms.

  // The threads that are busy at once.
  size_t busy_threads() const { return workload == Workload::kHandOff ? 2 * threads : threads; }
};

// `smoke` shrinks each case until it only shows that the code runs.
std::vector<Case> AllCases(bool smoke);

}  // namespace bench

#endif  // BENCH_CASES_H_
