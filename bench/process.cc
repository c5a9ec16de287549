#include "bench/process.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <numeric>
#include <string>
#include <thread>

namespace bench {
namespace {

std::atomic<uint64_t> fired{0};
std::atomic<uint64_t> lost_cancels{0};

std::vector<Nanos> probe_samples;
std::atomic<size_t> samples_claimed{0};
std::atomic<size_t> samples_recorded{0};

Nanos CpuOfOthers() {
  return ReadClock(CLOCK_PROCESS_CPUTIME_ID) - ReadClock(CLOCK_THREAD_CPUTIME_ID);
}

int64_t WakeupsOfOthers() {
  rusage all = {}, own = {};
  getrusage(RUSAGE_SELF, &all);
  getrusage(RUSAGE_THREAD, &own);
  return all.ru_nvcsw - own.ru_nvcsw;
}

// Reads /proc, because the peak that getrusage reports is inherited from the parent process.
double StatusBytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != field;) {
  }
  double kibibytes = 0;
  status >> kibibytes;
  return kibibytes * 1024;
}

int ListCases() {
  for (const Case& c : AllCases(/*smoke=*/false)) {
    std::string line = c.name + " " + std::to_string(c.repetitions);
    for (const std::string& contender : c.contenders) line += " " + contender;
    std::puts(line.c_str());
  }
  return 0;
}

}  // namespace

Nanos ReadClock(clockid_t clock) {
  timespec time = {};
  clock_gettime(clock, &time);
  return time.tv_sec * kSec + time.tv_nsec;
}

Nanos MonotonicNow() { return ReadClock(CLOCK_MONOTONIC); }

void SleepUntil(Nanos monotonic_time) {
  const timespec until = {monotonic_time / kSec, monotonic_time % kSec};
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr);
}

Nanos ProcessCpu() { return ReadClock(CLOCK_PROCESS_CPUTIME_ID); }

Nanos ThreadCpu() { return ReadClock(CLOCK_THREAD_CPUTIME_ID); }

OtherThreads::OtherThreads() : cpu_before_(CpuOfOthers()), wakeups_before_(WakeupsOfOthers()) {}

Nanos OtherThreads::Cpu() const { return CpuOfOthers() - cpu_before_; }

int64_t OtherThreads::Wakeups() const { return WakeupsOfOthers() - wakeups_before_; }

void Fail(const char* what) {
  std::fprintf(stderr, "the benchmark failed: %s\n", what);
  std::_Exit(1);
}

void CountFired(void* /*argument*/) { ++fired; }

void CountLostCancels(uint64_t count) {
  if (count != 0) lost_cancels += count;
}

void CheckCancels() {
  for (const Nanos end = MonotonicNow() + 20 * kSec; fired < lost_cancels;) {
    if (MonotonicNow() > end) Fail("a timer was neither cancelled nor run");
    SleepUntil(MonotonicNow() + kMs);
  }
}

void Settle(const Case& c) {
  const Nanos step = std::max(c.settle / 10, kMs / 4);
  SleepUntil(MonotonicNow() + c.settle);
  for (Nanos before = -step; ProcessCpu() - before > step / 4;) {
    before = ProcessCpu();
    SleepUntil(MonotonicNow() + step);
  }
}

MemoryMeter::MemoryMeter() : baseline_(StatusBytes("VmRSS:")) {}

double MemoryMeter::Bytes() const { return StatusBytes("VmRSS:") - baseline_; }

double MemoryMeter::PeakBytes() const { return StatusBytes("VmHWM:") - baseline_; }

void RunThreads(size_t count, const std::function<void(size_t)>& body) {
  Barrier barrier(count);
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    threads.emplace_back([&, i] {
      barrier.Wait();
      body(i);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

double Median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

double TrimmedMean(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  const auto cut = static_cast<std::ptrdiff_t>(values.size() / 10);
  return std::accumulate(values.begin() + cut, values.end() - cut, 0.0) /
         static_cast<double>(values.end() - values.begin() - 2 * cut);
}

void Report(const char* counter, double value) { std::printf("%s %.9g\n", counter, value); }

void ReserveSamples(size_t most) { probe_samples.resize(most); }

void RecordSample(Nanos lateness) {
  probe_samples[samples_claimed++] = lateness;
  ++samples_recorded;
}

void AwaitSamples(size_t count) {
  while (samples_recorded < count) SleepUntil(MonotonicNow() + 20 * kMs);
}

void AwaitAndReportSamples(size_t count) {
  AwaitSamples(count);
  probe_samples.resize(count);
  std::sort(probe_samples.begin(), probe_samples.end());
  for (const size_t percent : {50U, 90U, 99U}) {
    Report(("p" + std::to_string(percent) + "_us").c_str(),
           static_cast<double>(probe_samples[count * percent / 100]) / kUs);
  }
  Report("max_us", static_cast<double>(probe_samples.back()) / kUs);
}

int WorkerMain(int argc, char** argv, void (*run)(const Case&)) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments == std::vector<std::string>{"--list"}) return ListCases();
  const bool smoke = arguments.size() == 2 && arguments[1] == "--smoke";
  for (const Case& c : AllCases(smoke)) {
    if (arguments.size() != (smoke ? 2 : 1) || c.name != arguments[0]) continue;
    run(c);
    CheckCancels();
    std::fflush(stdout);
    std::_Exit(0);  // The contender's threads are still running.
  }
  std::fprintf(stderr, "usage: %s CASE [--smoke]. --list shows the cases.\n", argv[0]);
  return 2;
}

}  // namespace bench
