// The workloads that measure CPU and wall time per request.

#ifndef BENCH_WORKLOADS_REQUESTS_H_
#define BENCH_WORKLOADS_REQUESTS_H_

#include <atomic>
#include <deque>
#include <thread>
#include <vector>

#include "bench/workloads/producer.h"
#include "bench/workloads/work.h"

namespace bench {

// The timeout is 2% of such a request, and the machine's speed drifts by more. So short chunks of
// requests with it and without it are compared in pairs.
template <class Timers>
void Server(Timers& timers, const Case& c) {
  // A chunk is far shorter than a time slice, so that the median is of chunks that ran unbroken.
  constexpr size_t kChunk = 10;
  Work work(/*bytes=*/4 << 20, /*writes=*/5000);
  Producer<Timers> producer(timers, c, 0);
  const auto with_timeouts = [&](size_t count) { producer.Make(count, [&] { work.Do(); }); };
  const auto without = [&](size_t count) {
    for (; count > 0; --count) work.Do();
  };
  const auto time_per_request = [](auto make) {
    make(1);  // It meets the caches as the other kind of chunk left them.
    const Nanos before = MonotonicNow();
    make(kChunk);
    return static_cast<double>(MonotonicNow() - before) / kChunk;
  };

  producer.Fill();
  producer.Run(INT64_MAX, 2 * c.live);  // Filling leaves the timers in order in memory.
  with_timeouts(c.requests / 8);
  Settle(c);

  const size_t pairs = c.requests / (kChunk + 1);
  std::vector<double> added(pairs), bare(pairs);
  Random random(1);
  const OtherThreads timer_thread;
  for (size_t i = 0; i < pairs; ++i) {
    timers.Poll(MonotonicNow());
    // A fixed order would fall into step with the kernel's time slices.
    const bool bare_first = random.Below(2) == 0;
    if (bare_first) bare[i] = time_per_request(without);
    const double with = time_per_request(with_timeouts);
    if (!bare_first) bare[i] = time_per_request(without);
    added[i] = with - bare[i];
  }
  Settle(c);
  const double background =
      static_cast<double>(timer_thread.Cpu()) / static_cast<double>(pairs * (kChunk + 1));
  Report("cpu_ns", Median(added) + background);
  Report("caller_ns", Median(added));
  // Noisier, but it shows a cost that too few requests pay to move the median.
  Report("caller_mean_ns", TrimmedMean(added));
  Report("timer_thread_ns", background);
  Report("work_ns", Median(bare));
  producer.CancelAll();
}

template <class Timers>
void Churn(Timers& timers, const Case& c) {
  std::deque<Producer<Timers>> producers;
  for (size_t i = 0; i < c.threads; ++i) producers.emplace_back(timers, c, i);
  RequestLoad load;
  // Filling and emptying go through memory in order, which would flatter a large case.
  load.before = [&](size_t thread) { producers[thread].Fill(); };
  load.round = [&](size_t thread, Nanos end) { return producers[thread].Run(end); };
  load.after = [&](size_t thread) { producers[thread].CancelAll(); };
  timers.ReportCounters(MeasureRequests(c, load));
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
      Slot* const batch = &slots_[next % slots_.size()];
      for (size_t i = 0; i < batch_; ++i) {
        timers_.Arm(batch[i], After<Timers>(case_.timeout), CountFired, &batch[i]);
      }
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
      for (size_t i = 0; i < batch_; ++i) {
        if (!timers_.Cancel(batch[i])) CountLostCancels(1);
      }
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
  const auto round = [&](size_t thread, Nanos end) -> uint64_t {
    if (thread % 2 == 0) return rings[thread / 2].Arm(end);
    rings[thread / 2].Cancel();
    return 0;
  };
  timers.ReportCounters(MeasureRequests(c, {round}));
}

// Declines a case of any other workload.
template <class Timers>
void RunRequests(Timers& timers, const Case& c) {
  if (c.workload == Workload::kServer) Server(timers, c);
  if (c.workload == Workload::kChurn) Churn(timers, c);
  if (c.workload == Workload::kHandOff) HandOff(timers, c);
}

template <class Timers>
void RunRequestCase(const Case& c) {
  Timers timers(c);
  RunRequests(timers, c);
}

}  // namespace bench

#endif  // BENCH_WORKLOADS_REQUESTS_H_
