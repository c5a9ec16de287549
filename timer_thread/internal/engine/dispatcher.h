// Not public. The driver's half of a scheduler: it drains the buckets' blocks into the queue, runs
// what is due, and plans when to look again. It has no thread; each driver calls it in its own way.
//
// A block is drained only when one of its deadlines is near, so most timers are cancelled before
// they cost anything here. The drain starts early enough to go in small steps between passes.
//
// The tasks are the truth and the queue only an index of them. If the queue cannot get memory it is
// thrown away, and for a second due timers run straight from their blocks: on time, in no order.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_DISPATCHER_H_
#define TIMER_THREAD_INTERNAL_ENGINE_DISPATCHER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "timer_thread/internal/engine/core.h"
#include "timer_thread/internal/queue/queue.h"
#include "timer_thread/options.h"

namespace timer_thread::internal {

class Dispatcher {
 public:
  // The driver wakes at least `least_lead` before an undrained deadline. With a lead, producers
  // whose deadlines keep getting earlier seldom have to notify it; without, no wake-up is early.
  Dispatcher(CoreRef core, SchedulerOptions options, Nanos least_lead);

  Core& core() const { return *core_; }

  struct Pass {
    bool entered = false;  // False if another pass was in progress.
    size_t runs = 0;       // Callbacks run, or jobs given to the executor.
  };

  // Runs what is due, does a bounded step of upkeep and sets the alarm, which it does not notify.
  Pass RunPass();

 private:
  void RunQueued();
  void RunUnqueued();
  void DrainDue();
  void RunDue();
  void DrainAhead();
  void Sweep();
  void Drain(Block& block, Nanos horizon, Nanos cutoff);
  void Take(Task& task, queue::Entry entry);
  void Fire(uint64_t ticket) noexcept;
  void MakeQueue();
  void DropQueue();
  void Dequeue(Task& task);
  Nanos Lead() const;
  Nanos NextRoundAt() const;
  Nanos Plan();

  const CoreRef core_;
  Pool& pool_;
  const QueueKind queue_kind_;
  const Nanos wheel_tick_;
  const Nanos least_lead_;
  // Here and not in the core: it may own the jobs, and they own the core.
  const std::function<void(Callback)> executor_;

  // All the rest is touched only between Core::BeginPass and Core::EndPass.
  std::unique_ptr<queue::Queue> queue_;
  Nanos make_queue_at_ = kLongAgo;

  Nanos pass_time_ = 0;          // The pass runs what is due by this time.
  Nanos clock_ = 0;              // The latest reading.
  Nanos latest_due_ = kLongAgo;  // The latest deadline that was due when this pass drained it.
  size_t runs_ = 0;
  size_t pushes_ = 0;

  bool in_round_ = false;  // A round takes all blocks that are nearly due, over several passes.
  uint32_t round_cursor_ = 0;
  Nanos last_round_at_ = kLongAgo;

  bool sweeping_ = false;
  size_t size_after_sweep_ = 0;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_DISPATCHER_H_
