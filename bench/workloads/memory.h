// The workloads that measure peak memory. It includes the slots that a caller must keep.

#ifndef BENCH_WORKLOADS_MEMORY_H_
#define BENCH_WORKLOADS_MEMORY_H_

#include <condition_variable>
#include <mutex>

#include "bench/workloads/producer.h"

namespace bench {

template <class Timers>
void ChurnMemory(Timers& timers, const Case& c, const MemoryMeter& memory) {
  Producer<Timers> producer(timers, c, 0);
  producer.Fill();
  Report("requests", static_cast<double>(producer.Run(MonotonicNow() + c.duration, c.requests)));
  producer.CancelAll();
  Settle(c);
  Report("peak_mb", memory.PeakBytes() / 1e6);
}

// The threads all stay alive, as those of a server's pool do.
template <class Timers>
void Bursts(Timers& timers, const Case& c, const MemoryMeter& memory) {
  Producer<Timers> producer(timers, c, 0);
  std::mutex mutex;
  std::condition_variable turn_ended;
  size_t turns = 0;
  uint64_t requests = 0;
  const Nanos end = MonotonicNow() + c.duration;
  const Nanos cpu_before = ProcessCpu();
  RunThreads(c.threads, [&](size_t /*thread*/) {
    std::unique_lock<std::mutex> lock(mutex);
    if (requests == 0 || MonotonicNow() < end) {
      producer.Fill();
      producer.CancelAll();
      requests += c.live;
    }
    if (++turns == c.threads) turn_ended.notify_all();
    turn_ended.wait(lock, [&] { return turns == c.threads; });
  });
  Settle(c);
  Report("requests", static_cast<double>(requests));
  Report("cpu_ns", static_cast<double>(ProcessCpu() - cpu_before) / static_cast<double>(requests));
  Report("peak_mb", memory.PeakBytes() / 1e6);
  Report("bytes_per_timer", memory.PeakBytes() / static_cast<double>(c.live));
}

}  // namespace bench

#endif  // BENCH_WORKLOADS_MEMORY_H_
