// Threads that keep every core busy, and count their work. The machine's speed drifts by more than
// a timer costs them, so timers fire only in every other phase of 50 ms, and each such phase is
// compared with its two quiet neighbours.

#ifndef BENCH_WORKLOADS_SPINNERS_H_
#define BENCH_WORKLOADS_SPINNERS_H_

#include <cstdint>
#include <thread>
#include <vector>

#include "bench/cases.h"
#include "bench/workloads/work.h"

namespace bench {

class Spinners {
 public:
  // What a busy thread does between two looks at the clock. It uses enough memory to be slowed
  // down when another thread displaces its cache.
  static Work MakeWork() { return {/*bytes=*/256 << 10, /*writes=*/1000}; }

  // The threads start at once. The first phase begins after the case's timeout, which gives the
  // kernel time to spread them over the cores.
  explicit Spinners(const Case& c);

  // When the first phase begins, on the monotonic clock.
  Nanos start() const { return start_; }

  // Those of `times` that fall in a phase for timers, counted from start().
  std::vector<Nanos> InEveryOtherPhase(const std::vector<Nanos>& times) const;

  void JoinAndReport();

 private:
  void Spin(std::vector<uint64_t>& work_in_phase) const;

  const Nanos phase_;
  const size_t phases_;  // Odd: the first and the last are quiet.
  const Nanos start_;
  std::vector<std::vector<uint64_t>> work_;  // By thread and phase.
  std::vector<std::thread> threads_;
};

}  // namespace bench

#endif  // BENCH_WORKLOADS_SPINNERS_H_
