// The command line, and the set-up of a round that is drawn from it.

#ifndef TOOLS_STRESS_FLAGS_H_
#define TOOLS_STRESS_FLAGS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "timer_thread/options.h"

namespace timer_thread::stress {

enum class Driver { kThread, kPollable, kManual };
enum class Executor { kNone, kInline, kPool, kLossy };
enum class Fault { kSignals, kFreeze, kSlow, kFork, kHold, kSwing, kNone };
enum class Operation { kSchedule, kPeriodic, kReschedule, kCancel, kCancelAndWait };

struct Setup {
  // As the flags that would pin it.
  std::string ToString() const;

  uint32_t max_pending() const { return (timers * max_pending_percent + 99) / 100; }
  uint32_t spares() const { return driver == Driver::kThread ? spare_threads : 0; }

  Driver driver;
  QueueKind queue;
  Executor executor;
  uint32_t buckets;
  uint32_t timers;
  uint32_t max_pending_percent;
  uint32_t spare_threads;  // For Driver::kThread.
};

struct Flags {
  // Exits with status 1 and a message on a bad argument.
  static Flags Parse(int argc, char** argv);

  bool Injects(Fault fault) const;

  double seconds;
  double round_seconds;
  double hang_seconds;
  uint32_t threads;
  uint64_t seed;
  bool json;
  std::vector<Operation> mix;  // Each operation, as many times as its weight.
  std::vector<Fault> faults;

  // None is empty.
  std::vector<Driver> drivers;
  std::vector<QueueKind> queues;
  std::vector<Executor> executors;
  std::vector<uint32_t> buckets;
  std::vector<uint32_t> timers;
  std::vector<uint32_t> max_pending_percents;
  std::vector<uint32_t> spare_threads;
};

}  // namespace timer_thread::stress

#endif  // TOOLS_STRESS_FLAGS_H_
