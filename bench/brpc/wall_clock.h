// A mock of the wall clock, for this process only. It replaces clock_gettime and gettimeofday.

#ifndef TIMER_THREAD_BENCH_BRPC_WALL_CLOCK_H_
#define TIMER_THREAD_BENCH_BRPC_WALL_CLOCK_H_

#include <chrono>

namespace bench {

void StepWallClockBack(std::chrono::nanoseconds step);

}  // namespace bench

#endif  // TIMER_THREAD_BENCH_BRPC_WALL_CLOCK_H_
