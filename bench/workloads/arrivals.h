// The deadlines of independent requests: a Poisson process.

#ifndef BENCH_WORKLOADS_ARRIVALS_H_
#define BENCH_WORKLOADS_ARRIVALS_H_

#include <cmath>
#include <vector>

#include "bench/workloads/contender.h"

namespace bench {

// In order, from 0 until the case's duration, at its rate. The same for every contender.
inline std::vector<Nanos> RandomArrivals(const Case& c) {
  constexpr uint64_t kSteps = uint64_t{1} << 32;
  std::vector<Nanos> times;
  Random random(1);
  for (Nanos time = 0; time < c.duration;) {
    times.push_back(time);
    const double uniform = static_cast<double>(random.Below(kSteps) + 1) / kSteps;
    time += std::llround(-std::log(uniform) * kSec / c.rate);
  }
  return times;
}

}  // namespace bench

#endif  // BENCH_WORKLOADS_ARRIVALS_H_
