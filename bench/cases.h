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
  // CPU for each request. Threads keep `live` in flight each, and complete them in random order.
  kServer,     // With other work between the requests.
  kChurn,      // In a tight loop.
  kAnyThread,  // As kChurn, but a thread completes the requests of all threads.
  kHandOff,    // For each thread that schedules, another cancels.
  // Timers that fire.
  kLone,                // One at a time.
  kStream,              // At random times, `rate` a second.
  kBusyCores,           // kStream, beside `threads` threads that spin.
  kArmedByBusyThreads,  // As kBusyCores, but the threads that spin arm the timers.
  kBesideBlocked,       // kStream, while one callback blocks for `duration`.
  kIdle,                // One timer, and then none for `duration`.
  kStorm,               // `live` timers within `spread`.
  kBesideChurn,         // One each millisecond, beside kChurn.
  // Resident memory.
  kLive,         // Of `live` timers, which are then cancelled in order.
  kChurnMemory,  // Under kChurn, for a fixed number of requests.
  kOutage,       // After `requests` timers have piled up and been cancelled.
  kSurvivors,    // After all but one in 100 of `live` timers have been cancelled.
  // Each of these has a worker of its own.
  kModel,      // kChurn on `threads` modelled cores.
  kGrpcCalls,  // Calls over loopback that succeed.
  kQueue,
  kIdleTracker,
};

// How a request uses our timer. Rivals always get a function and its argument.
enum class Use {
  kLambda,      // Cancel, and ScheduleAfter with a lambda of two pointers.
  kSharedPtr,   // The same with a lambda that holds a shared_ptr.
  kReschedule,  // RescheduleAfter in place of both.
  kGroup,       // As kLambda, through a TimerGroup for each thread.
  kCApi,
};

struct Case {
  std::string name;
  Workload workload = Workload::kChurn;
  std::vector<std::string> contenders;
  // In a full run: for ours and brpc, whose ratio is published, and for the other rivals.
  int repetitions = 3;
  int other_repetitions = 3;

  size_t threads = 1;
  bool pinned = false;  // Each busy thread stays on a CPU of its own.
  size_t live = 1024;
  Nanos timeout = kLongTimeout;
  Nanos duration = 200 * kMs;
  Nanos settle = 10 * kMs;  // The least time that a timer thread is given to clean up.
  uint64_t requests = 0;
  Nanos spread = 0;
  double rate = 0;
  bool paced = false;  // A thousand requests each millisecond.

  // In the model.
  bool foreign = false;   // The next core cancels.
  bool expiring = false;  // A few timers fire,
  bool executor = false;  // on an executor.

  bool our_engine = false;  // Under gRPC.

  // Options of our scheduler.
  Use use = Use::kLambda;
  size_t buckets = 0;
  size_t max_pending = 0;
  int queue = 0;
  size_t spare_threads = 0;
  Nanos spin = 0;
  bool short_slice = true;
  bool spaced_wakeups = true;

  // brpc's flag brpc_timer_max_wakeup_interval_ms. It reclaims cancelled timers only when its
  // thread wakes.
  int brpc_wakeup_ms = 0;

  bool fires() const { return workload >= Workload::kLone && workload <= Workload::kBesideChurn; }
  // The threads that are busy at once.
  size_t busy_threads() const { return workload == Workload::kHandOff ? 2 * threads : threads; }
};

// `smoke` shrinks each case until it only shows that the code runs.
std::vector<Case> AllCases(bool smoke);

}  // namespace bench

#endif  // BENCH_CASES_H_
