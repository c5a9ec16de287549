// The Google Benchmark program. Each measurement runs in a fresh worker process, so that its CPU
// and memory are its own, and so that contenders need not link together.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "bench/cases.h"

namespace bench {
namespace {

int measured = 0;
int failed = 0;

bool Takes(const Case& c, const std::string& contender) {
  if (c.only.empty()) return contender != "parts";
  return std::count(c.only.begin(), c.only.end(), contender) != 0;
}

// Copies the worker's output, lines of a name and a number, into the counters.
bool RunWorker(const std::string& command, benchmark::UserCounters& counters) {
  FILE* output = popen(command.c_str(), "r");
  if (output == nullptr) return false;
  std::array<char, 64> name = {};
  for (double value = 0; std::fscanf(output, "%63s %lf", name.data(), &value) == 2;) {
    counters[name.data()] = value;
  }
  return pclose(output) == 0;
}

void Register(const Case& c, const std::string& contender, bool smoke) {
  const std::filesystem::path worker =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("worker_" + contender);
  const std::string command =
      absl::StrCat("exec '", absl::StrReplaceAll(worker.string(), {{"'", "'\\''"}}), "' ", c.name,
                   smoke ? " --smoke" : "");
  const std::string name = c.name + "/" + contender;
  const bool oversubscribed =
      c.workload != Workload::kBursts && c.busy_threads() > std::thread::hardware_concurrency();
  const auto measure = [=](benchmark::State& state) {
    if (!smoke) std::fprintf(stderr, "[%d] %s\n", ++measured, name.c_str());
    while (state.KeepRunning()) {
      if (RunWorker(command, state.counters)) continue;
      ++failed;
      state.SkipWithError("the worker failed");
    }
    state.SetLabel(state.counters.empty() ? "declined" : oversubscribed ? "oversubscribed" : "");
  };
  benchmark::RegisterBenchmark(name.c_str(), measure)->Iterations(1)->Unit(benchmark::kSecond);
}

void PrintHelp() {
  std::puts(
      "Benchmarks are named CASE/CONTENDER. Read their counters: the time is that of a whole\n"
      "worker process. --smoke runs each one briefly, and its figures mean nothing.\n");
  benchmark::PrintDefaultHelp();
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv, bench::PrintHelp);
  const bool smoke = argc == 2 && std::string(argv[1]) == "--smoke";
  if (!smoke && benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;

  const std::vector<std::string> contenders = absl::StrSplit(BENCH_CONTENDERS, ' ');
  for (const bench::Case& c : bench::AllCases(smoke)) {
    for (const std::string& contender : contenders) {
      if (bench::Takes(c, contender)) bench::Register(c, contender, smoke);
    }
  }
  const size_t matched = benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return matched == 0 || bench::failed != 0 ? 1 : 0;
}
