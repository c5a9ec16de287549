// Not public. A scheduler's statistics as gauges, for a host that polls each one often and by
// itself, as brpc's bvars are polled. C++11 with no Abseil, like bthread_timers.h.

#ifndef TIMER_THREAD_INTEGRATIONS_BRPC_GAUGES_H_
#define TIMER_THREAD_INTEGRATIONS_BRPC_GAUGES_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

namespace timer_thread {

class Scheduler;

namespace internal {

class Gauges {
 public:
  struct Values {
    // Over the window, or since the previous reading if that is longer ago. The lateness is at
    // most an eighth too high.
    int64_t scheduled_per_second = 0;
    int64_t fired_per_second = 0;
    double usage = 0;  // The share of the time that callbacks took.
    int64_t lateness_p50_us = 0;
    int64_t lateness_p99_us = 0;
    int64_t lateness_max_us = 0;

    // At the reading.
    int64_t pending = 0;
    int64_t memory_bytes = 0;
    int64_t overdue_us = 0;
    int64_t running_us = 0;
    std::string running;  // Empty if no callback is. Safe in HTML and between quotes.

    int64_t age_ms = 0;  // Of the reading.
  };

  // `timers` must outlive this object.
  Gauges(const Scheduler& timers, std::chrono::seconds window);
  ~Gauges();

  // GetStats walks the pool, so one reading serves for a second for each 8 MB of the scheduler's
  // memory, and for at least 100 ms. Thread-safe. All zero in a forked child.
  Values Read();

  // `running` may be left empty. To name a function opens files and maps memory, which a sampler
  // must not do unasked.
  Values ReadNumbers();

 private:
  class History;

  const std::unique_ptr<History> history_;
};

}  // namespace internal
}  // namespace timer_thread

#endif  // TIMER_THREAD_INTEGRATIONS_BRPC_GAUGES_H_
