#include "bench/process.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <string>
#include <thread>

namespace bench {
namespace {

std::atomic<Nanos> cpu_of_pauses{0};

Nanos Read(clockid_t clock) {
  timespec time = {};
  clock_gettime(clock, &time);
  return time.tv_sec * kSec + time.tv_nsec;
}

// Not getrusage, whose peak is inherited from the parent.
double StatusBytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != field;) {
  }
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes * 1024;
}

}  // namespace

Nanos MonotonicNow() { return Read(CLOCK_MONOTONIC); }

void SleepUntil(Nanos monotonic_time) {
  const timespec until = {monotonic_time / kSec, monotonic_time % kSec};
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr);
}

void PauseUntil(Nanos monotonic_time) {
  const Nanos cpu_before = Read(CLOCK_THREAD_CPUTIME_ID);
  SleepUntil(monotonic_time);
  cpu_of_pauses += Read(CLOCK_THREAD_CPUTIME_ID) - cpu_before;
}

Nanos ProcessCpu() { return Read(CLOCK_PROCESS_CPUTIME_ID) - cpu_of_pauses; }

void Settle(const Case& c) {
  const Nanos wait = std::min(c.timeout, 100 * kMs);
  const Nanos step = wait / 10;
  SleepUntil(MonotonicNow() + wait);
  for (Nanos before = -step; ProcessCpu() - before > step / 4;) {
    before = ProcessCpu();
    SleepUntil(MonotonicNow() + step);
  }
}

MemoryMeter::MemoryMeter() : baseline_(StatusBytes("VmRSS:")) {}

double MemoryMeter::PeakBytes() const { return StatusBytes("VmHWM:") - baseline_; }

Nanos RunThreads(size_t count, const std::function<void(size_t)>& body) {
  pthread_barrier_t barrier;
  pthread_barrier_init(&barrier, nullptr, static_cast<unsigned>(count + 1));
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    threads.emplace_back([&, i] {
      pthread_barrier_wait(&barrier);
      body(i);
    });
  }
  const Nanos start = MonotonicNow();
  pthread_barrier_wait(&barrier);
  for (std::thread& thread : threads) thread.join();
  pthread_barrier_destroy(&barrier);
  return MonotonicNow() - start;
}

void Report(const char* counter, double value) { std::printf("%s %.9g\n", counter, value); }

void ReportLateness(std::vector<Nanos> samples) {
  std::sort(samples.begin(), samples.end());
  Report("p50_us", static_cast<double>(samples[samples.size() / 2]) / kUs);
  Report("p99_us", static_cast<double>(samples[samples.size() * 99 / 100]) / kUs);
}

int WorkerMain(int argc, char** argv, void (*run)(const Case&)) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const bool smoke = arguments.size() == 2 && arguments[1] == "--smoke";
  for (const Case& c : AllCases(smoke)) {
    if (arguments.size() != (smoke ? 2 : 1) || c.name != arguments[0]) continue;
    run(c);
    std::fflush(stdout);
    std::_Exit(0);  // The contender's threads are still running.
  }
  std::fprintf(stderr, "usage: %s CASE [--smoke], with a case of bench/cases.cc\n", argv[0]);
  return 2;
}

}  // namespace bench
