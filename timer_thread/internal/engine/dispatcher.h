// Not public. The driver's half of a scheduler. It has no thread: each driver calls it for a pass.
//
// A pass drains the timers that were due when it began into the queue, runs them, and then tidies:
// one step each of draining ahead, sweeping and trimming. Last, it plans the next pass.
//
// A call may return in the middle of a pass: when it has made the runs that it was asked for, or
// has used up its budget for work that leads to no run, such as skipping cancelled timers. The next
// call, on whichever thread, finishes that pass first.
//
// The tasks hold all that is known about the timers, and the queue is only an index of them. So if
// the queue cannot get memory, the dispatcher deletes it, and for a second takes due timers
// straight from their blocks, in no order.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_DISPATCHER_H_
#define TIMER_THREAD_INTERNAL_ENGINE_DISPATCHER_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "timer_thread/internal/engine/core.h"
#include "timer_thread/internal/engine/drainer.h"
#include "timer_thread/internal/engine/runner.h"
#include "timer_thread/internal/engine/sweeper.h"
#include "timer_thread/internal/engine/trimmer.h"
#include "timer_thread/internal/queue/queue.h"
#include "timer_thread/options.h"

namespace timer_thread::internal {

// What differs between the drivers' passes.
struct PassRules {
  int64_t budget;  // For the work between two runs. The unit is about one cache miss.
  bool trims;      // If not, the driver calls Trim.
};

// A thread comes straight back, so it can afford to return often and look for newly due timers.
inline constexpr PassRules kThreadRules = {512, true};
inline constexpr PassRules kEventLoopRules = {8192, true};
inline constexpr PassRules kManualRules = {std::numeric_limits<int64_t>::max(), false};

class Dispatcher {
 public:
  static constexpr size_t kNoLimit = std::numeric_limits<size_t>::max();

  Dispatcher(CoreRef core, SchedulerOptions options, PassRules rules);

  Core& core() const { return *core_; }

  struct Pass {
    bool entered = false;  // False if another pass was in progress.
    size_t runs = 0;       // Callbacks run, or jobs given to the executor.
    Nanos time = 0;        // When the pass began.
  };

  // It sets the plan, but does not touch the waker.
  Pass RunPass(size_t max_runs = kNoLimit);

  // For a driver that runs callbacks outside the pass lock, which it must hold for this call. The
  // pass goes on up to its next run, and returns the claim to that run; or a null one if it ends.
  Claim TakeNextRun();

  // Runs what TakeNextRun returned, or passes it to the executor. Any thread may call this at any
  // time.
  void Dispatch(Claim claim) const noexcept;

  // Completes the trims that are due. Not from inside a pass.
  void Trim();

 private:
  // Deals with the first entry of the batch, which it gets from PopClaim. If it returns false, the
  // pass stops there until the next call.
  using RunNext = absl::FunctionRef<bool()>;

  void WorkAndPlan(absl::FunctionRef<void()> work);
  bool ContinuePass(bool limits_runs, RunNext run_next);
  void BeginPass();
  bool FillBatch();
  bool RunBatch(RunNext run_next);
  Claim PopClaim();
  bool Fire(Claim claim) noexcept;
  Task TaskOf(Claim claim) const { return core_->pool.task(IndexOf(claim.id)); }
  void Tidy();
  bool TrimIfDueBy(Nanos time);
  Nanos NextPassAt();
  void DeleteQueue();
  void ReportQueueBytes();

  const CoreRef core_;
  const PassRules rules_;

  // These two are bound at construction. Otherwise a plugin that runs a pass would make jobs and
  // queues whose code lies in that plugin. `hand_over_` holds the executor, or is empty. The core
  // cannot hold it, because an executor may own its jobs, and jobs own the core.
  const std::function<void(Claim)> hand_over_;
  const std::function<std::unique_ptr<queue::Queue>()> make_queue_;

  // The core's pass lock guards all the rest.
  Drainer drainer_;
  Runner runner_;
  Sweeper sweeper_;
  Trimmer trimmer_;

  std::unique_ptr<queue::Queue> queue_;  // Null until the first pass, and while memory is short.
  Nanos make_queue_at_ = kLongAgo;

  bool pass_is_unfinished_ = false;
  Nanos pass_time_ = 0;  // The pass runs what is due by this time.
  int64_t budget_ = 0;   // What is left of PassRules::budget.

  // Due entries leave the queue in batches, so that their tasks can be prefetched.
  std::array<queue::Entry, 64> batch_storage_ = {};
  absl::Span<queue::Entry> batch_;  // Those that have not been run yet.
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_DISPATCHER_H_
