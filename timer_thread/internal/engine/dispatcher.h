// Not public. The driver's half of a scheduler: it drains the buckets' blocks into the queue, runs
// what is due, and plans when to look again. It has no thread; each driver calls it in its own way.
//
// A pass serves all that was due when it began, and then does one step of each kind of upkeep. A
// call returns early if it has used up its runs, or its budget for work that leads to no run, such
// as skipping cancelled timers. The next call then finishes that pass before it begins its own.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_DISPATCHER_H_
#define TIMER_THREAD_INTERNAL_ENGINE_DISPATCHER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>

#include "timer_thread/internal/engine/core.h"
#include "timer_thread/internal/engine/planner.h"
#include "timer_thread/internal/engine/runner.h"
#include "timer_thread/internal/engine/trimmer.h"
#include "timer_thread/internal/queue/queue.h"
#include "timer_thread/options.h"

namespace timer_thread::internal {

// How a driver wants its passes.
struct Pace {
  int64_t budget;  // For work between two runs. The unit is about one cache miss.
  bool trims;      // If not, the driver calls Trim.
};

// A thread comes straight back, so it can afford to look often for timers that are newly due.
inline constexpr Pace kThreadPace = {512, true};
inline constexpr Pace kEventLoopPace = {8192, true};
inline constexpr Pace kManualPace = {std::numeric_limits<int64_t>::max(), false};

class Dispatcher {
 public:
  static constexpr size_t kNoLimit = std::numeric_limits<size_t>::max();

  Dispatcher(CoreRef core, SchedulerOptions options, Pace pace);

  Core& core() const { return *core_; }

  struct Pass {
    bool entered = false;  // False if another pass was in progress.
    size_t runs = 0;       // Callbacks run, or jobs given to the executor.
    Nanos time = 0;        // When it began.
  };

  // It sets the alarm, but leaves the waker alone.
  Pass RunPass(size_t max_runs = kNoLimit);

  // Does the trims that have come due, whole. Not from inside a pass.
  void Trim();

 private:
  // What is left of the pass, in order.
  enum class Stage { kDrainDue, kDrainEarlier, kRunDue, kOver };

  // What became of a block's timers.
  struct Drained {
    Nanos left = kNever;      // The earliest deadline that stays in the block.
    Nanos latest_due = kNan;  // Among those that were queued, if any is due.
  };

  void RunQueued();
  void Begin();
  bool Serve();
  bool DrainUpTo(Nanos horizon, Nanos cutoff);
  Drained Drain(Block block, Nanos horizon, Nanos cutoff);
  bool RunDue();
  void Fire(uint64_t ticket) noexcept;
  bool MayGoOn() const { return budget_ > 0 && !core_->closed(); }

  void DrainAhead();
  void Sweep();
  bool TrimIfDueBy(Nanos time);
  Nanos NextPassAt();

  // See shortage.h.
  void DropQueue();
  void RunUnqueued();

  const CoreRef core_;
  Pool& pool_;
  Wakeup& wakeup_;
  const Pace pace_;

  // Both are bound at construction, so that no job or queue gets its code from a plugin that runs a
  // pass. The first holds the executor, or is empty. That is not in the core because it may own the
  // jobs, and they own the core.
  const std::function<void(Claim)> hand_over_;
  const std::function<std::unique_ptr<queue::Queue>()> make_queue_;

  // All the rest is touched only between Core::BeginPass and Core::EndPass.
  Runner runner_;
  Planner planner_;
  Trimmer trimmer_;

  // Of the present call.
  size_t runs_ = 0;
  size_t max_runs_ = 0;
  int64_t budget_ = 0;

  // Of the present pass.
  Stage stage_ = Stage::kOver;
  Nanos pass_time_ = 0;  // It runs what is due by this time.
  uint32_t next_block_ = 0;
  uint32_t blocks_drained_ = 0;
  Nanos latest_due_ = kNan;  // The latest deadline that was due when it was drained.

  std::unique_ptr<queue::Queue> queue_;
  Nanos make_queue_at_ = kLongAgo;  // While there is none.
  bool sweeping_ = false;
  size_t pushes_ = 0;  // Since the last step of a sweep.
  size_t size_after_sweep_ = 0;
};

// For a driver that a callback may destroy in the middle of a pass: the caller of the pass holds it
// too. A forked child leaks it, since another thread may have been in the middle of a pass.
template <class Driver>
std::shared_ptr<Driver> ShareDriver(std::unique_ptr<Driver> driver) {
  return {driver.release(), [](Driver* shared) {
            if (!shared->core().forked()) delete shared;
          }};
}

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_DISPATCHER_H_
