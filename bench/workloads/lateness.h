// The workloads whose timers fire. They measure the time from a deadline to its callback.

#ifndef BENCH_WORKLOADS_LATENESS_H_
#define BENCH_WORKLOADS_LATENESS_H_

#include <atomic>
#include <deque>
#include <vector>

#include "bench/workloads/arrivals.h"
#include "bench/workloads/producer.h"
#include "bench/workloads/spinners.h"

namespace bench {

// Timers that record their lateness. The samples are global, so a process may have only one Probes.
template <class Timers>
class Probes {
 public:
  Probes(Timers& timers, size_t most) : timers_(timers), slots_(most) { ReserveSamples(most); }

  void Arm(Nanos deadline) { ArmSlot(armed_++, deadline); }

  // For threads that share out the slots among themselves. It does not count in armed().
  void ArmSlot(size_t index, Nanos deadline) {
    const Nanos now = Timers::kTakesDelays ? Timers::Now() : 0;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    void* const argument = reinterpret_cast<void*>(deadline);
    timers_.Arm(slots_[index], {now, deadline - now}, Record, argument);
  }

  size_t armed() const { return armed_; }
  bool full() const { return armed_ == slots_.size(); }

  // Once every slot is armed.
  void AwaitAndReport() { AwaitAndReportSamples(slots_.size()); }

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
  const Nanos start_on_its_clock = start + (Timers::Now() - MonotonicNow());
  Nanos cpu = 0;
  for (Nanos horizon = c.timeout / 4; !probes.full(); horizon += c.timeout / 4) {
    SleepUntil(start + horizon - c.timeout);
    const Nanos before = ThreadCpu();
    while (!probes.full() && times[probes.armed()] < horizon) {
      probes.Arm(start_on_its_clock + times[probes.armed()]);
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

// At each arrival, whichever busy thread sees it first arms a probe. The timeouts range from a
// tenth of the case's to all of it, so that a new timer is sometimes the earliest.
template <class Timers>
void ArmedByBusyThreads(Timers& timers, const Case& c) {
  const std::vector<Nanos> times = RandomArrivals(c);
  Probes<Timers> probes(timers, times.size());
  std::atomic<size_t> next{0};
  const Nanos start = MonotonicNow() + c.lead_in;
  RunThreads(c.threads, [&](size_t thread) {
    Work work = Spinners::MakeWork();
    Random random(thread + 1);
    const Nanos least = c.timeout / 10;
    for (Nanos now = 0; now < c.duration + c.timeout || next < times.size(); work.Do()) {
      now = MonotonicNow() - start;
      size_t index = next;
      if (index == times.size() || now < times[index]) continue;
      if (!next.compare_exchange_strong(index, index + 1)) continue;
      const auto more = static_cast<Nanos>(random.Below(static_cast<uint64_t>(c.timeout - least)));
      probes.ArmSlot(index, Timers::Now() + least + more);
    }
  });
  probes.AwaitAndReport();
}

// One callback sleeps for the case's duration, and every probe comes due meanwhile. The first
// probes are armed before that callback starts, and the rest while it sleeps.
template <class Timers>
void BesideBlockedCallback(Timers& timers, const Case& c) {
  // Never destroyed: the callback may still be running when the last probe has fired.
  static auto& slot = *new typename Timers::Slot;
  static const Nanos kBlockedFor = c.duration;
  const std::vector<Nanos> times = RandomArrivals(c);
  Probes<Timers> probes(timers, times.size());
  const Function block = [](void* /*argument*/) { SleepUntil(MonotonicNow() + kBlockedFor); };
  timers.Arm(slot, After<Timers>(c.timeout), block, nullptr);
  ArmInBatches(probes, c, MonotonicNow() + c.timeout, times);
  probes.AwaitAndReport();
}

// Counts the wake-ups after one timer has fired, while all others are far off.
template <class Timers>
void Idle(Timers& timers, const Case& c) {
  Producer<Timers> producer(timers, c, 0);
  producer.Fill();
  Probes<Timers> probes(timers, 1);
  probes.Arm(Timers::Now() + kMs);
  AwaitSamples(1);
  Settle(c);
  const OtherThreads timer_threads;
  SleepUntil(MonotonicNow() + c.duration);
  Report("wakeups_per_s",
         static_cast<double>(timer_threads.Wakeups() * kSec) / static_cast<double>(c.duration));
  producer.CancelAll();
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
    // This thread rarely gets a core. When it does, it arms a probe for each missed interval.
    for (Nanos next = Timers::Now(); !probes.full(); SleepUntil(MonotonicNow() + interval)) {
      const Nanos now = Timers::Now();
      for (Nanos offset = 0; next <= now && !probes.full(); next += interval, offset += interval) {
        probes.Arm(now + c.timeout + offset);
      }
    }
  });
  probes.AwaitAndReport();
}

// Does nothing for a case of any other workload.
template <class Timers>
void RunLateness(Timers& timers, const Case& c) {
  if (c.workload == Workload::kLone) Lone(timers, c);
  if (c.workload == Workload::kStream) Stream(timers, c);
  if (c.workload == Workload::kBusyCores) BusyCores(timers, c);
  if (c.workload == Workload::kArmedByBusyThreads) ArmedByBusyThreads(timers, c);
  if (c.workload == Workload::kBesideBlocked) BesideBlockedCallback(timers, c);
  if (c.workload == Workload::kIdle) Idle(timers, c);
  if (c.workload == Workload::kStorm) Storm(timers, c);
  if (c.workload == Workload::kBesideChurn) BesideChurn(timers, c);
}

}  // namespace bench

#endif  // BENCH_WORKLOADS_LATENESS_H_
