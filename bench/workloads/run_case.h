// Runs one case on one contender.

#ifndef BENCH_WORKLOADS_RUN_CASE_H_
#define BENCH_WORKLOADS_RUN_CASE_H_

#include "bench/workloads/lateness.h"
#include "bench/workloads/memory.h"
#include "bench/workloads/requests.h"

namespace bench {

template <class Timers>
void RunCase(const Case& c) {
  const MemoryMeter memory;
  // Never destroyed: slots may refer to it until the process ends.
  static Timers& timers = *new Timers(c);
  RunRequests(timers, c);
  RunLateness(timers, c);
  RunMemory(timers, c, memory);
}

}  // namespace bench

#endif  // BENCH_WORKLOADS_RUN_CASE_H_
