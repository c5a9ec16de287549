#include "bench/model/machine.h"

#include <array>
#include <bitset>
#include <queue>
#include <unordered_map>
#include <utility>
#include <vector>

#include "tests/explore/fiber.h"

namespace bench::model {
namespace {

using timer_thread::explore::Fiber;

// In nanoseconds. They matter only relative to the work between requests, which decides how often
// two threads meet at a lock.
constexpr Nanos kHit = 2;
constexpr Nanos kTransfer = 80;

struct Core {
  std::function<void()> body;
  timer_thread::internal::ThreadState thread;
  Nanos now = 0;
  Fiber fiber;
};

struct Line {
  std::bitset<kMaxCores> holders;
  uint64_t transfers = 0;
  const char* last_writer = "";
};

std::array<Core, kMaxCores> cores;
size_t core_count = 0;
size_t current = 0;

using Turn = std::pair<Nanos, size_t>;
std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;  // Of all cores but `current`.

std::unordered_map<uintptr_t, Line> lines;

Line& LineOf(const void* address) { return lines[reinterpret_cast<uintptr_t>(address) / 64]; }

void AddCore(std::function<void()> body) {
  Core& core = cores.at(core_count++);
  core.body = std::move(body);
  core.now = Now();
  core.fiber.Restart([] { cores[current].body(); });
}

// The caller's access takes effect when this returns.
void Charge(Line& line, bool transfer) {
  line.transfers += transfer ? 1 : 0;
  Work(transfer ? kTransfer : kHit);
}

}  // namespace

void Boot(std::function<void()> director) {
  static Fiber host;
  cores[0].now = timer_thread::internal::kSecond;
  AddCore(std::move(director));
  Fiber::Switch(host, cores[0].fiber);
}

void StartCore(std::function<void()> body) {
  turns.emplace(Now(), core_count);
  AddCore(std::move(body));
}

size_t CurrentCore() { return current; }
timer_thread::internal::ThreadState& CurrentThreadState() { return cores[current].thread; }
Nanos Now() { return cores[current].now; }

void Work(Nanos time) {
  Core& core = cores[current];
  core.now += time;
  if (turns.empty() || turns.top().first >= core.now) return;
  turns.emplace(core.now, current);
  current = turns.top().second;
  turns.pop();
  Fiber::Switch(core.fiber, cores[current].fiber);
}

void Read(const void* address) {
  Line& line = LineOf(address);
  const bool transfer = !line.holders[current] && line.holders.any();
  line.holders[current] = true;
  Charge(line, transfer);
}

void Write(const void* address, const char* function) {
  Line& line = LineOf(address);
  line.holders[current] = false;
  const bool transfer = line.holders.any();
  line.holders.reset().set(current);
  line.last_writer = function;
  Charge(line, transfer);
}

Traffic TakeTraffic() {
  Traffic traffic;
  for (auto& [number, line] : lines) {
    const uint64_t transfers = std::exchange(line.transfers, 0);
    traffic.transfers += transfers;
    if (transfers <= traffic.of_hottest_line) continue;
    traffic.of_hottest_line = transfers;
    traffic.hottest_line = line.last_writer;
  }
  return traffic;
}

}  // namespace bench::model
