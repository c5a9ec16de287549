#include "bench/cases.h"

#include <algorithm>
#include <array>
#include <thread>
#include <utility>

namespace bench {
namespace {

constexpr size_t kMillion = 1'000'000;
constexpr Nanos kLongTimeout = 30 * kSec;

class Table {
 public:
  // The result is valid until the next call.
  Case& Add(std::string name, Workload workload = Workload::kChurn) {
    Case& added = cases.emplace_back();
    added.name = std::move(name);
    added.workload = workload;
    return added;
  }

  std::vector<Case> cases;
};

void AddRequests(Table& table) {
  for (const size_t threads : {1U, 2U, 64U}) {
    Case& c = table.Add("request/threads:" + std::to_string(threads));
    c.threads = threads;
    if (threads > 2) c.duration = 500 * kMs;  // Several turns on a core for each.
  }
  Case& erased = table.Add("request/type_erased");
  erased.type_erased = true;
  erased.only = {"ours"};
  table.Add("request/with_clock").read_clock = true;
  table.Add("request/paced").paced = true;
  table.Add("request/hand_off", Workload::kHandOff);
  table.Add("request/131k").live = size_t{1} << 17;
  table.Add("request/descending").deadlines = Deadlines::kDescending;
  Case& beside = table.Add("request/tick_and_far");
  beside.tick = beside.far_timer = true;
  Case& million = table.Add("request/1M");
  million.live = kMillion;
  million.duration = 600 * kMs;
  table.Add("request/random_deadlines").deadlines = Deadlines::kRandom;
  table.Add("request/expiring").expiring = true;
  Case& keep_alives = table.Add("request/keep_alives");
  keep_alives.live = kMillion;
  keep_alives.timeout = kLongTimeout;
  keep_alives.duration = 600 * kMs;
  keep_alives.reset = true;
  Case& short_threads = table.Add("request/short_threads", Workload::kShortThreads);
  short_threads.live = 16;
  short_threads.requests = 300;
}

void AddMemory(Table& table) {
  for (const bool beside : {false, true}) {
    Case& c = table.Add(beside ? "memory/tick_and_far" : "memory/churn", Workload::kChurnMemory);
    c.timeout = kLongTimeout;
    c.requests = 20 * kMillion;
    c.duration = 4 * kSec;  // Cuts a slow contender short, which only flatters it.
    c.tick = c.far_timer = beside;
  }
  const auto add_bursts = [&](const char* name, size_t threads, size_t live, Nanos timeout) {
    Case& c = table.Add(name, Workload::kBursts);
    c.threads = threads;
    c.live = live;
    c.timeout = timeout;
    c.duration = 4 * kSec;
    if (live > kMillion) c.only = {"ours", "brpc"};
  };
  add_bursts("memory/bursts", 16, kMillion, 100 * kMs);
  add_bursts("memory/bursts_30s", 16, kMillion, kLongTimeout);
  add_bursts("memory/live:1M", 1, kMillion, kLongTimeout);
  add_bursts("memory/live:10M", 1, 10 * kMillion, kLongTimeout);
}

void AddLateness(Table& table) {
  table.Add("lateness/idle", Workload::kIdleLateness).duration = 400 * kMs;
  Case& spinning = table.Add("lateness/spin", Workload::kIdleLateness);
  spinning.duration = 400 * kMs;
  spinning.spin = 100 * kUs;
  spinning.only = {"ours"};

  const auto add_storm = [&](const char* name, Nanos spread, bool far_timer) {
    Case& c = table.Add(name, Workload::kStorm);
    c.live = kMillion;
    c.timeout = kSec;  // Until the first deadline: time to arm them all.
    c.spread = spread;
    c.far_timer = far_timer;
  };
  add_storm("lateness/storm", kSec, false);
  add_storm("lateness/storm_far_first", kSec, true);
  add_storm("lateness/one_deadline", 0, false);

  Case& busy = table.Add("lateness/busy", Workload::kBusyLateness);
  busy.threads = 64;
  busy.duration = 1500 * kMs;
}

void AddBuckets(Table& table) {
  const size_t most_threads = std::max(64U, 2 * std::thread::hardware_concurrency());
  for (const Workload workload : {Workload::kChurn, Workload::kHandOff}) {
    for (const size_t buckets : {1U, 2U, 4U, 8U, 13U, 16U, 32U, 64U, 256U}) {
      for (size_t threads = 1; threads <= most_threads; threads *= 2) {
        const std::string canceller = workload == Workload::kChurn ? "same" : "other";
        Case& c = table.Add("buckets/" + canceller + "/buckets:" + std::to_string(buckets) +
                                "/threads:" + std::to_string(threads),
                            workload);
        c.only = {"ours"};
        c.buckets = buckets;
        c.threads = threads;
        c.duration = 120 * kMs;
      }
    }
  }
}

void AddParts(Table& table) {
  // In the order of QueueKind.
  const std::array<std::string, 5> queues = {"heap", "tree", "list", "hashed_wheel",
                                             "hierarchical_wheel"};
  for (size_t queue = 0; queue < queues.size(); ++queue) {
    for (const size_t live : {size_t{100}, size_t{10'000}, kMillion, 10 * kMillion}) {
      if (queues[queue] == "list" && live > 10'000) continue;
      Case& c = table.Add("queue/" + queues[queue] + "/" + std::to_string(live), Workload::kQueue);
      c.queue = static_cast<int>(queue);
      c.live = live;
      c.spread = 10 * kSec;
      c.duration = 100 * kMs;
    }
  }
  table.Add("idle_tracker", Workload::kIdleTracker).live = kMillion;
}

}  // namespace

std::vector<Case> AllCases(bool smoke) {
  Table table;
  AddRequests(table);
  AddMemory(table);
  AddLateness(table);
  AddBuckets(table);
  AddParts(table);
  for (Case& c : table.cases) {
    if (c.workload >= Workload::kQueue) c.only = {"parts"};
    if (!smoke) continue;
    c.live = std::min<size_t>(c.live, c.threads > 8 ? 16 : 512);
    c.requests = std::min<uint64_t>(c.requests, 2048);
    c.duration = 3 * kMs;
    c.timeout = std::min(c.timeout, 3 * kMs);
    c.spread = std::min(c.spread, 3 * kMs);
  }
  return table.cases;
}

}  // namespace bench
