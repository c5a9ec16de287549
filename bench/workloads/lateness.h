// The workloads whose timers fire. They measure the time from a deadline to its callback.

#ifndef BENCH_WORKLOADS_LATENESS_H_
#define BENCH_WORKLOADS_LATENESS_H_

#include <deque>
#include <vector>

#include "bench/workloads/arrivals.h"
#include "bench/workloads/producer.h"
#include "bench/workloads/spinners.h"

namespace bench {

// Timers that record their lateness. A process has one set.
template <class Timers>
class Probes {
 public:
  Probes(Timers& timers, size_t most) : timers_(timers), slots_(most) { ReserveSamples(most); }

  void Arm(Nanos deadline) {
    const Nanos now = Timers::kTakesDelays ? Timers::Now() : 0;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    void* const argument = reinterpret_cast<void*>(deadline);
    timers_.Arm(slots_[armed_++], {now, deadline - now}, Record, argument);
  }

  size_t armed() const { return armed_; }
  bool full() const { return armed_ == slots_.size(); }

  void AwaitAndReport() { AwaitAndReportSamples(armed_); }

 private:
  static void Record(void* deadline) {
    RecordSample(Timers::Now() - reinterpret_cast<Nanos>(deadline));
  }

  Timers& timers_;
  std::vector<typename Timers::Slot> slots_;
  size_t armed_ = 0;
};

// A timer of 1 ms, every 2 ms.
template <class Timers>
void Lone(Timers& timers, const Case& c) {
  Probes<Timers> probes(timers, static_cast<size_t>(c.duration / (2 * kMs)));
  Settle(c);
  const OtherThreads timer_thread;
  while (!probes.full()) {
    probes.Arm(Timers::Now() + kMs);
    SleepUntil(MonotonicNow() + 2 * kMs);
  }
  probes.AwaitAndReport();
  Report("wakeups_per_timer",
         static_cast<double>(timer_thread.Wakeups()) / static_cast<double>(probes.armed()));
}

// Arms a probe for each of `times`, which count from `start` on the monotonic clock, in batches
// about one timeout ahead. Returns the CPU of that, without the sleeps between the batches.
template <class Timers>
Nanos ArmInBatches(Probes<Timers>& probes, const Case& c, Nanos start,
                   const std::vector<Nanos>& times) {
  const Nanos its_start = start + (Timers::Now() - MonotonicNow());
  Nanos cpu = 0;
  for (Nanos horizon = c.timeout / 4; !probes.full(); horizon += c.timeout / 4) {
    SleepUntil(start + horizon - c.timeout);
    const Nanos before = ThreadCpu();
    while (!probes.full() && times[probes.armed()] < horizon) {
      probes.Arm(its_start + times[probes.armed()]);
    }
    cpu += ThreadCpu() - before;
  }
  return cpu;
}

template <class Timers>
void Stream(Timers& timers, const Case& c) {
  const std::vector<Nanos> times = RandomArrivals(c);
  Probes<Timers> probes(timers, times.size());
  const OtherThreads timer_thread;
  const Nanos arming = ArmInBatches(probes, c, MonotonicNow() + c.timeout, times);
  AwaitSamples(times.size());
  const auto count = static_cast<double>(times.size());
  Report("cpu_ns", static_cast<double>(arming + timer_thread.Cpu()) / count);
  Report("arming_ns", static_cast<double>(arming) / count);
  Report("wakeups_per_timer", static_cast<double>(timer_thread.Wakeups()) / count);
  probes.AwaitAndReport();
}

template <class Timers>
void BusyCores(Timers& timers, const Case& c) {
  Spinners spinners(c);
  const std::vector<Nanos> times = spinners.InEveryOtherPhase(RandomArrivals(c));
  Probes<Timers> probes(timers, times.size());
  ArmInBatches(probes, c, spinners.start(), times);
  spinners.JoinAndReport();
  probes.AwaitAndReport();
}

template <class Timers>
void Storm(Timers& timers, const Case& c) {
  Probes<Timers> probes(timers, c.live);
  Random random(1);
  const Nanos first = Timers::Now() + c.timeout;
  while (!probes.full()) {
    probes.Arm(first + static_cast<Nanos>(random.Below(static_cast<uint64_t>(c.spread))));
  }
  probes.AwaitAndReport();
}

// One more thread arms a probe for each millisecond, with the timeout of the requests.
template <class Timers>
void BesideChurn(Timers& timers, const Case& c) {
  const Nanos interval = kMs;
  Probes<Timers> probes(timers, static_cast<size_t>(c.duration / interval));
  std::deque<Producer<Timers>> producers;
  for (size_t i = 0; i < c.threads; ++i) producers.emplace_back(timers, c, i);
  const Nanos end = MonotonicNow() + c.duration + c.timeout;
  RunThreads(c.threads + 1, [&](size_t thread) {
    if (thread < c.threads) {
      producers[thread].Fill();
      producers[thread].Run(end);
      return producers[thread].CancelAll();
    }
    // This thread gets few turns, so on each it arms the probes of the time that has passed.
    for (Nanos next = Timers::Now(); !probes.full(); SleepUntil(MonotonicNow() + interval)) {
      const Nanos now = Timers::Now();
      for (Nanos offset = 0; next <= now && !probes.full(); next += interval, offset += interval) {
        probes.Arm(now + c.timeout + offset);
      }
    }
  });
  probes.AwaitAndReport();
}

// Declines a case of any other workload.
template <class Timers>
void RunLateness(Timers& timers, const Case& c) {
  if (c.workload == Workload::kLone) Lone(timers, c);
  if (c.workload == Workload::kStream) Stream(timers, c);
  if (c.workload == Workload::kBusyCores) BusyCores(timers, c);
  if (c.workload == Workload::kStorm) Storm(timers, c);
  if (c.workload == Workload::kBesideChurn) BesideChurn(timers, c);
}

}  // namespace bench

#endif  // BENCH_WORKLOADS_LATENESS_H_
