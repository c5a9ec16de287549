// The Google Benchmark program. Each measurement runs in a fresh worker process, so that its CPU
// and memory are its own, and so that contenders need not link together.

#include <benchmark/benchmark.h>
#include <sys/utsname.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "bench/cases.h"

namespace bench {
namespace {

int measured = 0;
int failed = 0;

enum class Mode { kTrivial, kSmoke, kFull };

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

void Register(const Case& c, const std::string& contender, Mode mode) {
  const bool smoke = mode == Mode::kSmoke;
  const std::filesystem::path worker =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("worker_" + contender);
  const std::string command =
      absl::StrCat("exec '", absl::StrReplaceAll(worker.string(), {{"'", "'\\''"}}), "' ", c.name,
                   smoke ? " --smoke" : "");
  const std::string name = c.name + "/" + contender;
  const auto measure = [=](benchmark::State& state) {
    if (!smoke) std::fprintf(stderr, "[%d] %s\n", ++measured, name.c_str());
    bool ok = true;
    while (state.KeepRunning()) ok = RunWorker(command, state.counters);
    state.SetLabel(state.counters.empty() ? "declined" : "");
    if (ok) return;
    // Not SkipWithError: Google Benchmark can crash when only some repetitions have an error.
    ++failed;
    std::fprintf(stderr, "FAILED: %s\n", name.c_str());
    state.counters.clear();
    state.SetLabel("failed");
  };
  auto* registered = benchmark::RegisterBenchmark(name.c_str(), measure);
  registered->Iterations(1)->Unit(benchmark::kSecond);
  if (mode != Mode::kFull) return;
  const bool major = contender == "ours" || contender == "brpc" || c.contenders.size() == 1;
  registered->Repetitions(major ? c.repetitions : c.other_repetitions);
}

// Names the processor, the kernel, the compiler and the rivals' versions in the output, for the
// report.
void AddContext() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  std::map<std::string, std::string> context;
  for (std::string line; std::getline(cpuinfo, line);) {
    if (absl::StartsWith(line, "model name")) context["cpu"] = line.substr(line.find(':') + 2);
  }
  utsname system = {};
  uname(&system);
  context["linux"] = std::string(system.release, std::strcspn(system.release, "-"));
  for (const absl::string_view pair : absl::StrSplit(BENCH_VERSIONS, '|')) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(pair, '=');
    context[parts.first] = parts.second;  // A later one wins.
  }
  for (const auto& [key, value] : context) benchmark::AddCustomContext("with_" + key, value);
}

void PrintHelp() {
  std::puts(
      "Benchmarks are named CASE/CONTENDER. Read their counters: the time is that of a whole\n"
      "worker process.\n"
      "  --full   repeats each one as often as docs/performance.md needs\n"
      "  --smoke  runs each one briefly, and its figures mean nothing\n");
  benchmark::PrintDefaultHelp();
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv, bench::PrintHelp);
  using bench::Mode;
  const std::string flag = argc == 2 ? argv[1] : "";
  const Mode mode = flag == "--smoke"  ? Mode::kSmoke
                    : flag == "--full" ? Mode::kFull
                                       : Mode::kTrivial;
  if (mode == Mode::kTrivial && benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
  bench::AddContext();

  const std::set<std::string> built = absl::StrSplit(BENCH_CONTENDERS, ' ');
  for (const bench::Case& c : bench::AllCases(mode == Mode::kSmoke)) {
    for (const std::string& contender : c.contenders) {
      if (built.count(contender) != 0) bench::Register(c, contender, mode);
    }
  }
  const size_t matched = benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return matched == 0 || bench::failed != 0 ? 1 : 0;
}
