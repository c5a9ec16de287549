// The workloads that measure the time from a deadline to its callback.

#ifndef BENCH_WORKLOADS_LATENESS_H_
#define BENCH_WORKLOADS_LATENESS_H_

#include <deque>
#include <vector>

#include "bench/workloads/producer.h"

namespace bench {

// Timers that record their lateness. A process has one set.
template <class Timers>
class Probes {
 public:
  // `on_fire` must lead to a call of Record with its argument.
  Probes(Timers& timers, size_t most, Function on_fire = Record)
      : timers_(timers), on_fire_(on_fire), slots_(most) {
    ReserveSamples(most);
  }

  static void Record(void* deadline) {
    RecordSample(Timers::Now() - reinterpret_cast<Nanos>(deadline));
  }

  void Arm(Nanos deadline) {
    const Nanos now = Timers::kTakesDelays ? Timers::Now() : 0;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    void* const argument = reinterpret_cast<void*>(deadline);
    timers_.Arm(slots_[armed_++], {now, deadline - now}, on_fire_, argument);
  }

  bool full() const { return armed_ == slots_.size(); }

  void AwaitAndReport() { AwaitAndReportSamples(armed_); }

 private:
  Timers& timers_;
  const Function on_fire_;
  std::vector<typename Timers::Slot> slots_;
  size_t armed_ = 0;
};

// A timer of 1 ms, every 2 ms.
template <class Timers>
void IdleLateness(Timers& timers, const Case& c) {
  Probes<Timers> probes(timers, static_cast<size_t>(c.duration / (2 * kMs)));
  while (!probes.full()) {
    probes.Arm(Timers::Now() + kMs);
    SleepUntil(MonotonicNow() + 2 * kMs);
  }
  probes.AwaitAndReport();
}

template <class Timers>
void Storm(Timers& timers, const Case& c, Function on_fire = Probes<Timers>::Record) {
  Probes<Timers> probes(timers, c.live, on_fire);
  Random random(1);
  const Nanos first = Timers::Now() + c.timeout;
  while (!probes.full()) {
    probes.Arm(first + static_cast<Nanos>(random.Below(static_cast<uint64_t>(c.spread))));
  }
  probes.AwaitAndReport();
}

// One more thread arms a probe for each millisecond, with the timeout of the requests.
template <class Timers>
void BusyLateness(Timers& timers, const Case& c) {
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

}  // namespace bench

#endif  // BENCH_WORKLOADS_LATENESS_H_
