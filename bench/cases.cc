#include "bench/cases.h"

#include <algorithm>
#include <array>
#include <thread>
#include <utility>

namespace bench {
namespace {

constexpr size_t kMillion = 1'000'000;

// Contenders for the cases that would take too long with all of them.
const std::vector<std::string> kUsAndBrpc = {"ours", "brpc"};
const std::vector<std::string> kFastest = {"ours",           "brpc",     "compat", "std_heap",
                                           "intrusive_heap", "libevent", "floor"};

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

// A cancel and a ScheduleAfter, as a user writes them.
void AddRealCalls(Table& table) {
  const auto add = [&](const char* name, std::vector<std::string> only = {}) -> Case& {
    Case& c = table.Add(std::string("real/") + name);
    c.only = std::move(only);
    c.repetitions = 15;  // A neighbour's load moves one run by a quarter, and at 131k threefold.
    c.timeout = kLongTimeout;
    c.read_clock = true;
    c.brpc_tick = 50 * kMs;
    return c;
  };
  add("1024");
  Case& large = add("131k");
  large.live = size_t{1} << 17;
  large.duration = 300 * kMs;
  Case& million = add("1M", kFastest);
  million.only.insert(million.only.end(), {"folly_wheel", "intrusive_wheel"});
  million.live = kMillion;
  million.duration = 800 * kMs;
  add("shared_ptr", {"ours"}).callable = Callable::kShared;
  add("shared_ptr_and_words", {"ours"}).callable = Callable::kSharedAndWords;
  add("max_pending", {"ours"}).max_pending = kMillion;
  add("near_max_pending", {"ours"}).max_pending = 1200;
  add("executor", {"ours"}).executor = true;
  add("10ms", kFastest).timeout = 10 * kMs;
  add("hand_off", kFastest).workload = Workload::kHandOff;
}

// The same with the deadline given.
void AddRequests(Table& table) {
  for (const size_t threads : {1U, 2U, 64U}) {
    Case& c = table.Add("request/threads:" + std::to_string(threads));
    c.threads = threads;
    if (threads > 2) c.duration = 400 * kMs;  // Several turns on a core for each.
  }
  table.Add("request/hand_off", Workload::kHandOff);

  const auto add = [&](const char* name) -> Case& {
    Case& c = table.Add(std::string("request/") + name);
    c.only = kFastest;
    return c;
  };
  Case& erased = add("type_erased");
  erased.callable = Callable::kTypeErased;
  erased.only = {"ours"};
  Case& three = add("three_threads");
  three.repetitions = 5;
  three.threads = 3;
  three.live = 4096;
  three.timeout = kLongTimeout;
  three.tick = 3 * kMs;
  add("paced").paced = true;
  add("131k").live = size_t{1} << 17;
  add("descending").deadlines = Deadlines::kDescending;
  Case& beside = add("tick_and_far");
  beside.tick = kMs;
  beside.far_timers = 1;
  Case& backlog = add("beside_1M");
  backlog.only = kUsAndBrpc;
  backlog.timeout = 10 * kMs;
  backlog.far_timers = kMillion;
  add("random_deadlines").deadlines = Deadlines::kRandom;
  add("expiring").expiring = true;
  Case& keep_alives = add("keep_alives");
  keep_alives.live = kMillion;
  keep_alives.timeout = kLongTimeout;
  keep_alives.duration = 400 * kMs;
  keep_alives.reset = true;
  Case& short_threads = add("short_threads");
  short_threads.workload = Workload::kShortThreads;
  short_threads.live = 16;
  short_threads.requests = 300;
}

void AddMemory(Table& table) {
  const auto add = [&](const std::string& name, Workload workload,
                       std::vector<std::string> only) -> Case& {
    Case& c = table.Add("memory/" + name, workload);
    c.only = std::move(only);
    c.timeout = kLongTimeout;
    c.requests = 10 * kMillion;
    c.duration = 1500 * kMs;  // Cuts a slow contender short, which only flatters it.
    return c;
  };
  add("churn", Workload::kChurnMemory, {});
  for (const int ms : {1, 10, 100}) {
    add("churn/wakeup:" + std::to_string(ms), Workload::kChurnMemory, {"brpc"}).brpc_wakeup_ms = ms;
  }
  Case& beside = add("tick_and_far", Workload::kChurnMemory, kUsAndBrpc);
  beside.tick = kMs;
  beside.far_timers = 1;

  for (const Nanos timeout : {100 * kMs, kLongTimeout}) {
    Case& c = add(timeout == kLongTimeout ? "bursts_30s" : "bursts", Workload::kBursts, kUsAndBrpc);
    c.threads = 16;
    c.live = kMillion;
    c.timeout = timeout;
    c.duration = 4 * kSec;
  }
  add("live:1M", Workload::kBursts, {}).live = kMillion;
  Case& most = add("live:10M", Workload::kBursts, kUsAndBrpc);
  most.live = 10 * kMillion;
  most.repetitions = 15;  // The price of its page faults varies twofold.
  for (const auto& [name, live] : {std::pair{"131k", size_t{1} << 17}, {"1M", kMillion}}) {
    Case& c = add(std::string("churn:") + name, Workload::kChurnMemory, kUsAndBrpc);
    c.live = live;
    c.requests = 4 * kMillion;
    c.duration = 10 * kSec;
    c.brpc_wakeup_ms = 1;
  }

  for (const int ms : {0, 1}) {
    Case& c = ms == 0 ? add("outage", Workload::kOutage, kUsAndBrpc)
                      : add("outage/wakeup:1", Workload::kOutage, {"brpc"});
    c.brpc_wakeup_ms = ms;
    c.repetitions = 1;
    c.paced = true;
    c.requests = 2 * kMillion;
    c.spread = kSec;         // The ordinary traffic before the outage, and again after it.
    c.duration = 30 * kSec;  // From its end.
  }
}

void AddLateness(Table& table) {
  table.Add("lateness/idle", Workload::kIdleLateness).duration = 300 * kMs;
  Case& spinning = table.Add("lateness/spin", Workload::kIdleLateness);
  spinning.duration = 300 * kMs;
  spinning.spin = 100 * kUs;
  spinning.only = {"ours"};

  const auto add_storm = [&](const char* name, Nanos spread,
                             std::vector<std::string> only) -> Case& {
    Case& c = table.Add(std::string("lateness/") + name, Workload::kStorm);
    c.timeout = only.empty() ? kSec : 500 * kMs;  // Until the first deadline: time to arm them all.
    c.only = std::move(only);
    c.live = kMillion;
    c.spread = spread;
    return c;
  };
  add_storm("storm", kSec, {}).repetitions = 15;  // One run's p99 can be four times another's.
  add_storm("storm_far_first", kSec, kUsAndBrpc).far_timers = 1;
  Case& one_deadline = add_storm("one_deadline", 0, kFastest);
  one_deadline.repetitions = 15;
  one_deadline.timeout = kSec;
  Case& executor = add_storm("executor", 0, kUsAndBrpc);
  executor.workload = Workload::kExecutorStorm;
  executor.executor = true;
  executor.timeout = kSec;

  Case& busy = table.Add("lateness/busy", Workload::kBusyLateness);
  busy.only = kFastest;
  busy.threads = 64;
  busy.duration = kSec;

  Case& scattered = table.Add("lateness/scattered", Workload::kScattered);
  scattered.only = kUsAndBrpc;
  scattered.live = 8 * kMillion;
  scattered.timeout = 1500 * kMs;
  scattered.spread = 500 * kMs;
  scattered.duration = 1500 * kMs;

  for (const size_t threads : {0U, 1U}) {
    Case& c = table.Add("lateness/low_priority:" + std::to_string(threads), Workload::kLowPriority);
    c.only = {"ours"};
    c.threads = threads;
    c.live = 100'000;
    c.duration = 1500 * kMs;
  }
}

void AddBuckets(Table& table, bool smoke) {
  const size_t most_threads = smoke ? 4 : std::max(64U, 4 * std::thread::hardware_concurrency());
  for (const Workload workload : {Workload::kChurn, Workload::kHandOff}) {
    for (const size_t buckets : {1U, 2U, 4U, 16U, 64U}) {
      for (size_t threads = 1; threads <= most_threads; threads *= threads < 4 ? 2 : 4) {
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

void AddModel(Table& table, bool smoke) {
  for (const std::string kind : {"own", "foreign", "max_pending", "executor"}) {
    for (const size_t cores : {2U, 8U, 32U, 128U, 256U}) {
      if (smoke && cores > 8) continue;
      // In buckets for each core. The last is the default, up to 256 cores.
      for (const auto& [share, buckets] :
           {std::pair("quarter", (cores + 3) / 4), {"one", cores}, {"four", 4 * cores}}) {
        Case& c = table.Add("model/" + kind + "/" + share + "/cores:" + std::to_string(cores),
                            Workload::kModel);
        c.only = {"model"};
        c.repetitions = 1;
        c.threads = cores;
        c.buckets = buckets;
        c.live = 256;
        c.timeout = kLongTimeout;
        c.duration = 2 * kMs;
        c.foreign = kind == "foreign";
        c.max_pending = kind == "max_pending" ? kMillion : 0;
        c.executor = c.expiring = kind == "executor";
      }
    }
  }
}

void AddFrameworks(Table& table) {
  const auto add = [&](const std::string& name, const char* contender, Through through,
                       Workload workload = Workload::kChurn) -> Case& {
    Case& c = table.Add(name, workload);
    c.only = {contender};
    c.through = through;
    c.repetitions = 5;
    c.timeout = kLongTimeout;
    return c;
  };
  add("asio/steady_timer", "asio_loop", Through::kFramework);
  add("asio/sleep", "asio_loop", Through::kAdapter);
  add("asio/scheduler", "asio_loop", Through::kScheduler);

  for (const Through through : {Through::kFramework, Through::kAdapter}) {
    const std::string engine = through == Through::kFramework ? "/own" : "/ours";
    add("grpc/timers" + engine, "grpc_calls", through);
    add("grpc/calls" + engine, "grpc_calls", through, Workload::kGrpcCalls).duration = 2 * kSec;
    Case& deadline = add("grpc/deadline" + engine, "grpc_calls", through, Workload::kIdleLateness);
    deadline.live = 200;
    deadline.timeout = 5 * kMs;
    Case& storm = add("grpc/storm" + engine, "grpc_calls", through, Workload::kStorm);
    storm.repetitions = 3;
    storm.live = 100'000;
    storm.timeout = 25 * kSec;  // Time to start them all.
  }
}

void AddUpkeep(Table& table) {
  const auto add = [&](const char* name, size_t live, Nanos spread) -> Case& {
    Case& c = table.Add(std::string("upkeep/") + name, Workload::kUpkeep);
    c.live = live;
    c.spread = spread;
    c.timeout = 2500 * kMs;  // Until the first deadline: time to arm them all, and to sort them.
    return c;
  };
  add("cancelled", 10 * kMillion, 200 * kMs);
  add("moved", 10 * kMillion, 200 * kMs).reset = true;
  add("one_deadline", 8 * kMillion, 0);
  Case& quiet = add("quiet", 10 * kMillion, 200 * kMs);
  quiet.duration = 30 * kSec;  // For the memory to go back.
  quiet.repetitions = 1;
}

void AddParts(Table& table) {
  // In the order of QueueKind.
  const std::array<std::string, 5> queues = {"heap", "tree", "list", "hashed_wheel",
                                             "hierarchical_wheel"};
  for (size_t queue = 0; queue < queues.size(); ++queue) {
    for (const size_t live : {size_t{100}, size_t{10'000}, kMillion, 10 * kMillion}) {
      if (queues[queue] == "list" && live > 10'000) continue;
      if (queues[queue] == "tree" && live > kMillion) continue;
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
  AddRealCalls(table);
  AddRequests(table);
  AddMemory(table);
  AddLateness(table);
  AddBuckets(table, smoke);
  AddModel(table, smoke);
  AddFrameworks(table);
  AddUpkeep(table);
  AddParts(table);
  for (Case& c : table.cases) {
    if (c.workload >= Workload::kQueue) c.only = {"parts"};
    if (!smoke) continue;
    c.live = std::min<size_t>(c.live, c.threads > 8 ? 16 : 512);
    c.far_timers = std::min(c.far_timers, c.live);
    c.requests = std::min<uint64_t>(c.requests, 2048);
    c.duration = 3 * kMs;
    if (c.timeout != kLongTimeout) c.timeout = std::min(c.timeout, 3 * kMs);
    c.brpc_tick = std::min(c.brpc_tick, kMs);
    c.spread = std::min(c.spread, 3 * kMs);
  }
  return table.cases;
}

}  // namespace bench
