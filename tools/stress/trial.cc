#include "tools/stress/trial.h"

#include <algorithm>
#include <thread>

#include "absl/strings/str_format.h"
#include "tools/stress/faults.h"
#include "tools/stress/hold.h"
#include "tools/stress/rig.h"

namespace timer_thread::stress {
namespace {

using std::chrono::milliseconds;
using std::chrono::nanoseconds;

constexpr std::chrono::seconds kTimeToShrink(30);
constexpr uint32_t kLightLoad = 256;

// What the scheduler may hold, however many timers pass through it: a share for each live timer,
// and the tasks that each bucket keeps to itself.
uint64_t MemoryLimit(const Setup& setup) {
  const uint64_t buckets =
      setup.buckets != 0 ? setup.buckets : std::max(64U, 4 * std::thread::hardware_concurrency());
  const uint64_t per_bucket = std::min<uint64_t>(280'000, 16'000 + 256 * uint64_t{setup.timers});
  return 2'000'000 + 1000 * uint64_t{setup.timers} + buckets * per_bucket;
}

bool Agree(const Stats& stats, const Counts& counts) {
  return stats.scheduled == counts[kScheduled] && stats.refused == counts[kRefused] &&
         stats.fired == counts[kFired] && stats.periodic_runs == counts[kPeriodicRuns] &&
         stats.cancelled >= counts[kCancelled] && stats.dropped >= counts[kDropped] &&
         stats.scheduled == stats.fired + stats.cancelled + stats.dropped && stats.pending == 0 &&
         stats.lateness.count() == stats.fired + stats.periodic_runs && !stats.running;
}

}  // namespace

Trial::Trial(const Flags& flags, const Setup& setup, uint64_t seed, Tally& tally,
             Watchdog& watchdog)
    : flags_(flags),
      setup_(setup),
      random_(seed),
      tally_(tally),
      watchdog_(watchdog),
      rig_(std::make_unique<Rig>(setup, Random(random_.Next()), tally, watchdog)),
      workload_(rig_->scheduler(), flags, setup, tally, watchdog) {}

Trial::~Trial() { watchdog_.Beat("destroying the scheduler"); }

Stats Trial::GetStats() const { return rig_->scheduler().GetStats(); }

uint64_t Trial::RunRound(Seconds length) {
  counted_to_ = tally_.Read();
  // Before the load, whose cancelled timers leave wake-ups behind that would hide a lost one.
  const TimePoint probes_end = Clock::now() + std::chrono::duration_cast<nanoseconds>(length / 20);
  do {
    workload_.ProbeWakeUp(random_);
    if (flags_.Injects(Fault::kSlow)) workload_.ProbeHungCallbacks(random_);
  } while (Clock::now() < probes_end);
  if (kCanHold && flags_.Injects(Fault::kHold)) {
    workload_.ProbeHeldThread(probes_end + std::chrono::duration_cast<nanoseconds>(length / 4),
                              random_);
  }

  const uint64_t peak_bytes = Load(length);
  workload_.Settle();
  workload_.ProbeMaxPending(random_);
  CheckStatsAtRest();
  if (own_counts_[kDropped] > own_counts_[kDiscardedJobs]) {
    watchdog_.Fail("one_outcome", "more timers were dropped than jobs discarded");
  }
  tally_.Add(kRounds);
  return peak_bytes;
}

bool Trial::Swing(Seconds length) {
  counted_to_ = tally_.Read();
  const bool is_due = swing_peak_bytes_ != 0 && rig_->scheduler().Now() > fell_at_ + kTimeToShrink;
  if (is_due) {
    CheckShrunk();
  } else if (swing_peak_bytes_ == 0) {
    workload_.FillAll(random_);
    swing_peak_bytes_ = CheckStatsUnderLoad();
    workload_.EndAll(random_);
    fell_at_ = rig_->scheduler().Now();
  } else {
    workload_.LimitTo(kLightLoad);
    workload_.StartLoad(random_);
    for (int step = 0; step < 40; ++step) {
      rig_->Skip(std::chrono::seconds(1));
      std::this_thread::sleep_for(length / 40);
      CheckStatsUnderLoad();
    }
    workload_.EndLoad();
    workload_.Settle();
  }
  CheckStatsAtRest();
  return is_due;
}

// Counted in polls, as a hang is: the process may have been stopped, or the driver starved.
void Trial::CheckShrunk() {
  for (double waited = 0; GetStats().memory_bytes > swing_peak_bytes_ / 2; waited += 0.01) {
    watchdog_.Beat("waiting for memory to be given back");
    std::this_thread::sleep_for(milliseconds(10));
    if (waited < flags_.hang_seconds) continue;
    watchdog_.Fail("memory", absl::StrFormat("the scheduler still holds %d of %d bytes",
                                             GetStats().memory_bytes, swing_peak_bytes_));
  }
  swing_peak_bytes_ = 0;
  tally_.Add(kSwings);
}

uint64_t Trial::Load(Seconds length) {
  const auto end = Clock::now() + length;
  uint64_t peak_bytes = 0;
  workload_.StartLoad(random_);
  do {
    std::this_thread::sleep_for(std::min<Seconds>(length / 4, milliseconds(10)));
    InjectFault(random_.Pick(flags_.faults));
    peak_bytes = std::max(peak_bytes, CheckStatsUnderLoad());
  } while (Clock::now() < end);
  workload_.EndLoad();
  return peak_bytes;
}

// The two that fork are costly, so they mostly pass their turn.
void Trial::InjectFault(Fault fault) {
  if (fault == Fault::kSignals) {
    watchdog_.Beat("sending signals");
    SignalStorm(tally_);
  } else if (fault == Fault::kFreeze && random_.OneIn(8)) {
    watchdog_.Beat("waiting for the helper that stops and continues this process");
    const absl::Status status = Freeze(nanoseconds(random_.Magnitude(18, 26)));
    if (!status.ok()) watchdog_.Fail("set_up", status.ToString());
    tally_.Add(kFreezes);
  } else if (fault == Fault::kFork && random_.OneIn(8)) {
    watchdog_.Beat("waiting for a forked child");
    const TimerId live = workload_.ledger().IdIfDueAfter(random_.Below(setup_.timers), 0);
    const absl::Status status = CheckForkedChild(rig_->scheduler(), live);
    if (!status.ok()) watchdog_.Fail("fork", status.ToString());
    tally_.Add(kForks);
  }
}

uint64_t Trial::CheckStatsUnderLoad() {
  watchdog_.Beat("reading Stats");
  const Stats stats = GetStats();
  for (const auto counter : {&Stats::scheduled, &Stats::fired, &Stats::cancelled, &Stats::dropped,
                             &Stats::periodic_runs, &Stats::refused, &Stats::wakeups}) {
    if (stats.*counter >= last_stats_.*counter) continue;
    watchdog_.Fail("stats", absl::StrFormat("a counter went back from %d to %d",
                                            last_stats_.*counter, stats.*counter));
  }
  if (stats.memory_bytes > MemoryLimit(setup_)) {
    watchdog_.Fail("memory", absl::StrFormat("the scheduler holds %d bytes; the limit is %d",
                                             stats.memory_bytes, MemoryLimit(setup_)));
  }
  last_stats_ = stats;
  return stats.memory_bytes;
}

void Trial::CheckStatsAtRest() {
  const Counts now = tally_.Read();
  for (size_t i = 0; i < kCounters; ++i) own_counts_[i] += now[i] - counted_to_[i];

  // The library counts the end of a timer a moment after the ledger has seen its callable go.
  for (double waited = 0; !Agree(GetStats(), own_counts_); waited += 0.001) {
    watchdog_.Beat("reading Stats");
    std::this_thread::sleep_for(milliseconds(1));
    if (waited < flags_.hang_seconds) continue;
    watchdog_.Fail(
        "stats",
        absl::StrFormat("Stats differ from the ledger's %d scheduled, %d fired, %d "
                        "cancelled, %d dropped, %d refused, %d periodic runs",
                        own_counts_[kScheduled], own_counts_[kFired], own_counts_[kCancelled],
                        own_counts_[kDropped], own_counts_[kRefused], own_counts_[kPeriodicRuns]));
  }
}

void Trial::Stop() {
  const auto pause = [this] {
    std::this_thread::sleep_for(nanoseconds(random_.Magnitude(14, 23)));
  };
  counted_to_ = tally_.Read();
  watchdog_.Beat("stopping the scheduler under load");
  workload_.StartLoad(random_);
  pause();
  if (random_.OneIn(2)) {
    workload_.StopFromCallable();
    pause();
  }
  std::thread rival([this] { workload_.ledger().Stop(); });
  workload_.ledger().Stop();
  rival.join();
  pause();
  workload_.EndLoad();
  workload_.ledger().Stop();  // For timers whose Schedule had not returned at the first Stop.
  workload_.Settle();
  CheckStatsAtRest();
  tally_.Add(kStopsUnderLoad);
}

}  // namespace timer_thread::stress
