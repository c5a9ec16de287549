#include "bench/cpus.h"

#include <sched.h>

#include <atomic>
#include <cstdint>
#include <vector>

#include "bench/process.h"

namespace bench {
namespace {

std::vector<size_t> ReadAffinity() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) != 0) Fail("cannot read the CPU affinity");
  std::vector<size_t> cpus;
  for (size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
  }
  return cpus;
}

// Read before main, and so before any thread is pinned.
const std::vector<size_t> kAllowedCpus = ReadAffinity();

// Spins until `counter` is `wanted`, and increments it. False if `end` comes first.
bool TakeTurn(std::atomic<uint64_t>& counter, uint64_t wanted, Nanos end) {
  for (uint32_t spins = 1; counter.load() != wanted; ++spins) {
    if (spins % 4096 == 0 && MonotonicNow() > end) return false;
  }
  ++counter;
  return true;
}

}  // namespace

size_t CpuCount() { return kAllowedCpus.size(); }

void PinToCpu(size_t index) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  CPU_SET(kAllowedCpus.at(index), &mask);
  if (sched_setaffinity(0, sizeof mask, &mask) != 0) Fail("cannot pin a thread to a CPU");
}

std::optional<double> MeasureLineTransfer() {
  if (CpuCount() < 2) return std::nullopt;
  // Two threads increment a counter in turn. The median of short batches ignores preemptions.
  constexpr uint64_t kBatches = 25, kTurnsPerBatch = 200;
  alignas(128) std::atomic<uint64_t> counter{0};
  std::vector<double> batches;
  const Nanos end = MonotonicNow() + 10 * kMs;
  RunThreads(2, [&](size_t thread) {
    PinToCpu(thread == 0 ? 0 : CpuCount() - 1);
    for (uint64_t turn = thread; turn < kBatches * kTurnsPerBatch;) {
      const Nanos start = MonotonicNow();
      for (const uint64_t last = turn + kTurnsPerBatch; turn < last; turn += 2) {
        if (!TakeTurn(counter, turn, end)) return;
      }
      const auto elapsed = static_cast<double>(MonotonicNow() - start);
      if (thread == 0) batches.push_back(elapsed / kTurnsPerBatch);
    }
  });
  if (batches.empty()) return std::nullopt;
  return Median(batches);
}

}  // namespace bench
