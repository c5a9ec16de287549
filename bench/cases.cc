#include "bench/cases.h"

#include <algorithm>
#include <array>
#include <thread>
#include <utility>

namespace bench {
namespace {

constexpr size_t kMillion = 1'000'000;
constexpr size_t k131k = size_t{1} << 17;

using Names = std::vector<std::string>;

Names operator+(Names names, const Names& more) {
  names.insert(names.end(), more.begin(), more.end());
  return names;
}

const Names kOurs = {"ours"};
const Names kUsAndBrpc = {"ours", "brpc"};
const Names kWithThreads = kUsAndBrpc + Names{"std_heap", "intrusive_heap", "libevent"};
const Names kWithFloor = kWithThreads + Names{"floor"};
const Names kAll = kWithFloor + Names{"compat", "intrusive_wheel", "folly_wheel"};

class Table {
 public:
  // The result is valid until the next call.
  Case& Add(std::string name, Workload workload, Names contenders) {
    Case& added = cases.emplace_back();
    added.name = std::move(name);
    added.workload = workload;
    added.contenders = std::move(contenders);
    return added;
  }

  // The last case that had rivals, again for our timer alone, to be given another option.
  Case& Vary(std::string name) {
    Case varied = *std::find_if(cases.rbegin(), cases.rend(),
                                [](const Case& c) { return c.contenders != kOurs; });
    varied.name += "/" + std::move(name);
    varied.contenders = kOurs;
    return cases.emplace_back(std::move(varied));
  }

  std::vector<Case> cases;
};

void AddRequests(Table& table) {
  const auto add = [&](const char* name, Workload workload, const Names& contenders) -> Case& {
    Case& c = table.Add(name, workload, contenders);
    // brpc is cheapest when it never wakes, but in a tight loop it would then need gigabytes.
    c.brpc_wakeup_ms = workload == Workload::kServer ? 0 : 50;
    c.repetitions = 5;
    return c;
  };
  const auto add_server = [&](const char* name, size_t live) {
    Case& c = add(name, Workload::kServer, kAll);
    c.live = live;
    c.requests = 20'000;
    c.repetitions = 7;
  };
  add_server("server/1024", 1024);
  table.Vary("c_api").use = Use::kCApi;
  table.Vary("reschedule").use = Use::kReschedule;
  table.Vary("shared_ptr").use = Use::kSharedPtr;
  add_server("server/131k", k131k);

  add("loop/1024", Workload::kChurn, kAll).duration = 100 * kMs;
  table.Vary("shared_ptr").use = Use::kSharedPtr;
  table.Vary("max_pending").max_pending = kMillion;
  add("loop/131k", Workload::kChurn, kAll).live = k131k;
  Case& million = add("loop/1M", Workload::kChurn, kAll);
  million.live = kMillion;
  million.duration = 800 * kMs;
  million.repetitions = 3;
  million.other_repetitions = 1;

  const Names threaded = kWithFloor + Names{"compat"};
  add("threads/2", Workload::kChurn, threaded).threads = 2;
  Case& many = add("threads/64", Workload::kChurn, threaded);
  many.threads = 64;
  many.duration = 400 * kMs;  // Several turns on a core for each.
  many.other_repetitions = 1;
  add("threads/hand_off", Workload::kHandOff, threaded).other_repetitions = 1;
}

void AddFiring(Table& table) {
  for (const int thousands : {5, 30, 100, 300}) {
    Case& c = table.Add("firing/" + std::to_string(thousands) + "k", Workload::kStream, kWithFloor);
    c.rate = thousands * 1000;
    c.timeout = 20 * kMs;
    c.duration = 300 * kMs;
    c.repetitions = 5;
    if (thousands == 100) table.Vary("unspaced").spaced_wakeups = false;
  }
}

void AddLateness(Table& table) {
  table.Add("lateness/lone", Workload::kLone, kWithFloor).duration = 300 * kMs;
  table.Vary("spin").spin = 100 * kUs;

  Case& busy = table.Add("lateness/busy_cores", Workload::kBusyCores, kWithFloor);
  busy.threads = size_t{8} * std::thread::hardware_concurrency();
  busy.rate = 700;
  busy.timeout = 400 * kMs;
  busy.duration = 2500 * kMs;
  busy.other_repetitions = 1;
  table.Vary("long_slice").short_slice = false;

  const auto add_storm = [&](const char* name, Nanos spread) -> Case& {
    Case& c = table.Add(name, Workload::kStorm, kWithThreads);
    c.live = kMillion;
    c.timeout = kSec;  // Until the first deadline: time to arm them all.
    c.spread = spread;
    return c;
  };
  add_storm("lateness/storm", kSec);
  table.Vary("long_slice").short_slice = false;
  add_storm("lateness/one_deadline", 0).other_repetitions = 1;

  Case& beside = table.Add("lateness/beside_churn", Workload::kBesideChurn, kWithThreads);
  beside.threads = 64;
  beside.timeout = 100 * kMs;
  beside.duration = kSec;
  beside.other_repetitions = 1;
}

// These figures hardly differ between runs.
void AddMemory(Table& table) {
  const auto add = [&](const char* name, Workload workload, const Names& contenders) -> Case& {
    Case& c = table.Add(std::string("memory/") + name, workload, contenders);
    c.repetitions = c.other_repetitions = 1;
    c.brpc_wakeup_ms = 1;
    return c;
  };
  Case& live = add("live", Workload::kLive, kWithThreads);
  live.live = kMillion;
  live.repetitions = live.other_repetitions = 3;  // Its CPU is published too.
  live.brpc_wakeup_ms = 0;

  for (const auto& [name, in_flight] :
       {std::pair("churn:1024", size_t{1024}), {"churn:131k", k131k}, {"churn:1M", kMillion}}) {
    Case& c = add(name, Workload::kChurnMemory, kWithThreads);
    c.live = in_flight;
    c.requests = 3 * kMillion;
  }

  Case& outage = add("outage", Workload::kOutage, kUsAndBrpc);
  outage.paced = true;
  outage.requests = 2 * kMillion;
  outage.spread = 500 * kMs;    // The ordinary traffic before the outage, and again after it.
  outage.duration = 30 * kSec;  // From its end.

  Case& survivors = add("survivors", Workload::kSurvivors, kUsAndBrpc);
  survivors.live = 2 * kMillion;
  survivors.duration = 30 * kSec;
}

void AddBuckets(Table& table, bool smoke) {
  const size_t most_threads = smoke ? 4 : std::max(64U, 4 * std::thread::hardware_concurrency());
  for (const Workload workload : {Workload::kChurn, Workload::kHandOff}) {
    for (const size_t buckets : {1U, 4U, 16U, 64U}) {
      for (size_t threads = 1; threads <= most_threads; threads *= threads < 4 ? 2 : 4) {
        const std::string canceller = workload == Workload::kChurn ? "same" : "other";
        Case& c = table.Add("buckets/" + canceller + "/buckets:" + std::to_string(buckets) +
                                "/threads:" + std::to_string(threads),
                            workload, kOurs);
        c.buckets = buckets;
        c.threads = threads;
        c.duration = 100 * kMs;
      }
    }
  }
}

void AddModel(Table& table, bool smoke) {
  for (const std::string kind : {"own", "foreign", "max_pending", "executor"}) {
    for (const size_t cores : {2U, 8U, 32U, 128U}) {
      if (smoke && cores > 8) continue;
      // In buckets for each core. The last is the default.
      for (const auto& [share, buckets] :
           {std::pair("quarter", (cores + 3) / 4), {"one", cores}, {"four", 4 * cores}}) {
        if (kind != "own" && buckets != 4 * cores) continue;
        Case& c = table.Add("model/" + kind + "/" + share + "/cores:" + std::to_string(cores),
                            Workload::kModel, {"model"});
        c.repetitions = 1;
        c.threads = cores;
        c.buckets = buckets;
        c.live = 256;
        c.duration = 2 * kMs;
        c.foreign = kind == "foreign";
        c.max_pending = kind == "max_pending" ? kMillion : 0;
        c.executor = c.expiring = kind == "executor";
      }
    }
  }
}

void AddGrpc(Table& table) {
  for (const bool our_engine : {false, true}) {
    const auto add = [&](const std::string& name, Workload workload) -> Case& {
      Case& c =
          table.Add("grpc/" + name + (our_engine ? "/ours" : "/own"), workload, {"grpc_calls"});
      c.our_engine = our_engine;
      return c;
    };
    add("timers", Workload::kChurn).repetitions = 5;
    Case& calls = add("calls", Workload::kGrpcCalls);
    calls.duration = kSec;
    calls.repetitions = 5;
    Case& deadline = add("deadline", Workload::kLone);
    deadline.live = 200;
    deadline.timeout = 5 * kMs;
    Case& storm = add("storm", Workload::kStorm);
    storm.live = 20'000;
    storm.timeout = 6 * kSec;  // Time to start them all.
  }
}

void AddParts(Table& table) {
  // In the order of QueueKind.
  const std::array<std::string, 5> queues = {"heap", "tree", "list", "hashed_wheel",
                                             "hierarchical_wheel"};
  for (size_t queue = 0; queue < queues.size(); ++queue) {
    for (const size_t live : {size_t{100}, size_t{10'000}, kMillion}) {
      if (queues[queue] == "list" && live > 10'000) continue;
      Case& c = table.Add("queue/" + queues[queue] + "/" + std::to_string(live), Workload::kQueue,
                          {"parts"});
      c.queue = static_cast<int>(queue);
      c.live = live;
      c.spread = 10 * kSec;
      c.duration = 50 * kMs;
    }
  }
  table.Add("idle_tracker", Workload::kIdleTracker, {"parts"}).live = kMillion;
}

}  // namespace

std::vector<Case> AllCases(bool smoke) {
  Table table;
  AddRequests(table);
  AddFiring(table);
  AddLateness(table);
  AddMemory(table);
  AddBuckets(table, smoke);
  AddModel(table, smoke);
  AddGrpc(table);
  AddParts(table);
  if (!smoke) return table.cases;
  for (Case& c : table.cases) {
    c.live = std::min<size_t>(c.live, c.threads > 8 ? 16 : 512);
    c.requests = std::min<uint64_t>(c.requests, c.workload == Workload::kServer ? 200 : 2048);
    c.duration = 3 * kMs;
    if (c.timeout != kLongTimeout) c.timeout = std::min(c.timeout, 3 * kMs);
    c.spread = std::min(c.spread, 3 * kMs);
  }
  return table.cases;
}

}  // namespace bench
