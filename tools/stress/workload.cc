#include "tools/stress/workload.h"

#include <algorithm>
#include <chrono>

#include "absl/strings/str_cat.h"
#include "tools/stress/hold.h"

namespace timer_thread::stress {
namespace {

// Near delays are below 2^25 ns (34 ms), which spans the driver's look-ahead.
constexpr uint32_t kNearBits = 25;

// No other thread cancels or moves the timer in such a slot. If the library loses it, it stays.
bool IsSpared(uint32_t slot) { return slot % 16 == 1; }

Nanos NearDelay(Random& random) {
  if (random.OneIn(16)) return random.OneIn(2) ? 0 : -random.Magnitude(0, 20);
  return random.Magnitude(10, kNearBits);
}

}  // namespace

Workload::Workload(Scheduler& scheduler, const Flags& flags, const Setup& setup, Tally& tally,
                   Watchdog& watchdog)
    : scheduler_(scheduler),
      flags_(flags),
      setup_(setup),
      mix_cancels_(*std::max_element(flags.mix.begin(), flags.mix.end()) >= Operation::kCancel),
      slow_callbacks_(flags.Injects(Fault::kSlow)),
      tally_(tally),
      watchdog_(watchdog),
      slots_in_use_(setup.timers),
      ledger_(scheduler, setup, *this, tally, watchdog) {}

void Workload::StartLoad(Random& random) {
  loading_.store(true);
  while (threads_.size() < flags_.threads) {
    threads_.emplace_back([this, seed = random.Next()] { RunThreads(Random(seed)); });
  }
}

void Workload::EndLoad() {
  watchdog_.Beat("waiting for the threads to return from their calls");
  loading_.store(false);
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

// One short-lived thread after another.
void Workload::RunThreads(Random random) {
  while (loading()) {
    tally_.Add(kThreads);
    std::thread([this, seed = random.Next()] {
      Random own(seed);
      for (int64_t left = own.Magnitude(4, 19); left > 0 && loading(); --left) Operate(own);
    }).join();
  }
}

void Workload::Operate(Random& random, std::optional<uint32_t> own_slot) {
  const Operation operation = flags_.mix[random.Below(static_cast<uint32_t>(flags_.mix.size()))];
  if (operation <= Operation::kPeriodic) return Schedule(operation == Operation::kPeriodic, random);

  uint32_t slot = random.Below(setup_.timers);
  if (random.OneIn(2)) slot %= slots_in_use_;
  if (IsSpared(slot)) --slot;
  if (own_slot && random.OneIn(2)) slot = *own_slot;
  if (operation == Operation::kReschedule)
    return ledger_.Reschedule(slot, AnyDelay(random), random);
  // Two callables that wait for each other deadlock by contract, so they wait in slot order only.
  ledger_.Cancel(slot, operation == Operation::kCancelAndWait && slot >= own_slot.value_or(0));
}

void Workload::Schedule(bool periodic, Random& random) {
  for (int tries = 0; tries < 4; ++tries) {
    const uint32_t slot = random.Below(slots_in_use_);
    if (!ledger_.IsFree(slot)) continue;
    const Nanos period = periodic && !IsSpared(slot) ? random.Magnitude(15, kNearBits) : 0;
    Nanos delay = IsSpared(slot) ? NearDelay(random) : AnyDelay(random);
    if (period != 0 && random.OneIn(2)) delay = period;
    if (ledger_.Schedule(slot, delay, period, random) != Ledger::Scheduled::kSlotBusy) return;
  }
}

Nanos Workload::AnyDelay(Random& random) const {
  // Distant timers that nothing cancels would fill the ledger.
  if (!mix_cancels_ || random.OneIn(2)) return NearDelay(random);
  return random.OneIn(32) ? kNever : random.Magnitude(kNearBits, 48);
}

void Workload::OnRun(uint32_t slot, bool periodic, Random& random) {
  if (slot != 0 && callbacks_hang_.load(std::memory_order_relaxed)) {
    tally_.Add(kHungCallbacks);
    ++hung_callbacks_;
    while (callbacks_hang_.load()) std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  if (periodic && (!loading() || random.OneIn(32))) ledger_.Cancel(slot, random.OneIn(2));
  if (!loading()) return;
  if (random.OneIn(2)) OperateFrom(slot, random);
  if (slow_callbacks_ && random.OneIn(4096)) {
    tally_.Add(kSlowCallbacks);
    std::this_thread::sleep_for(std::chrono::nanoseconds(random.Magnitude(14, 23)));
  }
}

void Workload::OnDestroy(uint32_t slot, Random& random) {
  if (loading() && random.OneIn(16)) OperateFrom(slot, random);
}

void Workload::OperateFrom(uint32_t own_slot, Random& random) {
  if (stop_requested_.load(std::memory_order_relaxed) && stop_requested_.exchange(false)) {
    ledger_.Stop();
  }
  Operate(random, own_slot);
}

void Workload::Settle() {
  // A callable that still saw the load may fill a slot behind the first clean scan, but no later.
  uint32_t fewest_live = setup_.timers + 1;
  for (int clean_scans = 0; clean_scans < 2;) {
    uint32_t live = 0;
    for (uint32_t slot = 0; slot < setup_.timers; ++slot) {
      if (ledger_.IdIfDueAfter(slot, Nanos{1} << kNearBits)) ledger_.Cancel(slot, /*wait=*/true);
      if (!ledger_.IsFree(slot)) ++live;
    }
    if (live < fewest_live) watchdog_.Beat("waiting for the last timers to end");
    fewest_live = std::min(fewest_live, live);
    if (live == 0) {
      ++clean_scans;
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
}

void Workload::ProbeWakeUp(Random& random) {
  watchdog_.Beat("waiting for a lone timer to wake the driver");
  tally_.Add(kWakeUpProbes);
  const Nanos delay = random.Magnitude(4, 17);
  const bool by_moving = random.OneIn(4);
  ledger_.Schedule(0, by_moving ? kNever : delay, /*period=*/0, random);
  if (by_moving) ledger_.Reschedule(0, delay, random);
  AwaitProbe();
}

// Spins at first, so that the next probe meets the driver on its way to sleep.
void Workload::AwaitProbe() {
  const TimePoint spin_until = Clock::now() + std::chrono::microseconds(300);
  while (!ledger_.IsFree(0)) {
    if (Clock::now() > spin_until) std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

void Workload::ProbeHungCallbacks(Random& random) {
  const uint32_t count = std::min(setup_.spares(), setup_.timers - 1);
  const bool fits = setup_.max_pending() == 0 || setup_.max_pending() > count;
  if (count == 0 || !fits || setup_.executor >= Executor::kPool) return;
  watchdog_.Beat("waiting for spare threads to take over from callbacks that hang");
  hung_callbacks_.store(0);
  callbacks_hang_.store(true);
  for (uint32_t slot = 1; slot <= count; ++slot) {
    ledger_.Schedule(slot, random.Magnitude(4, 19), /*period=*/0, random);
  }
  do {
    ledger_.Schedule(0, random.Magnitude(4, 19), /*period=*/0, random);
    AwaitProbe();
  } while (hung_callbacks_.load() < count || !random.OneIn(2));
  callbacks_hang_.store(false);
  AwaitNoRun();
}

void Workload::ProbeHeldThread(TimePoint end, Random& random) {
  // Not both at once: to name a running callback, GetStats calls malloc, which Hold cannot see.
  const bool reads_stats = random.OneIn(4);
  AwaitNoRun();
  std::atomic<bool> started{false};
  std::atomic<bool> quit{false};
  std::thread victim([&, own = Random(random.Next())]() mutable {
    for (started.store(true); !quit.load(std::memory_order_relaxed);) {
      reads_stats ? static_cast<void>(scheduler_.GetStats()) : CallOnOwnTimer(own);
    }
  });
  while (!started.load()) std::this_thread::yield();
  do {
    ledger_.Schedule(0, kNever, /*period=*/0, random);
    std::this_thread::sleep_for(std::chrono::nanoseconds(random.Magnitude(10, 18)));
    WorkBesideHeld(victim, random);
  } while (Clock::now() < end);
  quit.store(true);
  victim.join();
  Settle();
}

// Slot 0 is left to the probes. Most delays are long, so that they do not wake the driver for it.
void Workload::CallOnOwnTimer(Random& random) {
  const uint32_t slot = 1 + random.Below(std::min(slots_in_use_ - 1, 4096U));
  const Nanos delay =
      random.OneIn(64) ? random.Magnitude(4, 17) : random.Magnitude(kNearBits + 1, 48);
  if (ledger_.IsFree(slot)) {
    ledger_.Schedule(slot, delay, /*period=*/0, random);
  } else if (random.OneIn(2)) {
    ledger_.Reschedule(slot, delay, random);
  } else {
    ledger_.Cancel(slot, /*wait=*/false);
  }
}

void Workload::WorkBesideHeld(std::thread& thread, Random& random) {
  watchdog_.Beat("holding a thread, and waiting for another's calls and timer");
  const Hold hold(thread);
  tally_.Add(kHolds);
  ledger_.Reschedule(0, random.Magnitude(4, 17), random);
  AwaitProbe();
  if (setup_.buckets == 0 || setup_.buckets > 2) {  // The held thread may have two.
    ledger_.Schedule(0, random.Magnitude(4, 17), /*period=*/0, random);
    AwaitProbe();
  }
  for (uint32_t slot = 1; slot < std::min(setup_.timers, 64U); ++slot) {
    ledger_.Cancel(slot, /*wait=*/false);
  }
  AwaitNoRun();
}

void Workload::AwaitNoRun() {
  while (scheduler_.GetStats().running) std::this_thread::yield();
}

void Workload::FillAll(Random& random) {
  for (uint32_t slot = 0; slot < setup_.timers; ++slot) {
    watchdog_.Beat("scheduling many timers");
    ledger_.Schedule(slot, random.Magnitude(44, 48), /*period=*/0, random);
  }
}

void Workload::EndAll(Random& random) {
  if (random.OneIn(2)) {
    for (uint32_t slot = 0; slot < setup_.timers; ++slot) {
      watchdog_.Beat("moving many timers");
      ledger_.Reschedule(slot, NearDelay(random), random);
    }
  }
  Settle();
}

void Workload::ProbeMaxPending(Random& random) {
  const uint32_t limit = setup_.max_pending();
  if (limit == 0) return;
  const uint32_t offered = std::min(limit + 1, setup_.timers);
  uint32_t accepted = 0;
  for (uint32_t slot = 0; slot < offered; ++slot) {
    if (ledger_.Schedule(slot, kNever, 0, random) == Ledger::Scheduled::kAccepted) ++accepted;
  }
  if (accepted != limit) {
    watchdog_.Fail("refusal", absl::StrCat("max_pending ", limit, " admitted ", accepted));
  }
  Settle();
}

}  // namespace timer_thread::stress
