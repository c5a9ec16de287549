// What the parts of the Asio benchmark share.

#ifndef TIMER_THREAD_BENCH_ASIO_COMMON_H_
#define TIMER_THREAD_BENCH_ASIO_COMMON_H_

#include <boost/asio.hpp>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <thread>
#include <vector>

#include "timer_thread/integrations/asio.h"
#include "timer_thread/timer_thread.h"

namespace timer_thread::asio_bench {

namespace asio = boost::asio;
using ErrorCode = boost::system::error_code;

// With `smoke`, each case runs once and briefly.
void MeasureCost(bool smoke);
void MeasureFiring(bool smoke);
void MeasureLateness(bool smoke);

inline void Require(bool holds, const char* otherwise) {
  if (holds) return;
  std::fprintf(stderr, "asio_bench: %s\n", otherwise);
  std::_Exit(1);
}

// Of the whole process, a timer thread included.
inline double CpuNanos() {
  timespec now = {};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) * 1e9 + static_cast<double>(now.tv_nsec);
}

// In the format of bench/report/samples.py. No name needs escaping.
inline void PrintSample(const char* table, const char* row, const char* column, size_t round,
                        double value) {
  std::printf(R"({"table": "%s", "row": "%s", "column": "%s", "round": %zu, "value": %g})"
              "\n",
              table, row, column, round, value);
}

// An io_context, and the number of threads that run it.
struct Loop {
  explicit Loop(int thread_count) : threads(thread_count), io(thread_count) {}

  // The executor of one connection.
  asio::any_io_executor NewExecutor() {
    if (threads == 1) return io.get_executor();
    return asio::make_strand(io);
  }

  void Run() {
    io.restart();
    std::vector<std::thread> others;
    for (int i = 1; i < threads; ++i) others.emplace_back([this] { io.run(); });
    io.run();
    for (std::thread& thread : others) thread.join();
  }

  const int threads;
  asio::io_context io;
};

}  // namespace timer_thread::asio_bench

#endif  // TIMER_THREAD_BENCH_ASIO_COMMON_H_
