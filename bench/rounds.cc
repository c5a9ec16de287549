#include "bench/rounds.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <ctime>
#include <vector>

#include "bench/cpus.h"
#include "bench/process.h"

namespace bench {
namespace {

// The busy threads run Work, and one more thread runs Direct. The same threads serve both rounds,
// because a timer may keep state for each thread.
class Rounds {
 public:
  Rounds(const Case& c, const RequestLoad& load)
      : case_(c), load_(load), barrier_(c.busy_threads() + 1), clocks_(c.busy_threads()) {}

  void Work(size_t thread) {
    if (case_.pinned) PinToCpu(thread);
    pthread_getcpuclockid(pthread_self(), &clocks_[thread]);
    if (load_.before) load_.before(thread);
    barrier_.Wait();
    for (int round = 0; round < 2; ++round) {
      barrier_.Wait();
      requests_ += load_.round(thread, end_);
      barrier_.Wait();
    }
    barrier_.Wait();
    if (load_.after) load_.after(thread);
  }

  RequestCost Direct() {
    RequestCost cost;
    barrier_.Wait();
    RunRound(case_.duration / 4);
    if (clocks_.size() > 1) cost.line_transfer = MeasureLineTransfer();

    const OtherThreads others;
    const Nanos busy_before = CpuOfBusyThreads();
    const Nanos wall = RunRound(case_.duration);
    const Nanos cpu = others.Cpu();
    const auto count = static_cast<double>(std::max<uint64_t>(requests_, 1));
    cost.cpu = static_cast<double>(cpu) / count;
    cost.background_cpu = static_cast<double>(cpu - (CpuOfBusyThreads() - busy_before)) / count;
    cost.wall = static_cast<double>(wall) / count;
    barrier_.Wait();
    return cost;
  }

 private:
  // Returns the wall time of the round, without the wait for its clean-up.
  Nanos RunRound(Nanos duration) {
    requests_ = 0;
    const Nanos start = MonotonicNow();
    end_ = start + duration;
    barrier_.Wait();
    barrier_.Wait();
    const Nanos wall = MonotonicNow() - start;
    Settle(case_);
    return wall;
  }

  Nanos CpuOfBusyThreads() const {
    Nanos sum = 0;
    for (const clockid_t clock : clocks_) sum += ReadClock(clock);
    return sum;
  }

  const Case& case_;
  const RequestLoad& load_;
  Barrier barrier_;
  std::vector<clockid_t> clocks_;  // The CPU clock of each busy thread.
  std::atomic<uint64_t> requests_{0};
  Nanos end_ = 0;
};

}  // namespace

RequestCost TimeRequests(const Case& c, const RequestLoad& load) {
  Rounds rounds(c, load);
  RequestCost cost;
  RunThreads(c.busy_threads() + 1, [&](size_t thread) {
    if (thread < c.busy_threads()) return rounds.Work(thread);
    cost = rounds.Direct();
  });
  return cost;
}

void Report(const RequestCost& cost) {
  Report("cpu_ns", cost.cpu);
  Report("timer_thread_ns", cost.background_cpu);
  Report("wall_ns", cost.wall);
  if (cost.line_transfer) Report("line_transfer_ns", *cost.line_transfer);
}

}  // namespace bench
