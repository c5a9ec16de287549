// Runs one case on one contender.

#ifndef BENCH_WORKLOADS_RUN_CASE_H_
#define BENCH_WORKLOADS_RUN_CASE_H_

#include "bench/workloads/background.h"
#include "bench/workloads/lateness.h"
#include "bench/workloads/memory.h"
#include "bench/workloads/requests.h"

namespace bench {

template <class Timers>
void RunCase(const Case& c) {
  const size_t live = c.workload == Workload::kBursts ? c.live : c.live * c.threads;
  if (live + (c.expiring ? kAbandonedSlots : 0) > Timers::kMostLive) return;

  const MemoryMeter memory;
  // Never destroyed: slots may refer to it until the process ends.
  static Timers& timers = *new Timers(c);
  const Background<Timers> background(timers, c);
  switch (c.workload) {
    case Workload::kChurnMemory:
      return ChurnMemory(timers, c, memory);
    case Workload::kBursts:
      return Bursts(timers, c, memory);
    case Workload::kIdleLateness:
      return IdleLateness(timers, c);
    case Workload::kStorm:
      return Storm(timers, c);
    case Workload::kBusyLateness:
      return BusyLateness(timers, c);
    default:
      return RunRequests(timers, c);
  }
}

}  // namespace bench

#endif  // BENCH_WORKLOADS_RUN_CASE_H_
