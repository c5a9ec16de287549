#include "tools/stress/flags.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

ABSL_FLAG(double, seconds, 10, "How long to run. From 60 on, growing memory fails the run.");
ABSL_FLAG(uint32_t, threads, 8, "How many threads call the scheduler at a time.");
ABSL_FLAG(uint64_t, seed, 1, "Decides the set-up of each round and the choices of each thread.");
ABSL_FLAG(double, round_seconds, 0.25, "How long the load lasts in each round.");
ABSL_FLAG(double, hang_seconds, 30, "Report a hang after this long without progress.");
ABSL_FLAG(bool, json, false, "Print the summary as one JSON object.");
ABSL_FLAG(std::string, mix, "schedule:44,periodic:2,reschedule:12,cancel:36,cancel_and_wait:6",
          "The weight of each operation, up to 1000. One that is left out is not drawn.");
ABSL_FLAG(std::string, faults, "signals,freeze,slow,fork,hold,swing",
          "The faults to inject, or none: signal storms, SIGSTOP and SIGCONT of this program, "
          "slow callbacks, fork, single threads held in a signal handler, a load that rises and "
          "falls.");
ABSL_FLAG(std::string, driver, "thread,pollable,manual", "List: what drives the scheduler.");
ABSL_FLAG(std::string, queue, "heap,tree,list,hashed_wheel,hierarchical_wheel",
          "List: what orders the timers.");
ABSL_FLAG(std::string, executor, "none,inline,pool,lossy",
          "List: where callbacks run. A lossy executor is a pool that discards some jobs.");
ABSL_FLAG(std::string, buckets, "0,1,2,7,1024", "List: num_buckets; 0 is the library's default.");
ABSL_FLAG(std::string, timers, "4096,64,512,16384,131072", "List: the most timers alive at once.");
ABSL_FLAG(std::string, max_pending_percent, "0,0,0,50",
          "List: max_pending as a share of --timers; 0 is no limit.");
ABSL_FLAG(std::string, spare_threads, "0,1,3", "List: spare_threads, if a thread drives.");

namespace timer_thread::stress {
namespace {

constexpr char kUsage[] =
    "calls schedulers at random from many threads and checks their contract.\n\n"
    "Rounds alternate between one scheduler that lasts for the whole run and fresh ones. Of each\n"
    "list below, the lasting one takes the first value and a fresh one draws a value, so a list\n"
    "of one pins it. The exit status is 1 after a violation, a hang or a bad flag.";

// In the order of their enums.
using Names = std::initializer_list<absl::string_view>;
const Names kDrivers = {"thread", "pollable", "manual"};
const Names kQueues = {"heap", "tree", "list", "hashed_wheel", "hierarchical_wheel"};
const Names kExecutors = {"none", "inline", "pool", "lossy"};
const Names kFaults = {"signals", "freeze", "slow", "fork", "hold", "swing", "none"};
const Names kOperationNames = {"schedule", "periodic", "reschedule", "cancel", "cancel_and_wait"};

[[noreturn]] void Reject(const std::string& why) {
  std::fprintf(stderr, "ERROR: %s; see --help\n", why.c_str());
  std::exit(1);
}

template <class T>
T InRange(absl::string_view flag, T value, T least, T most) {
  if (value >= least && value <= most) return value;
  Reject(absl::StrCat("--", flag, ": ", value, " is not from ", least, " to ", most));
}

uint32_t Number(absl::string_view flag, absl::string_view text, uint32_t least, uint32_t most) {
  int64_t value = 0;
  if (!absl::SimpleAtoi(text, &value)) {
    Reject(absl::StrCat("--", flag, ": '", text, "' is not a whole number"));
  }
  return static_cast<uint32_t>(InRange<int64_t>(flag, value, least, most));
}

template <class Enum>
Enum Choice(absl::string_view flag, absl::string_view text, Names names) {
  const auto* found = std::find(names.begin(), names.end(), text);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  Reject(absl::StrCat("--", flag, ": '", text, "' is not one of ", absl::StrJoin(names, ", ")));
}

// The items of a list flag, each read by `parse(flag name, item, arguments...)`.
template <class T, class... Arguments>
std::vector<T> List(const absl::Flag<std::string>& flag,
                    T (*parse)(absl::string_view, absl::string_view, Arguments...),
                    Arguments... arguments) {
  std::vector<T> values;
  for (const absl::string_view item : absl::StrSplit(absl::GetFlag(flag), ',')) {
    values.push_back(parse(absl::GetFlagReflectionHandle(flag).Name(), item, arguments...));
  }
  return values;
}

std::vector<Operation> Mix() {
  std::vector<Operation> mix;
  for (const absl::string_view item : absl::StrSplit(absl::GetFlag(FLAGS_mix), ',')) {
    const std::vector<absl::string_view> parts = absl::StrSplit(item, ':');
    if (parts.size() != 2) Reject(absl::StrCat("--mix: '", item, "' is not operation:weight"));
    mix.insert(mix.end(), Number("mix", parts[1], 0, 1000),
               Choice<Operation>("mix", parts[0], kOperationNames));
  }
  if (std::none_of(mix.begin(), mix.end(), [](Operation o) { return o <= Operation::kPeriodic; })) {
    Reject("--mix: schedule or periodic needs a weight");
  }
  return mix;
}

template <class Enum>
absl::string_view NameOf(Enum value, Names names) {
  return names.begin()[static_cast<size_t>(value)];
}

}  // namespace

std::string Setup::ToString() const {
  return absl::StrCat("--driver=", NameOf(driver, kDrivers), " --queue=", NameOf(queue, kQueues),
                      " --executor=", NameOf(executor, kExecutors), " --buckets=", buckets,
                      " --timers=", timers, " --max_pending_percent=", max_pending_percent,
                      " --spare_threads=", spare_threads);
}

Flags Flags::Parse(int argc, char** argv) {
  absl::FlagsUsageConfig help;
  help.contains_help_flags = [](absl::string_view file) { return absl::EndsWith(__FILE__, file); };
  help.normalize_filename = [](absl::string_view file) {
    return std::string(absl::EndsWith(__FILE__, file) ? "tools/stress/flags.cc" : file);
  };
  absl::SetFlagsUsageConfig(help);
  absl::SetProgramUsageMessage(kUsage);
  const std::vector<char*> rest = absl::ParseCommandLine(argc, argv);
  if (rest.size() > 1) Reject(absl::StrCat("unexpected argument '", rest[1], "'"));

  Flags flags;
  flags.seconds = InRange("seconds", absl::GetFlag(FLAGS_seconds), 0.001, 1e7);
  flags.round_seconds = InRange("round_seconds", absl::GetFlag(FLAGS_round_seconds), 0.001, 1e7);
  flags.hang_seconds = InRange("hang_seconds", absl::GetFlag(FLAGS_hang_seconds), 1.0, 1e7);
  flags.threads = InRange("threads", absl::GetFlag(FLAGS_threads), 1U, 1024U);
  flags.seed = absl::GetFlag(FLAGS_seed);
  flags.json = absl::GetFlag(FLAGS_json);
  flags.mix = Mix();
  flags.faults = List(FLAGS_faults, Choice<Fault>, kFaults);
  flags.drivers = List(FLAGS_driver, Choice<Driver>, kDrivers);
  flags.queues = List(FLAGS_queue, Choice<QueueKind>, kQueues);
  flags.executors = List(FLAGS_executor, Choice<Executor>, kExecutors);
  flags.buckets = List(FLAGS_buckets, Number, 0U, 1024U);
  flags.timers = List(FLAGS_timers, Number, 2U, 4'000'000U);
  flags.max_pending_percents = List(FLAGS_max_pending_percent, Number, 0U, 99U);
  flags.spare_threads = List(FLAGS_spare_threads, Number, 0U, 32U);
  return flags;
}

bool Flags::Injects(Fault fault) const {
  return std::find(faults.begin(), faults.end(), fault) != faults.end();
}

}  // namespace timer_thread::stress
