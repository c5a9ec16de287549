// The workload that measures what a timeout adds to a request that also does other work.

#ifndef BENCH_WORKLOADS_SERVER_H_
#define BENCH_WORKLOADS_SERVER_H_

#include <memory>
#include <vector>

#include "bench/rounds.h"
#include "bench/workloads/producer.h"
#include "bench/workloads/work.h"

namespace bench {

// Nanoseconds for each request, with one entry for each pair of chunks.
struct ServerSamples {
  std::vector<double> added;  // By the timeout.
  std::vector<double> bare;   // With no timeout.
};

// A timeout is about 2% of such a request, and the machine's speed drifts by more than that. So
// the thread times short chunks of requests in pairs: one chunk with timeouts, and one without.
template <class Timers>
class ServerThread {
 public:
  ServerThread(Timers& timers, const Case& c, size_t thread)
      : timers_(timers), producer_(timers, c, thread), order_(thread + 1) {}

  void FillAndShuffle() { producer_.FillAndShuffle(); }

  // Replaces the samples. Returns the number of requests that had a timeout.
  uint64_t Run(Nanos end) {
    samples_.added.clear();
    samples_.bare.clear();
    do {
      timers_.Poll(MonotonicNow());
      TimePair();
    } while (MonotonicNow() < end);
    return samples_.added.size() * (kChunk + 1);
  }

  void CancelAll() { producer_.CancelAll(); }

  const ServerSamples& samples() const { return samples_; }

 private:
  // Far shorter than a time slice, so that most chunks run without being preempted.
  static constexpr size_t kChunk = 10;

  template <class Make>
  static double TimeChunk(Make make) {
    make(1);  // Not timed: this request finds the caches as the other kind of chunk left them.
    const Nanos before = MonotonicNow();
    make(kChunk);
    return static_cast<double>(MonotonicNow() - before) / kChunk;
  }

  void TimePair() {
    const auto with_timeouts = [&](size_t count) { producer_.Make(count, [&] { work_.Do(); }); };
    const auto without = [&](size_t count) {
      for (; count > 0; --count) work_.Do();
    };
    // A fixed order could fall into step with the kernel's time slices.
    const bool bare_first = order_.Below(2) == 0;
    double bare = bare_first ? TimeChunk(without) : 0;
    const double with = TimeChunk(with_timeouts);
    if (!bare_first) bare = TimeChunk(without);
    samples_.added.push_back(with - bare);
    samples_.bare.push_back(bare);
  }

  Timers& timers_;
  Producer<Timers> producer_;
  // A count and not a time, so that each contender loses as much of its cache to the work.
  Work work_{/*bytes=*/4 << 20, /*writes=*/11'000};
  Random order_;
  ServerSamples samples_;
};

template <class Timers>
void Server(Timers& timers, const Case& c) {
  std::vector<std::unique_ptr<ServerThread<Timers>>> threads;
  RequestCost cost = TimeProducers(timers, c, threads);

  ServerSamples all;
  for (const auto& thread : threads) {
    const ServerSamples& own = thread->samples();
    all.added.insert(all.added.end(), own.added.begin(), own.added.end());
    all.bare.insert(all.bare.end(), own.bare.begin(), own.bare.end());
  }
  cost.cpu = Median(all.added) + cost.background_cpu;
  Report(cost);
  // Noisier than the median, but it shows a cost that only a few requests pay.
  Report("caller_mean_ns", TrimmedMean(all.added));
  Report("work_ns", Median(all.bare));
}

}  // namespace bench

#endif  // BENCH_WORKLOADS_SERVER_H_
