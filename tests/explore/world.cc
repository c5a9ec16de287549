#include "tests/explore/world.h"

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>
#include <utility>

#include "absl/numeric/bits.h"
#include "tests/explore/fiber.h"
#include "tests/explore/heap.h"
#include "tests/explore/search.h"

namespace timer_thread::explore {
namespace {

using ThreadSet = uint32_t;

ThreadSet Only(size_t thread) { return ThreadSet{1} << thread; }

struct Thread {
  void* (*body)(void*) = nullptr;
  void* argument = nullptr;
  internal::ThreadState state;
  uint64_t news_at_last_spin = 0;
  int leaves_to_wait = 0;  // Its MayWait objects.

  // While it is blocked.
  const void* waits_on = nullptr;  // A futex word, or a thread to join.
  Nanos wakes_at = kNever;
};

struct World {
  Search* search = nullptr;
  void (*scenario)() = nullptr;
  Monitor* monitor = nullptr;
  Nanos now = kStart;
  uint32_t steps = 0;
  bool racing = false;
  bool allocations_may_fail = false;
  bool drivers_may_freeze = false;

  size_t thread_count = 0;
  size_t current = 0;
  ThreadSet drivers = 0;
  ThreadSet alive = 0;
  ThreadSet runnable = 0;
  ThreadSet spinning = 0;
  ThreadSet racers = 0;
  ThreadSet frozen = 0;
  bool awaiting_racers = false;  // Thread 0 is.
  std::array<Thread, kMaxThreads> threads;
  bool pages_kept = false;
};

// Ends a scenario in which a racer was frozen.
struct Thawed {};

World world;

// These are large, so they are restarted and not made anew.
Memory memory;
std::array<View, kMaxThreads> views;
std::array<Fiber, kMaxThreads> fibers;
Fiber explorer;

template <class Matches>
ThreadSet BlockedThreads(Matches matches) {
  ThreadSet found = 0;
  for (ThreadSet left = world.alive & ~world.runnable & ~world.frozen; left != 0;
       left &= left - 1) {
    const auto i = static_cast<size_t>(absl::countr_zero(left));
    if (matches(i)) found |= Only(i);
  }
  return found;
}

ThreadSet WaitersOn(const void* address) {
  return BlockedThreads([=](size_t i) { return world.threads[i].waits_on == address; });
}

void Wake(ThreadSet threads) {
  world.runnable |= threads;
  world.spinning &= ~threads;
}

void WakeSpinners() {
  if (world.spinning == 0) return;
  Wake(world.spinning & BlockedThreads([](size_t i) {
         return views[i].news() != world.threads[i].news_at_last_spin;
       }));
}

// It is in a spin loop that reads the clock.
bool WatchesTheClock(size_t thread) {
  return (world.spinning & Only(thread)) != 0 && world.threads[thread].wakes_at != kNever;
}

void RaiseClock(Nanos time) {
  if (time > world.now) Wake(BlockedThreads(WatchesTheClock));
  world.now = std::max(world.now, time);
  Trace("clock =", static_cast<uint64_t>(world.now));
  Wake(BlockedThreads([](size_t i) { return world.threads[i].wakes_at <= world.now; }));
}

uint32_t Count(ThreadSet threads) { return static_cast<uint32_t>(absl::popcount(threads)); }

size_t Nth(ThreadSet threads, uint32_t n) {
  for (; n > 0; --n) threads &= threads - 1;
  return static_cast<size_t>(absl::countr_zero(threads));
}

size_t ChooseAmong(ThreadSet threads) {
  return Nth(threads, world.racing ? world.search->Choose(Count(threads), Choice::kFree) : 0);
}

bool Deviates() {
  if (!world.racing || world.search->Choose(2, Choice::kDeviation) == 0) return false;
  CurrentView().Absorb(1);
  return true;
}

bool AllocationFails() {
  if (!world.allocations_may_fail) return false;
  CurrentView().Absorb(0);  // So that the history tells which one failed.
  if (!Deviates()) return false;
  Trace("allocation fails", 0);
  return true;
}

uint32_t ChooseAge(uint32_t count) {
  const uint32_t age = world.racing ? world.search->Choose(count, Choice::kDeviation) : 0;
  if (age != 0) Trace("reads an old value, of age", age);
  return age;
}

void LeaveExecution() { Fiber::Switch(fibers[world.current], explorer); }

// `keeper` is the thread that could go on with no preemption, if any.
void LeaveIfCovered(ThreadSet keeper) {
  const uint64_t state = Mix(Mix(memory.fingerprint(), static_cast<uint64_t>(world.now)),
                             world.runnable << kMaxThreads | keeper);
  if (world.search->IsCovered(state)) LeaveExecution();
}

void SwitchTo(size_t next) {
  const size_t previous = std::exchange(world.current, next);
  if (next != previous) Fiber::Switch(fibers[previous], fibers[next]);
}

[[noreturn]] void FailStuck() {
  for (size_t i = 0; i < world.thread_count; ++i) {
    if ((world.alive & Only(i)) == 0) continue;
    std::fprintf(stderr, "thread %zu %s at %s:%d\n", i,
                 world.frozen == Only(i) ? "is frozen" : "waits", views[i].site().file(),
                 views[i].site().line);
  }
  if (world.frozen != 0) Fail("held up: a thread waits for a frozen one");
  Fail(world.spinning != 0 ? "livelock: a thread spins, and no other can run" : "deadlock");
}

// No thread can run.
void Idle() {
  if (world.alive == 0) LeaveExecution();
  if (world.monitor != nullptr) {
    Nanos wakes_at = kNever;
    for (size_t i = 0; i < world.thread_count; ++i) {
      if (!IsDriver(i)) continue;
      wakes_at = std::min(wakes_at, WatchesTheClock(i) ? world.now : world.threads[i].wakes_at);
    }
    world.monitor->OnIdle(wakes_at);
  }
  if (world.awaiting_racers && (world.frozen != 0 || (world.racers & world.alive) == 0)) {
    return Wake(Only(0));
  }

  Nanos earliest = kNever;
  for (const Thread& thread : world.threads) earliest = std::min(earliest, thread.wakes_at);
  if (earliest == kNever) FailStuck();
  RaiseClock(earliest);
}

void Block(const void* waits_on, Nanos wakes_at) {
  Thread& thread = world.threads[world.current];
  thread.waits_on = waits_on;
  thread.wakes_at = wakes_at;
  CurrentView().Absorb(2);
  CurrentView().Flush();
  WakeSpinners();
  world.runnable &= ~Only(world.current);
  if (world.runnable == 0) Idle();
  if (world.racing) LeaveIfCovered(0);
  SwitchTo(ChooseAmong(world.runnable));
  thread.wakes_at = kNever;
}

void RunThread() {
  Thread& thread = world.threads[world.current];
  thread.body(thread.argument);
  Trace("ends", 0);
  world.alive &= ~Only(world.current);
  Wake(WaitersOn(&thread));
  Block(nullptr, kNever);
}

size_t AddThread(void* (*body)(void*), void* argument) {
  Check(world.thread_count < kMaxThreads, "the scenario has too many threads");
  const size_t added = world.thread_count++;
  world.threads[added].body = body;
  world.threads[added].argument = argument;
  views[added].Start(memory, added, added == 0 ? nullptr : &CurrentView());
  fibers[added].Restart(RunThread);
  world.alive |= Only(added);
  world.runnable |= Only(added);
  return added;
}

void* RunScenario(void* /*argument*/) {
  try {
    world.scenario();
  } catch (const Thawed&) {
  }
  return nullptr;
}

void* RunRacer(void* racer) {
  (*static_cast<absl::FunctionRef<void()>*>(racer))();
  return nullptr;
}

void AwaitRacers() {
  world.awaiting_racers = true;
  Block(nullptr, kNever);
  world.awaiting_racers = false;
}

bool MayFreeze() {
  const ThreadSet candidates = world.racers | (world.drivers_may_freeze ? world.drivers : 0);
  return freezing && world.frozen == 0 && (candidates & Only(world.current)) != 0;
}

void Freeze() {
  Trace("is frozen", 0);
  CurrentView().Absorb(4);
  world.frozen = Only(world.current);
  Block(nullptr, kNever);
  Trace("thaws", 0);
}

void OutlastFreeze() {
  if (world.monitor != nullptr) world.monitor->WhileFrozen();
  const ThreadSet waiting = BlockedThreads([](size_t i) {
    const Thread& thread = world.threads[i];
    return (world.racers & Only(i)) != 0 && thread.leaves_to_wait == 0 && thread.wakes_at == kNever;
  });
  if (waiting != 0) FailStuck();
  Wake(std::exchange(world.frozen, 0));
  AwaitRacers();
}

}  // namespace

std::optional<uint64_t> Execute(void (*scenario)(), Search& search) {
  world = {};
  world.search = &search;
  world.scenario = scenario;
  memory.Reset(ChooseAge);
  AddThread(RunScenario, nullptr);
  OpenArena(AllocationFails);
  Fiber::Switch(explorer, fibers[0]);
  const size_t leaks = CloseArena();
  if (world.alive != 0) return std::nullopt;
  Check(leaks == 0, "memory leak");
  return memory.fingerprint();
}

void Race(std::initializer_list<absl::FunctionRef<void()>> racers) {
  const size_t first = world.thread_count;
  for (const absl::FunctionRef<void()>& racer : racers) {
    world.racers |= Only(AddThread(RunRacer, const_cast<absl::FunctionRef<void()>*>(&racer)));
  }
  CurrentView().set_site(Site::Here());
  Trace("starts a race of", racers.size());
  world.racing = true;
  AwaitRacers();
  world.racing = false;
  const bool froze = world.frozen != 0;
  if (froze) OutlastFreeze();
  for (size_t i = 0; i < racers.size(); ++i) CurrentView().Join(views[first + i]);
  if (!froze) return;
  if (world.monitor != nullptr) world.monitor->AfterThaw();
  throw Thawed();
}

uint32_t Pick(uint32_t count) {
  const uint32_t choice = world.search->Choose(count, Choice::kFree);
  CurrentView().Absorb(Trace("picks", choice));
  return choice;
}

void MoveClockTo(Nanos time, Site site) {
  Step(site);
  RaiseClock(time);
}

void SleepUntil(Nanos time, Site site) {
  if (ReadClock(site) < time) Block(nullptr, time);
}

void RunUntil(Nanos time) {
  SleepUntil(time);
  AwaitRacers();
}

void AllowAllocationFailures() { world.allocations_may_fail = true; }
void AllowFreezingDrivers() { world.drivers_may_freeze = true; }
void SetMonitor(Monitor* monitor) { world.monitor = monitor; }

MayWait::MayWait(bool allowed) : allowed_(allowed) {
  world.threads[world.current].leaves_to_wait += allowed_ ? 1 : 0;
}

MayWait::~MayWait() { world.threads[world.current].leaves_to_wait -= allowed_ ? 1 : 0; }

size_t CurrentThread() { return world.current; }
bool IsDriver(std::optional<size_t> thread) {
  return thread && (world.drivers & Only(*thread)) != 0;
}

std::optional<size_t> FrozenThread() {
  if (world.frozen == 0) return std::nullopt;
  return Nth(world.frozen, 0);
}

View& CurrentView() { return views[world.current]; }

Nanos PeekClock() {
  CurrentView().Absorb(static_cast<uint64_t>(world.now));
  return world.now;
}

View& Step(Site site) {
  View& view = CurrentView();
  view.set_site(site);
  view.Absorb(3);
  Check(++world.steps < kMaxSteps, "livelock: the execution does not end", site);
  WakeSpinners();
  const ThreadSet others = world.runnable & ~Only(world.current);
  if (!world.racing || (others == 0 && !MayFreeze())) return view;

  LeaveIfCovered(Only(world.current));
  const uint32_t choice =
      world.search->Choose(1 + Count(others) + (MayFreeze() ? 1 : 0), Choice::kDeviation);
  if (choice == 0) return view;
  if (choice > Count(others)) {
    Freeze();
    return view;
  }
  if (view.has_buffered_stores() && world.search->Choose(2, Choice::kFree) == 1) {
    Trace("is preempted, and its last stores stay buffered", 0);
  } else {
    view.Flush();
  }
  SwitchTo(Nth(others, choice - 1));
  return view;
}

void PrintStep(const char* action, uint64_t value) {
  const Site site = CurrentView().site();
  const bool is_never = value == static_cast<uint64_t>(kNever);
  std::fprintf(stderr, "%*sT%zu %s:%d %s ", static_cast<int>(4 * world.current), "", world.current,
               site.file(), site.line, action);
  std::fprintf(stderr, is_never ? "never\n" : "%" PRId64 "\n", static_cast<int64_t>(value));
}

Nanos ReadClock(Site site) {
  Step(site);
  return static_cast<Nanos>(Trace("reads the clock", static_cast<uint64_t>(PeekClock())));
}

void Wait(Word word, uint64_t expected, Nanos deadline, Site site) {
  if (Step(site).LoadNewest(word, std::memory_order_relaxed) != expected) return;
  if (deadline <= world.now) return;
  Trace("sleeps until", static_cast<uint64_t>(deadline));
  if (!Deviates()) Block(word.address, deadline);
}

void WakeOne(const void* address, Site site) {
  Step(site).Flush();
  if (const ThreadSet waiters = WaitersOn(address)) {
    Wake(Only(Trace("wakes thread", ChooseAmong(waiters))));
  }
}

void WakeAll(const void* address, Site site) {
  Step(site).Flush();
  WakeAllAtOnce(address);
}

void WakeAllAtOnce(const void* address) {
  Trace("wakes waiters:", Count(WaitersOn(address)));
  Wake(WaitersOn(address));
}

bool ZeroPages(void* first, void* last, Site site) {
  Step(site).Flush();
  if (Deviates()) {
    Trace("is refused the release of pages", 0);
    world.pages_kept = true;
    return false;
  }
  Trace("releases bytes:",
        static_cast<uint64_t>(static_cast<char*>(last) - static_cast<char*>(first)));
  for (auto* byte = static_cast<char*>(first); byte < last;) {
    if (const Memory::Location* const location = memory.Find(byte)) {
      const Word word = location->word;
      Step(site).Store(word, 0, std::memory_order_seq_cst);
      byte += word.size;
    } else {
      *byte++ = 0;
    }
  }
  return true;
}

bool PagesWereKept() { return world.pages_kept; }

void Destroy(Word word) {
  CurrentView().Flush();  // Its own thread's last store may still wait.
  memory.Forget(word.address);
}

void Spin(Nanos deadline, Site site) {
  View& view = CurrentView();
  uint64_t& news = world.threads[world.current].news_at_last_spin;
  view.set_site(site);
  if (view.news() == news) {
    Trace("spins until a write, or", static_cast<uint64_t>(deadline));
    world.spinning |= Only(world.current);
    Block(nullptr, deadline);
  }
  news = view.news();
}

internal::ThreadState& CurrentThreadState() { return world.threads[world.current].state; }

size_t StartThread(void* (*body)(void*), void* argument) {
  const size_t added = AddThread(body, argument);
  world.drivers |= Only(added);
  return added;
}

void JoinThread(size_t thread, Site site) {
  View& view = Step(site);
  if ((world.alive & Only(thread)) != 0) Block(&world.threads[thread], kNever);
  view.Join(views[thread]);
}

}  // namespace timer_thread::explore
