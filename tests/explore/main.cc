// The explorer's command line. docs/testing.md describes it.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "tests/explore/scenario.h"
#include "tests/explore/search.h"
#include "tests/explore/world.h"

ABSL_FLAG(std::string, scenario, "", "Run only this scenario");
ABSL_FLAG(uint32_t, deeper, 0, "Add this to each scenario's bound on deviations");
ABSL_FLAG(uint32_t, at_most, timer_thread::explore::kMaxBound, "Lower each bound to this");
ABSL_FLAG(uint64_t, random, 0, "Run this many random schedules of each scenario instead");
ABSL_FLAG(uint64_t, seed, 1, "The seed of the first random schedule; the rest count up from it");
ABSL_FLAG(bool, freeze, false, "Let one deviation be that a thread is frozen");
ABSL_FLAG(std::string, replay, "", "Run this one schedule of --scenario, and print each step");
ABSL_FLAG(bool, check_pruning, false,
          "Search again with no pruning, and fail unless both searches end in the same states");

namespace timer_thread::explore {
namespace {

// For the signal handler.
const char* program = nullptr;
const Scenario* current_scenario = nullptr;
const Search* current_search = nullptr;

// The signal is synchronous, and the model does not crash inside stdio.
void ReportAndExit(int signal) {
  if (signal != SIGABRT) std::fprintf(stderr, "FAILED: crash: %s\n", strsignal(signal));
  if (current_search != nullptr) {
    std::fprintf(stderr, "Replay: %s --scenario=%s%s --replay=", program, current_scenario->name,
                 freezing ? " --freeze" : "");
    PrintSchedule(current_search->schedule());
    std::fputc('\n', stderr);
  }
  _exit(1);
}

void CatchFailures() {
  static std::array<std::byte, size_t{64} * 1024> stack;
  const stack_t alternate = {stack.data(), 0, stack.size()};
  sigaltstack(&alternate, nullptr);
  struct sigaction action = {};
  action.sa_handler = ReportAndExit;
  action.sa_flags = SA_ONSTACK;
  for (const int signal : {SIGABRT, SIGSEGV, SIGBUS, SIGILL, SIGFPE}) {
    sigaction(signal, &action, nullptr);
  }
}

struct Tally {
  uint64_t schedules = 0;
  std::vector<uint64_t> ends;  // The distinct last states of those that were not cut short.
};

Tally Explore(const Scenario& scenario, Search&& search) {
  current_scenario = &scenario;
  current_search = &search;
  Tally tally;
  for (; search.Next(); ++tally.schedules) {
    if (const std::optional<uint64_t> end = Execute(scenario.run, search)) {
      tally.ends.push_back(*end);
    }
  }
  current_search = nullptr;
  std::sort(tally.ends.begin(), tally.ends.end());
  tally.ends.erase(std::unique(tally.ends.begin(), tally.ends.end()), tally.ends.end());
  return tally;
}

Tally ExploreUpTo(const Scenario& scenario, uint32_t bound) {
  // Lower bounds cost little, and make the first failure a simplest one.
  for (uint32_t lower = 0; lower < bound; ++lower) {
    Explore(scenario, ExhaustiveSearch(lower, /*prune=*/true));
  }
  Tally tally = Explore(scenario, ExhaustiveSearch(bound, /*prune=*/true));
  if (absl::GetFlag(FLAGS_check_pruning)) {
    const Tally unpruned = Explore(scenario, ExhaustiveSearch(bound, /*prune=*/false));
    Check(unpruned.ends == tally.ends, "pruning lost a state");
  }
  return tally;
}

void ExploreAll(const std::vector<Scenario>& scenarios) {
  const uint64_t random = absl::GetFlag(FLAGS_random);
  uint64_t schedules = 0;
  size_t ends = 0;
  std::printf("%-36s %6s %11s %11s %8s\n", "scenario", "bound", "schedules", "end states",
              "seconds");
  for (const Scenario& scenario : scenarios) {
    if (random == 0 && !scenario.bound) continue;
    std::printf("%-36s ", scenario.name);
    std::fflush(stdout);
    const auto began = std::chrono::steady_clock::now();
    const uint32_t bound = std::min(scenario.bound.value_or(0) + absl::GetFlag(FLAGS_deeper),
                                    absl::GetFlag(FLAGS_at_most));
    const Tally tally = random != 0
                            ? Explore(scenario, RandomSearch(absl::GetFlag(FLAGS_seed), random))
                            : ExploreUpTo(scenario, bound);
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
    std::printf("%6s %11" PRIu64 " %11zu %8.2f\n",
                random != 0 ? "random" : std::to_string(bound).c_str(), tally.schedules,
                tally.ends.size(), took.count());
    schedules += tally.schedules;
    ends += tally.ends.size();
  }
  std::printf("%-43s %11" PRIu64 " %11zu\n", "total, no violation", schedules, ends);
}

// A canary runs only when it is named.
std::vector<Scenario> Select(const std::string& name) {
  std::vector<Scenario> selected;
  for (const auto list : {SchedulerScenarios, SpareScenarios, IdleScenarios, GroupScenarios,
                          MixedScenarios, LitmusTests, Canaries}) {
    for (const Scenario& scenario : list()) {
      if (name.empty() ? list != Canaries : name == scenario.name) selected.push_back(scenario);
    }
  }
  return selected;
}

int BadFlag(const char* why) {
  std::fprintf(stderr, "%s: %s\n", program, why);
  return 2;
}

int Main(int argc, char** argv) {
  program = argv[0];
  absl::SetProgramUsageMessage("runs the library under a deterministic scheduler; see --helpfull");
  if (absl::ParseCommandLine(argc, argv).size() > 1) return BadFlag("it takes only flags");
  const std::vector<Scenario> scenarios = Select(absl::GetFlag(FLAGS_scenario));
  if (scenarios.empty()) return BadFlag("no such --scenario; a run with --random=1 lists them");
  if (std::max(absl::GetFlag(FLAGS_deeper), absl::GetFlag(FLAGS_at_most)) > kMaxBound) {
    return BadFlag("--deeper and --at_most go up to 255");
  }
  CatchFailures();
  freezing = absl::GetFlag(FLAGS_freeze);

  if (const std::string replay = absl::GetFlag(FLAGS_replay); !replay.empty()) {
    const std::optional<Schedule> schedule = ParseSchedule(replay);
    if (!schedule) return BadFlag("--replay takes position:choice pairs in order, as 3:1,17:2");
    if (scenarios.size() != 1) return BadFlag("--replay needs --scenario");
    tracing = true;
    Explore(scenarios[0], Replay(*schedule));
    std::puts("no violation");
    return 0;
  }
  if (scenarios.size() == 1 && !scenarios[0].bound && absl::GetFlag(FLAGS_random) == 0) {
    return BadFlag("this scenario is too large to exhaust; give --random");
  }
  ExploreAll(scenarios);
  return 0;
}

}  // namespace
}  // namespace timer_thread::explore

int main(int argc, char** argv) { return timer_thread::explore::Main(argc, argv); }
