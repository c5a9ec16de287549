// What a worker measures about its own process, and how it reports to the harness.

#ifndef BENCH_PROCESS_H_
#define BENCH_PROCESS_H_

#include <functional>
#include <vector>

#include "bench/cases.h"

namespace bench {

Nanos MonotonicNow();
void SleepUntil(Nanos monotonic_time);

// A sleep whose CPU does not count: pacing the load is no cost of the timer's.
void PauseUntil(Nanos monotonic_time);

// Of all threads, in user and system mode.
Nanos ProcessCpu();

// Waits for cancelled timers to pass their deadlines, and then for the process to fall idle, so
// that a timer thread's clean-up is paid for.
void Settle(const Case& c);

// How far the resident size has peaked above its value at construction.
class MemoryMeter {
 public:
  MemoryMeter();
  double PeakBytes() const;

 private:
  double baseline_;
};

// Starts the threads, lets them all go at once, and joins them. Returns the wall time.
Nanos RunThreads(size_t count, const std::function<void(size_t thread)>& body);

void Report(const char* counter, double value);
void ReportLateness(std::vector<Nanos> samples);

// The main function of a worker. Its arguments are the name of a case, and optionally --smoke.
// A worker that reports nothing has declined the case.
int WorkerMain(int argc, char** argv, void (*run)(const Case&));

}  // namespace bench

#endif  // BENCH_PROCESS_H_
