// The workloads that only our timer and brpc's run, which spares the others compiling them.

#ifndef BENCH_WORKLOADS_AGAINST_BRPC_H_
#define BENCH_WORKLOADS_AGAINST_BRPC_H_

#include <vector>

#include "bench/workloads/executor.h"
#include "bench/workloads/run_case.h"

namespace bench {

// Ordinary traffic; an outage, in which requests go on at the same pace and none is answered; their
// cancellation; ordinary traffic again; and silence.
template <class Timers>
void Outage(Timers& timers, const Case& c) {
  Producer<Timers> producer(timers, c, 0);
  producer.Fill();
  producer.Run(MonotonicNow() + c.spread);
  {
    std::vector<typename Timers::Slot> unanswered;
    unanswered.reserve(c.requests);
    for (const Nanos start = MonotonicNow(); unanswered.size() < c.requests;) {
      const size_t made = unanswered.size();
      if (made % 1000 == 0) SleepUntil(start + static_cast<Nanos>(made) * kUs);
      timers.Arm(unanswered.emplace_back(), {Timers::Now(), c.timeout}, CountFired, nullptr);
    }
    for (typename Timers::Slot& slot : unanswered) CountLostCancels(timers.Cancel(slot) ? 0 : 1);
  }
  const Nanos recovered_at = MonotonicNow();
  producer.Run(recovered_at + c.spread);
  producer.CancelAll();
  SleepUntil(recovered_at + c.duration);
}

// The near timers are armed in turn with the far ones, so that they lie among them in a pool. They
// come due while the probes run.
template <class Timers>
void Scattered(Timers& timers, const Case& c) {
  constexpr size_t kFarForEachNear = 100;
  typename Timers::Slot slot;  // Both contenders keep only an id in it.
  Random random(1);
  const Nanos now = Timers::Now();
  for (size_t i = 0; i < c.live; ++i) {
    timers.Arm(slot, {now, 3600 * kSec}, DoNothing, nullptr);
    if (i % kFarForEachNear != 0) continue;
    const auto offset = static_cast<Nanos>(random.Below(static_cast<uint64_t>(c.spread)));
    timers.Arm(slot, {now, c.timeout + offset}, DoNothing, nullptr);
  }
  IdleLateness(timers, c);
}

// A timer with no executor of its own gets a callback that posts the job.
template <class Timers>
void ExecutorStorm(Timers& timers, const Case& c) {
  if constexpr (Timers::kHasExecutor) {
    Storm(timers, c);
  } else {
    Executor<Call>::Get();
    Storm(timers, c, [](void* deadline) {
      Executor<Call>::Get().Post({Probes<Timers>::Record, deadline});
    });
  }
}

template <class Timers>
void RunAnyCase(const Case& c) {
  if (c.workload < Workload::kOutage) return RunCase<Timers>(c);
  const MemoryMeter memory;
  static Timers& timers = *new Timers(c);  // Never destroyed, as in RunCase.
  if (c.workload == Workload::kOutage) TraceMemory(memory, [&] { Outage(timers, c); });
  if (c.workload == Workload::kScattered) Scattered(timers, c);
  if (c.workload == Workload::kExecutorStorm) ExecutorStorm(timers, c);
}

}  // namespace bench

#endif  // BENCH_WORKLOADS_AGAINST_BRPC_H_
