// The workloads that measure resident memory, including the slot that a caller keeps for each
// timer.

#ifndef BENCH_WORKLOADS_MEMORY_H_
#define BENCH_WORKLOADS_MEMORY_H_

#include <deque>
#include <vector>

#include "bench/workloads/producer.h"

namespace bench {

template <class Timers>
void Live(Timers& timers, const Case& c) {
  Producer<Timers> producer(timers, c, 0);
  const Nanos cpu_before = ProcessCpu();
  producer.Fill();
  producer.CancelAll();
  Settle(c);
  Report("cpu_ns", static_cast<double>(ProcessCpu() - cpu_before) / static_cast<double>(c.live));
}

template <class Timers>
void ChurnMemory(Timers& timers, const Case& c) {
  Producer<Timers> producer(timers, c, 0);
  producer.Fill();
  producer.Run(INT64_MAX, c.requests);
  producer.CancelAll();
  Settle(c);
}

// First ordinary traffic. Then an outage: requests go on at the same pace, and none is answered.
// Those are all cancelled, ordinary traffic resumes for a while, and then the process is idle.
template <class Timers>
void Outage(Timers& timers, const Case& c) {
  Producer<Timers> producer(timers, c, 0);
  producer.Fill();
  producer.Run(MonotonicNow() + c.lead_in);
  {
    std::vector<typename Timers::Slot> unanswered(c.requests);
    const Nanos start = MonotonicNow();
    for (size_t i = 0; i < unanswered.size(); ++i) {
      if (i % 1000 == 0) SleepUntil(start + static_cast<Nanos>(i) * kUs);
      timers.Arm(unanswered[i], After<Timers>(c.timeout), CountFired, nullptr);
    }
    for (typename Timers::Slot& slot : unanswered) CountLostCancels(timers.Cancel(slot) ? 0 : 1);
  }
  const Nanos recovered_at = MonotonicNow();
  producer.Run(recovered_at + c.lead_in);
  producer.CancelAll();
  SleepUntil(recovered_at + c.duration);
}

// The survivors lie at random among the others, so that each can pin the memory around it.
template <class Timers>
void Survivors(Timers& timers, const Case& c) {
  // Never destroyed: they are still pending when the memory is read.
  static auto& survivors = *new std::deque<typename Timers::Slot>;
  {
    std::vector<typename Timers::Slot> others(c.live);
    size_t armed = 0;
    Random random(1);
    for (size_t i = 0; i < c.live; ++i) {
      auto& slot = random.Below(100) == 0 ? survivors.emplace_back() : others[armed++];
      timers.Arm(slot, After<Timers>(3600 * kSec), CountFired, nullptr);
    }
    for (size_t i = 0; i < armed; ++i) CountLostCancels(timers.Cancel(others[i]) ? 0 : 1);
  }
  SleepUntil(MonotonicNow() + c.duration);
}

// Does nothing for a case of any other workload.
template <class Timers>
void RunMemory(Timers& timers, const Case& c, const MemoryMeter& memory) {
  if (c.workload == Workload::kLive) {
    Live(timers, c);
  } else if (c.workload == Workload::kChurnMemory) {
    ChurnMemory(timers, c);
  } else if (c.workload == Workload::kOutage) {
    Outage(timers, c);
  } else if (c.workload == Workload::kSurvivors) {
    Survivors(timers, c);
  } else {
    return;
  }
  Report("peak_mb", memory.PeakBytes() / 1e6);
  Report("last_mb", memory.Bytes() / 1e6);
}

}  // namespace bench

#endif  // BENCH_WORKLOADS_MEMORY_H_
