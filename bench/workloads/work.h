// What a server does besides keeping timeouts: writes at random, which push other data out of the
// caches.

#ifndef BENCH_WORKLOADS_WORK_H_
#define BENCH_WORKLOADS_WORK_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "bench/workloads/contender.h"

namespace bench {

class Work {
 public:
  Work(size_t bytes, size_t writes) : memory_(bytes), writes_(writes) {}

  // Not inline, so that every caller runs the same instructions.
  void Do();

 private:
  std::vector<uint8_t> memory_;
  const size_t writes_;
  Random random_{1};
  std::atomic<uint64_t> calls_{0};
};

}  // namespace bench

#endif  // BENCH_WORKLOADS_WORK_H_
