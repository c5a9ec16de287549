// Times a load of requests on one or more threads.

#ifndef BENCH_ROUNDS_H_
#define BENCH_ROUNDS_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "bench/cases.h"

namespace bench {

// What each of a case's busy threads does. Every thread finishes a step before any starts the next.
struct RequestLoad {
  // Works until `end`, and returns the number of requests that it made. It is called twice: to warm
  // up, and then to be timed.
  std::function<uint64_t(size_t thread, Nanos end)> round;
  std::function<void(size_t thread)> before = nullptr;
  std::function<void(size_t thread)> after = nullptr;
};

// In nanoseconds for each request of the timed round. The CPU includes any clean-up that the round
// leaves to a timer thread, and none that the warm-up left.
struct RequestCost {
  double cpu = 0;
  double background_cpu = 0;  // The part of `cpu` that the contender's own threads used.
  double wall = 0;
  // With several threads: MeasureLineTransfer(), just before the timed round.
  std::optional<double> line_transfer;
};

RequestCost TimeRequests(const Case& c, const RequestLoad& load);

void Report(const RequestCost& cost);

inline void MeasureRequests(const Case& c, const RequestLoad& load) {
  Report(TimeRequests(c, load));
}

}  // namespace bench

#endif  // BENCH_ROUNDS_H_
