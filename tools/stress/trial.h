// One scheduler on trial: the phases of its rounds, and the checks on its Stats and its memory.

#ifndef TOOLS_STRESS_TRIAL_H_
#define TOOLS_STRESS_TRIAL_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

#include "tools/stress/workload.h"

namespace timer_thread::stress {

class Rig;

using Seconds = std::chrono::duration<double>;

// Trials share a tally, so they must take turns.
class Trial {
 public:
  Trial(const Flags& flags, const Setup& setup, uint64_t seed, Tally& tally, Watchdog& watchdog);

  // Stop must have been called.
  ~Trial();

  // Probes, then load and faults, then checks at rest. Returns the most memory that the scheduler
  // held.
  uint64_t RunRound(Seconds length);

  // One turn of a load that swings. It rises and falls in one turn. In the following ones it is
  // light, until the memory must be back: then this returns true.
  bool Swing(Seconds length);

  // Stops the scheduler under load.
  void Stop();

  const Setup& setup() const { return setup_; }

  // Any thread may call these two.
  std::string DescribeLedger() { return workload_.ledger().DescribeLiveTimers(); }
  Stats GetStats() const;

 private:
  uint64_t Load(Seconds length);
  void InjectFault(Fault fault);
  uint64_t CheckStatsUnderLoad();
  void CheckStatsAtRest();
  void CheckShrunk();

  const Flags& flags_;
  const Setup setup_;
  Random random_;
  Tally& tally_;
  Watchdog& watchdog_;
  const std::unique_ptr<Rig> rig_;
  Workload workload_;

  uint64_t swing_peak_bytes_ = 0;  // 0 until the load has risen.
  TimePoint fell_at_;

  Stats last_stats_;
  Counts own_counts_{};  // This trial's share of the tally,
  Counts counted_to_{};  // up to this reading.
};

}  // namespace timer_thread::stress

#endif  // TOOLS_STRESS_TRIAL_H_
