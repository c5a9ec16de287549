// The workload that measures what a timeout adds to a request that also does other work.

#ifndef BENCH_WORKLOADS_SERVER_H_
#define BENCH_WORKLOADS_SERVER_H_

#include <memory>
#include <vector>

#include "bench/rounds.h"
#include "bench/workloads/producer.h"
#include "bench/workloads/work.h"

namespace bench {

// A timeout is about 1% of such a request, and the time of the other work varies by more than that.
// So the thread reads the clock around the timer's calls, and does not time whole requests.
template <class Timers>
class ServerThread {
 public:
  ServerThread(Timers& timers, const Case& c, size_t thread)
      : timers_(timers), producer_(timers, c, thread) {}

  void FillAndShuffle() { producer_.FillAndShuffle(); }

  // Replaces the samples, and returns the number of requests.
  uint64_t Run(Nanos end) {
    samples_.clear();
    do {
      timers_.Poll(MonotonicNow());
      Nanos sum = 0;
      for (size_t i = 0; i < kRequestsPerSample; ++i) sum += TimeRequest();
      samples_.push_back(static_cast<double>(sum) / kRequestsPerSample);
    } while (MonotonicNow() < end);
    return samples_.size() * kRequestsPerSample;
  }

  void CancelAll() { producer_.CancelAll(); }

  // Each is the mean time in the timer's calls, in nanoseconds, over a few requests.
  const std::vector<double>& samples() const { return samples_; }

 private:
  // Far shorter than a time slice, so that most samples are taken without a preemption.
  static constexpr size_t kRequestsPerSample = 10;

  // The time of one Cancel and one Arm, less the time of a reading of the clock.
  Nanos TimeRequest() {
    work_.Do();
    MonotonicNow();  // Brings the clock's data into the cache, so that the next readings are alike.
    const Nanos first = MonotonicNow();
    const Nanos before = MonotonicNow();
    producer_.Make(1);
    return (MonotonicNow() - before) - (before - first);
  }

  Timers& timers_;
  Producer<Timers> producer_;
  // A count and not a time, so that each contender loses as much of its cache to the work.
  Work work_{/*bytes=*/4 << 20, /*writes=*/11'000};
  std::vector<double> samples_;
};

template <class Timers>
void Server(Timers& timers, const Case& c) {
  std::vector<std::unique_ptr<ServerThread<Timers>>> threads;
  RequestCost cost = TimeProducers(timers, c, threads);
  std::vector<double> samples;
  for (const auto& thread : threads) {
    samples.insert(samples.end(), thread->samples().begin(), thread->samples().end());
  }
  cost.cpu = Median(samples) + cost.background_cpu;
  Report(cost);
  // Unlike the median, this includes a cost that only a few requests pay.
  Report("caller_mean_ns", TrimmedMean(samples));
}

}  // namespace bench

#endif  // BENCH_WORKLOADS_SERVER_H_
