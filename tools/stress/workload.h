// Chooses the operations: what threads do at random, and what callbacks and destructors add.

#ifndef TOOLS_STRESS_WORKLOAD_H_
#define TOOLS_STRESS_WORKLOAD_H_

#include <atomic>
#include <cstdint>
#include <optional>
#include <thread>
#include <vector>

#include "tools/stress/ledger.h"

namespace timer_thread::stress {

// One thread calls these methods.
class Workload final : private Ledger::Listener {
 public:
  Workload(Scheduler& scheduler, const Flags& flags, const Setup& setup, Tally& tally,
           Watchdog& watchdog);

  Ledger& ledger() { return ledger_; }

  // Between these two, threads come and go, and callables make calls of their own.
  void StartLoad(Random& random);
  void EndLoad();

  // New timers take only the first `slots`. The others keep their stale ids.
  void LimitTo(uint32_t slots) { slots_in_use_ = slots; }

  // Gives each slot a distant timer. Then EndAll cancels them, or moves them to fire.
  void FillAll(Random& random);
  void EndAll(Random& random);

  // The next callback or destructor under load will call Stop.
  void StopFromCallable() { stop_requested_.store(true); }

  // Cancels the distant timers and waits for the near ones to run, so a lost timer is a hang.
  void Settle();

  // Arms one near timer and waits for it. Under load, the next timer would hide a lost wake-up.
  void ProbeWakeUp(Random& random);

  // Until `end`, freezes a thread again and again amid its calls. Each time, other threads' calls
  // must return and their timers fire.
  void ProbeHeldThread(TimePoint end, Random& random);

  // Makes as many callbacks hang as there are spare threads. Other timers must still fire.
  void ProbeHungCallbacks(Random& random);

  // On a settled scheduler, exactly max_pending timers must be accepted.
  void ProbeMaxPending(Random& random);

 private:
  void OnRun(uint32_t slot, bool periodic, Random& random) override;
  void OnDestroy(uint32_t slot, Random& random) override;

  void RunThreads(Random random);
  void OperateFrom(uint32_t own_slot, Random& random);
  void Operate(Random& random, std::optional<uint32_t> own_slot = std::nullopt);
  void Schedule(bool periodic, Random& random);
  void CallOnOwnTimer(Random& random);
  void WorkBesideHeld(std::thread& thread, Random& random);
  void AwaitProbe();
  void AwaitNoRun();
  Nanos AnyDelay(Random& random) const;
  bool loading() const { return loading_.load(std::memory_order_relaxed); }

  Scheduler& scheduler_;
  const Flags& flags_;
  const Setup setup_;
  const bool mix_cancels_;
  const bool slow_callbacks_;
  Tally& tally_;
  Watchdog& watchdog_;
  uint32_t slots_in_use_;
  std::atomic<bool> loading_{false};
  std::atomic<bool> stop_requested_{false};
  std::atomic<bool> callbacks_hang_{false};  // But for that of slot 0.
  std::atomic<uint32_t> hung_callbacks_{0};
  std::vector<std::thread> threads_;
  Ledger ledger_;
};

}  // namespace timer_thread::stress

#endif  // TOOLS_STRESS_WORKLOAD_H_
