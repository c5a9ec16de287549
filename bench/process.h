// What a worker measures about its own process, and how it reports to the harness.

#ifndef BENCH_PROCESS_H_
#define BENCH_PROCESS_H_

#include <pthread.h>

#include <cstdint>
#include <ctime>
#include <functional>
#include <vector>

#include "bench/cases.h"

namespace bench {

Nanos ReadClock(clockid_t clock);
Nanos MonotonicNow();
void SleepUntil(Nanos monotonic_time);

// CPU time in user and system mode: of all threads, and of the calling thread.
Nanos ProcessCpu();
Nanos ThreadCpu();

// What all threads but the calling one have used since construction.
class OtherThreads {
 public:
  OtherThreads();
  Nanos Cpu() const;
  // Voluntary context switches: each is a sleep, and so a wake-up.
  int64_t Wakeups() const;

 private:
  Nanos cpu_before_;
  int64_t wakeups_before_;
};

// Ends the worker with a message. A figure from a workload that went wrong would mislead.
[[noreturn]] void Fail(const char* what);

inline void RequireAccepted(bool accepted) {
  if (!accepted) Fail("a timer was refused");
}

// The callback of a request's timeout.
void CountFired(void* /*argument*/);

// A cancel may fail only because its timer has fired. CheckCancels ends the worker unless
// CountFired has run, or soon runs, at least once for each failed cancel.
void CountLostCancels(uint64_t count);
void CheckCancels();

// Waits for Case::settle, and then until the process is idle, so that the CPU that a timer thread
// spends on cleaning up is counted.
void Settle(const Case& c);

// How far the resident size is, or has been, above its value at construction.
class MemoryMeter {
 public:
  MemoryMeter();
  double Bytes() const;
  double PeakBytes() const;

 private:
  double baseline_;
};

class Barrier {
 public:
  explicit Barrier(size_t threads) {
    pthread_barrier_init(&barrier_, nullptr, static_cast<unsigned>(threads));
  }
  Barrier(const Barrier&) = delete;
  Barrier& operator=(const Barrier&) = delete;
  ~Barrier() { pthread_barrier_destroy(&barrier_); }

  void Wait() { pthread_barrier_wait(&barrier_); }

 private:
  pthread_barrier_t barrier_;
};

// Starts the threads, lets them all go at once, and joins them.
void RunThreads(size_t count, const std::function<void(size_t thread)>& body);

double Median(std::vector<double> values);
// The mean without the lowest and the highest tenth.
double TrimmedMean(std::vector<double> values);

// Prints one figure for the harness.
void Report(const char* counter, double value);

// Samples of lateness. They are global so that a callback needs no pointer to them: its one
// argument can then be its deadline, and it has no cache miss of its own to add to the measurement.
void ReserveSamples(size_t most);
void RecordSample(Nanos lateness);
void AwaitSamples(size_t count);
void AwaitAndReportSamples(size_t count);

// The main function of a worker. Its arguments are the name of a case, and optionally --smoke.
// A worker that reports nothing has declined the case. With --list, it prints a line for each case:
// the name, the number of repetitions, and the contenders.
int WorkerMain(int argc, char** argv, void (*run)(const Case&));

}  // namespace bench

#endif  // BENCH_PROCESS_H_
