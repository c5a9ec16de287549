// Makes calls on a scheduler, keeps its own record of each timer, and checks every result and every
// callback against the contract.
//
// A timer occupies one of a fixed number of slots. Its callable and each call that concerns it pin
// the slot; whoever unpins it last knows the timer's whole story, audits it and frees the slot.
//
// The ledger takes no lock and orders as little as it can. What a callback reads and writes is
// plain data that only the library publishes, so ThreadSanitizer checks the promised visibility.

#ifndef TOOLS_STRESS_LEDGER_H_
#define TOOLS_STRESS_LEDGER_H_

#include <atomic>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

#include "timer_thread/scheduler.h"
#include "tools/stress/flags.h"
#include "tools/stress/id_set.h"
#include "tools/stress/random.h"
#include "tools/stress/tally.h"
#include "tools/stress/watchdog.h"

namespace timer_thread::stress {

using Nanos = int64_t;
inline constexpr Nanos kNever = std::numeric_limits<Nanos>::max();

// Thread-safe. A broken rule goes to Watchdog::Fail, so the call does not return.
class Ledger {
 public:
  // Called from inside callables, but never from one that is destroyed inside another.
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void OnRun(uint32_t slot, bool periodic, Random& random) = 0;
    virtual void OnDestroy(uint32_t slot, Random& random) = 0;
  };

  enum class Scheduled { kSlotBusy, kRefused, kAccepted };

  Ledger(Scheduler& scheduler, const Setup& setup, Listener& listener, Tally& tally,
         Watchdog& watchdog);
  ~Ledger();

  // One-shot if `period` is 0. `random` chooses among the overloads, policies and callables.
  Scheduled Schedule(uint32_t slot, Nanos delay, Nanos period, Random& random);

  // If the slot holds no timer, these two use the stale id of an earlier one.
  void Reschedule(uint32_t slot, Nanos delay, Random& random);
  void Cancel(uint32_t slot, bool wait);

  void Stop();

  bool IsFree(uint32_t slot) const;

  // The id of the timer in the slot if it is due after `delay` or later, otherwise a null id.
  TimerId IdIfDueAfter(uint32_t slot, Nanos delay);

  // The first few timers that have not ended.
  std::string DescribeLiveTimers();

 private:
  struct Entry;
  class PlainCallable;
  class Callable;
  class Pin;

  TimerId SubmitAnyCallable(const Entry& entry, Nanos delay, Random& random);
  template <class F>
  TimerId Submit(const Entry& entry, Nanos delay, F callback, Random& random);
  void CheckAdmission(Entry& entry, bool was_refusing);
  void Run(Entry& entry);
  void CheckTick(Entry& entry);
  void Destroy(Entry& entry);
  void EndIfPlain(Entry& entry);
  void Unpin(Entry& entry, uint32_t also_set = 0);
  void Audit(Entry& entry);
  Counter Outcome(Entry& entry);

  void Expect(bool holds, const Entry& entry, const char* check, const char* otherwise);
  std::string Describe(const Entry& entry) const;
  void CountOperation();
  Nanos After(Nanos delay) const;
  uint32_t SlotOf(const Entry& entry) const;

  Scheduler& scheduler_;
  const Setup setup_;
  Listener& listener_;
  Tally& tally_;
  Watchdog& watchdog_;
  std::vector<Entry> entries_;

  std::atomic<bool> stopping_{false};  // Stop has been called.
  std::atomic<bool> refusing_{false};  // A call of Stop has returned.
  std::atomic<bool> stopped_{false};   // One that waits has.

  IdSet ids_;
  std::atomic<uint32_t> callbacks_running_{0};  // Last, away from what every call reads.
};

}  // namespace timer_thread::stress

#endif  // TOOLS_STRESS_LEDGER_H_
