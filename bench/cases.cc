#include "bench/cases.h"

#include <algorithm>
#include <array>
#include <utility>

#include "bench/cpus.h"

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

  // Adds a copy of the last case that had rivals, as CASE/`name`, for our timer alone. The caller
  // then changes one option in it.
  Case& Vary(std::string name) {
    Case varied = *std::find_if(cases.rbegin(), cases.rend(),
                                [](const Case& c) { return c.contenders != kOurs; });
    varied.name += "/" + std::move(name);
    varied.contenders = kOurs;
    return cases.emplace_back(std::move(varied));
  }

  std::vector<Case> cases;
};

Case& AddRequestCase(Table& table, std::string name, Workload workload, Names contenders) {
  Case& c = table.Add(std::move(name), workload, std::move(contenders));
  // brpc is cheapest when it never wakes, but in a tight loop it would then need gigabytes.
  c.brpc_wakeup_ms = workload == Workload::kServer ? 0 : 50;
  // A server's cost is mostly cache misses, and on a shared host it varies threefold between runs.
  c.repetitions = 21;
  c.other_repetitions = workload == Workload::kServer ? 21 : 7;
  return c;
}

void AddOneThread(Table& table) {
  AddRequestCase(table, "server/1024", Workload::kServer, kAll);
  table.Vary("c_api").use = Use::kCApi;
  table.Vary("reschedule").use = Use::kReschedule;
  table.Vary("shared_ptr").use = Use::kSharedPtr;
  AddRequestCase(table, "server/131k", Workload::kServer, kAll).live = k131k;

  AddRequestCase(table, "loop/1024", Workload::kChurn, kAll).duration = 100 * kMs;
  table.Vary("shared_ptr").use = Use::kSharedPtr;
  table.Vary("max_pending").max_pending = kMillion;
  AddRequestCase(table, "loop/131k", Workload::kChurn, kAll).live = k131k;
  Case& million = AddRequestCase(table, "loop/1M", Workload::kChurn, kAll);
  million.live = kMillion;
  million.duration = 500 * kMs;
  million.repetitions = 5;
  million.other_repetitions = 3;
}

void AddManyThreads(Table& table) {
  const auto on_each_core = [&](const std::string& name, Workload workload, size_t live) {
    Case& c =
        AddRequestCase(table, "cores/" + name + "/" + std::to_string(live), workload, kWithFloor);
    c.threads = CpuCount();
    c.pinned = true;
    c.live = live;
    if (workload == Workload::kServer) c.repetitions = c.other_repetitions = 41;  // The headline.
  };
  on_each_core("server", Workload::kServer, 4096);
  table.Vary("spare").spare_threads = 1;
  on_each_core("loop", Workload::kChurn, 1024);
  on_each_core("loop", Workload::kChurn, 4096);
  table.Vary("spare").spare_threads = 1;
  on_each_core("loop", Workload::kChurn, 16'384);

  Case& many = AddRequestCase(table, "threads/64", Workload::kChurn, kWithFloor);
  many.threads = 64;
  many.duration = 400 * kMs;  // Several time slices for each thread.
  many.other_repetitions = 3;
  AddRequestCase(table, "threads/hand_off", Workload::kHandOff, kWithFloor).other_repetitions = 3;
}

// `in_flight` is the total for the process, and is divided among the threads.
void AddSweepPoint(Table& table, const std::string& panel, Workload workload, size_t threads,
                   size_t in_flight) {
  Case& c = AddRequestCase(table, "sweep/" + panel + "/" + std::to_string(in_flight), workload,
                           kUsAndBrpc + Names{"compat", "intrusive_heap", "floor"});
  c.threads = threads;
  c.pinned = threads > 1 && threads == CpuCount();
  c.live = std::max<size_t>(in_flight / threads, 1);
  // Long enough to replace about all timers once, and so to include the reuse of their memory.
  c.duration = 50 * kMs + static_cast<Nanos>(in_flight) * 150;
  c.settle = 3 * kMs;
  c.repetitions = in_flight <= 100'000 ? 3 : 1;
  c.other_repetitions = 1;
  table.Vary("group").use = Use::kGroup;
  table.Vary("c_api").use = Use::kCApi;
}

void AddSweep(Table& table, bool smoke) {
  for (const size_t in_flight :
       {64U, 300U, 1000U, 3000U, 8192U, 30'000U, 100'000U, 300'000U, 1'000'000U}) {
    const size_t cores = CpuCount();
    AddSweepPoint(table, "cores/any", Workload::kAnyThread, cores, in_flight);
    if (smoke) return;
    AddSweepPoint(table, "cores/same", Workload::kChurn, cores, in_flight);
    AddSweepPoint(table, "one/same", Workload::kChurn, 1, in_flight);
    AddSweepPoint(table, "8x/any", Workload::kAnyThread, 8 * cores, in_flight);
    AddSweepPoint(table, "8x/same", Workload::kChurn, 8 * cores, in_flight);
  }
}

void AddFiring(Table& table, bool smoke) {
  for (const int thousands : {5, 30, 100, 300}) {
    if (smoke && thousands != 100) continue;
    Case& c = table.Add("firing/" + std::to_string(thousands) + "k", Workload::kStream, kWithFloor);
    c.rate = thousands * 1000;
    c.timeout = 20 * kMs;
    c.duration = 300 * kMs;
    c.repetitions = 11;
    c.other_repetitions = 7;
    if (thousands <= 100) table.Vary("spare").spare_threads = 1;
    if (thousands == 100) table.Vary("unspaced").spaced_wakeups = false;
  }
}

void AddLateness(Table& table) {
  table.Add("lateness/lone", Workload::kLone, kWithFloor).duration = 300 * kMs;
  table.Vary("spin").spin = 100 * kUs;

  const auto add_busy = [&](const std::string& name, Workload workload, const Names& contenders,
                            size_t threads_per_core, double rate) -> Case& {
    Case& c = table.Add("lateness/" + name, workload, contenders);
    c.threads = threads_per_core * CpuCount();
    c.rate = rate;
    c.timeout = 400 * kMs;
    c.duration = kSec;
    c.other_repetitions = 1;
    return c;
  };
  add_busy("busy_cores", Workload::kBusyCores, kWithFloor, 8, 700).duration = 2500 * kMs;
  table.Vary("long_slice").short_slice = false;
  table.Vary("spare").spare_threads = 1;
  add_busy("busy_dense", Workload::kBusyCores, kUsAndBrpc, 2, 20'000);
  table.Vary("spare").spare_threads = 1;
  Case& arming = add_busy("busy_arming", Workload::kArmedByBusyThreads, kUsAndBrpc, 4, 3000);
  arming.timeout = 10 * kMs;
  arming.lead_in = 200 * kMs;  // For the kernel to spread the threads over the cores.
  table.Vary("spare").spare_threads = 1;

  Case& blocked = table.Add("lateness/beside_blocked", Workload::kBesideBlocked, kWithThreads);
  blocked.other_repetitions = 1;
  blocked.rate = 3000;
  blocked.timeout = 20 * kMs;
  blocked.duration = 200 * kMs;
  table.Vary("spare").spare_threads = 1;

  Case& idle = table.Add("idle", Workload::kIdle, kUsAndBrpc);
  idle.duration = kSec;
  idle.repetitions = 1;
  table.Vary("spare").spare_threads = 1;

  const auto add_storm = [&](const char* name, Nanos spread) -> Case& {
    Case& c = table.Add(name, Workload::kStorm, kWithThreads);
    c.live = kMillion;
    c.timeout = kSec;  // Until the first deadline: time to arm them all.
    c.spread = spread;
    c.other_repetitions = 1;
    return c;
  };
  add_storm("lateness/storm", kSec);
  table.Vary("long_slice").short_slice = false;
  add_storm("lateness/one_deadline", 0);

  Case& beside = table.Add("lateness/beside_churn", Workload::kBesideChurn, kWithThreads);
  beside.threads = 64;
  beside.timeout = 100 * kMs;
  beside.duration = kSec;
  beside.other_repetitions = 1;
}

// Memory hardly differs between runs, so most of these run once.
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
  outage.lead_in = 500 * kMs;   // The ordinary traffic before the outage, and again after it.
  outage.duration = 30 * kSec;  // From the end of the outage to the last reading.

  Case& survivors = add("survivors", Workload::kSurvivors, kUsAndBrpc);
  survivors.live = 2 * kMillion;
  survivors.duration = 30 * kSec;
}

void AddModel(Table& table, bool smoke) {
  for (const size_t cores : {2U, 8U, 32U, 128U}) {
    if (smoke && cores != 8) continue;
    const auto add = [&](const std::string& kind, size_t live = 256) -> Case& {
      Case& c = table.Add("model/" + kind + "/cores:" + std::to_string(cores), Workload::kModel,
                          {"model"});
      c.repetitions = 1;
      c.threads = cores;
      c.buckets = 4 * cores;
      c.live = live;
      // A request takes about 1 µs, so each core replaces at least as many as it has in flight.
      c.duration = std::max(2 * kMs, static_cast<Nanos>(live) * kUs);
      return c;
    };
    add("own");
    add("own/4096", 4096);
    if (cores <= 32) add("own/16384", 16'384);
    add("own/bucket_each").buckets = cores;
    add("own/bucket_for_four").buckets = (cores + 3) / 4;
    add("max_pending").max_pending = kMillion;
    add("foreign").foreign = true;
    add("executor").executor = true;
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
    Case& busy = add("busy", Workload::kBusyCores);
    busy.threads = 2 * CpuCount();
    busy.live = 500;
    busy.timeout = 2 * kMs;
    if (our_engine) table.Vary("spare").spare_threads = 1;
    table.cases.back().contenders = {"grpc_calls"};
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
      c.repetitions = 15;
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
  AddOneThread(table);
  AddManyThreads(table);
  AddSweep(table, smoke);
  AddFiring(table, smoke);
  AddLateness(table);
  AddMemory(table);
  AddModel(table, smoke);
  AddGrpc(table);
  AddParts(table);
  if (!smoke) return table.cases;
  for (Case& c : table.cases) {
    c.live = std::min<size_t>(c.live, c.threads > 8 ? 16 : 512);
    c.requests = std::min<uint64_t>(c.requests, 2048);
    c.duration = 3 * kMs;
    c.settle = kMs;
    c.brpc_wakeup_ms = std::min(c.brpc_wakeup_ms, 1);
    if (c.timeout != kLongTimeout) c.timeout = std::min(c.timeout, 3 * kMs);
    c.spread = std::min(c.spread, 3 * kMs);
    c.lead_in = std::min(c.lead_in, 3 * kMs);
  }
  return table.cases;
}

}  // namespace bench
