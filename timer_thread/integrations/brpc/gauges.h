// Not public. A scheduler's statistics in the form of brpc's bvars, each of which is polled often
// and on its own. Like bthread_timers.h, this header is C++11 and includes no Abseil.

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
    // Over the window, or since the previous reading if that is older. The lateness comes from a
    // histogram, and is at most an eighth too high.
    int64_t scheduled_per_second = 0;
    int64_t fired_per_second = 0;
    double usage = 0;  // The share of the time that callbacks took.
    int64_t lateness_p50_us = 0;
    int64_t lateness_p99_us = 0;
    int64_t lateness_max_us = 0;

    // At the time of the reading.
    int64_t pending = 0;
    int64_t memory_bytes = 0;
    int64_t overdue_us = 0;
    int64_t running_us = 0;
    int64_t takeovers = 0;
    int64_t age_ms = 0;  // Of the reading.
  };

  // `timers` must outlive this object.
  Gauges(const Scheduler& timers, std::chrono::seconds window);
  ~Gauges();

  // Both are thread-safe, and return nothing in a forked child. A reading visits every timer, so it
  // is reused: for a second for each 8 MB of the scheduler's memory, and for at least 100 ms.
  //
  // ReadNumbers is for bvar's sampling thread: it opens no file, and works when memory has run out.
  // ReadRunningName may open the program's file. The name is safe in HTML and between quotes.
  Values ReadNumbers();
  std::string ReadRunningName();

 private:
  class History;

  const std::unique_ptr<History> history_;
};

}  // namespace internal
}  // namespace timer_thread

#endif  // TIMER_THREAD_INTEGRATIONS_BRPC_GAUGES_H_
