// The workloads that measure CPU and wall time per request.

#ifndef BENCH_WORKLOADS_REQUESTS_H_
#define BENCH_WORKLOADS_REQUESTS_H_

#include <algorithm>
#include <atomic>
#include <deque>
#include <thread>
#include <vector>

#include "bench/workloads/producer.h"

namespace bench {

// `body(thread, end)` works until `end` and returns its requests. A first, untimed round lets pools
// grow and pages be touched. The timed one pays for its own clean-up, and for no other.
template <class Timers, class Body>
void MeasureRequests(Timers& timers, const Case& c, Body body) {
  std::atomic<uint64_t> requests{0};
  const auto round = [&](Nanos duration) {
    const Nanos end = MonotonicNow() + duration;
    const Nanos wall = RunThreads(c.busy_threads(), [&](size_t i) { requests += body(i, end); });
    Settle(c);
    return wall;
  };
  if (c.buckets == 0) round(c.duration / 2);  // The bucket grid is too large for that.
  const uint64_t warm_up = requests;
  const Nanos cpu_before = ProcessCpu();
  const Nanos wall = round(c.duration);
  const auto count = static_cast<double>(std::max<uint64_t>(requests - warm_up, 1));
  Report("cpu_ns", static_cast<double>(ProcessCpu() - cpu_before) / count);
  Report("wall_ns", static_cast<double>(wall) / count);
  timers.ReportCounters(requests);
}

template <class Timers>
void Churn(Timers& timers, const Case& c) {
  std::deque<Producer<Timers>> producers;
  for (size_t i = 0; i < c.threads; ++i) producers.emplace_back(timers, c, i);
  MeasureRequests(timers, c, [&](size_t thread, Nanos end) {
    Producer<Timers>& producer = producers[thread];
    producer.Fill();
    const uint64_t made = producer.Run(end);
    producer.CancelAll();
    return made + c.live;
  });
}

template <class Timers>
void ShortThreads(Timers& timers, const Case& c) {
  Producer<Timers> producer(timers, c, 0);
  MeasureRequests(timers, c, [&](size_t /*thread*/, Nanos end) {
    uint64_t made = 0;
    while (MonotonicNow() < end) {
      std::thread([&] {
        made += producer.Run(end, c.requests);
        producer.CancelAll();
      }).join();
    }
    return made;
  });
}

// A ring of requests from a thread that arms them to one that cancels them.
template <class Timers>
class HandOffRing {
 public:
  HandOffRing(Timers& timers, const Case& c) : timers_(timers), case_(c), slots_(c.live) {}

  uint64_t Arm(Nanos end) {
    const uint64_t first = armed_;
    uint64_t next = first;
    while (MonotonicNow() < end) {
      while (next + batch_ > cancelled_.load() + slots_.size()) std::this_thread::yield();
      const When when = {Timers::Now(), case_.timeout};
      Slot* const batch = &slots_[next % slots_.size()];
      for (size_t i = 0; i < batch_; ++i) timers_.Arm(batch[i], when, DoNothing, &batch[i]);
      armed_ = next += batch_;
    }
    finished_ = true;
    return next - first;
  }

  void Cancel() {
    for (uint64_t next = cancelled_; !finished_ || next != armed_;) {
      if (next == armed_) {
        std::this_thread::yield();
        continue;
      }
      Slot* const batch = &slots_[next % slots_.size()];
      for (size_t i = 0; i < batch_; ++i) timers_.Cancel(batch[i]);
      cancelled_ = next += batch_;
    }
    finished_ = false;
  }

 private:
  using Slot = typename Timers::Slot;

  Timers& timers_;
  const Case& case_;
  std::vector<Slot> slots_;
  // Passed on in batches, so that the ring's own cache misses do not hide the timer's.
  const size_t batch_ = slots_.size() / 8;
  alignas(128) std::atomic<uint64_t> armed_{0};
  std::atomic<bool> finished_{false};
  alignas(128) std::atomic<uint64_t> cancelled_{0};
};

template <class Timers>
void HandOff(Timers& timers, const Case& c) {
  std::deque<HandOffRing<Timers>> rings;
  for (size_t i = 0; i < c.threads; ++i) rings.emplace_back(timers, c);
  MeasureRequests(timers, c, [&](size_t thread, Nanos end) -> uint64_t {
    if (thread % 2 == 0) return rings[thread / 2].Arm(end);
    rings[thread / 2].Cancel();
    return 0;
  });
}

}  // namespace bench

#endif  // BENCH_WORKLOADS_REQUESTS_H_
