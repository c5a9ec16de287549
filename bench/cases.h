// Every measurement that the suite takes, by name.
//
// A case is a workload with its parameters. A contender is a timer to run it on: ours, a rival, or
// the floor. Each contender is built into a program of its own, a worker, which runs one case and
// prints its figures. harness.cc starts the workers, and report/ turns the figures into tables.

#ifndef BENCH_CASES_H_
#define BENCH_CASES_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace bench {

using Nanos = int64_t;
inline constexpr Nanos kUs = 1'000, kMs = 1'000'000, kSec = 1'000'000'000;

// Longer than any measurement, so a timer with this timeout never fires.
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
  // These run on the workers `model`, `grpc_calls` and `parts`.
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
  // How often --full runs the case.
  int repetitions = 3;        // On our timer and on brpc's, whose ratio is published.
  int other_repetitions = 3;  // On each of the other contenders.

  size_t threads = 1;
  bool pinned = false;  // Each busy thread stays on a CPU of its own.
  size_t live = 1024;   // Timers in flight for each thread.
  Nanos timeout = kLongTimeout;
  Nanos duration = 200 * kMs;
  Nanos settle = 10 * kMs;  // The least time that a timer thread is given to clean up.
  uint64_t requests = 0;    // For the memory workloads, which run for a count and not for a time.
  Nanos spread = 0;         // The time over which the deadlines are spread.
  Nanos lead_in = 0;        // How long the load runs before the part that is measured.
  double rate = 0;          // Timers a second.
  bool paced = false;       // Make a thousand requests each millisecond, not as many as possible.

  // In the model.
  bool foreign = false;   // Each core cancels the timers of the next.
  bool executor = false;  // A few timers fire, and run on an executor.

  bool our_engine = false;  // Under gRPC.

  // Options of our scheduler.
  Use use = Use::kLambda;
  size_t buckets = 0;
  size_t max_pending = 0;
  int queue = 0;  // A QueueKind.
  size_t spare_threads = 0;
  Nanos spin = 0;
  bool short_slice = true;
  bool spaced_wakeups = true;  // False sets min_wake_interval to 0.

  // brpc's flag brpc_timer_max_wakeup_interval_ms. brpc frees cancelled timers only when its
  // thread wakes, so this trades CPU for memory. 0 is brpc's default: no limit.
  int brpc_wakeup_ms = 0;

  bool fires() const { return workload >= Workload::kLone && workload <= Workload::kBesideChurn; }
  // The threads that are busy at once.
  size_t busy_threads() const { return workload == Workload::kHandOff ? 2 * threads : threads; }
};

// With `smoke` there are fewer cases, and they are tiny: they show only that the code runs.
std::vector<Case> AllCases(bool smoke);

}  // namespace bench

#endif  // BENCH_CASES_H_
