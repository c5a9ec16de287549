// Not public. The base of an add-on that serves many entries with one timer of a scheduler. It owns
// that timer, the add-on's mutex, and the rules for calling user code and for ending.
//
// The timer is periodic, and each run moves it to the next wake-up. So it is requested only when
// the first entry arrives, where a refusal can be reported.
//
// A run never sleeps on the mutex, whose holder may have been preempted: it leaves, and the timer's
// short period brings it back. The same makes up for a job that the executor discards. Such a run
// must not move the timer, for the holder may be in the middle of a move, and a second one waits.
//
// A cancelled timer may already be on its way into Run. It holds a reference, finds that it is no
// longer timer_, and leaves. While a run is at work timer_ does not change, so runs never overlap,
// and timer_ is all that Close has to wait for.

#ifndef TIMER_THREAD_INTERNAL_SHARED_TIMER_SHARED_TIMER_H_
#define TIMER_THREAD_INTERNAL_SHARED_TIMER_SHARED_TIMER_H_

#include <cstdint>
#include <memory>
#include <optional>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "timer_thread/internal/base/fork.h"
#include "timer_thread/internal/base/mutex.h"
#include "timer_thread/internal/engine/frame.h"
#include "timer_thread/scheduler.h"

namespace timer_thread::internal {

class SharedTimer {
 public:
  SharedTimer(const SharedTimer&) = delete;
  SharedTimer& operator=(const SharedTimer&) = delete;

  // In place of delete. Waits for a run on another thread.
  void Close();

 protected:
  // What one run may spend before other timers get a turn. The unit is a few cache misses.
  static constexpr int kBudgetPerRun = 1024;

  explicit SharedTimer(Scheduler& scheduler) : scheduler_(scheduler) {}
  virtual ~SharedTimer() = default;

  // Does what is due while `budget` is positive, and deducts the cost. Returns when to run again,
  // or kNever if nothing is left. Or it returns nothing, to have Call called and then go on.
  virtual std::optional<Nanos> Work(int& budget) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) = 0;

  // Names and runs the user code that Work has picked. Call must finish without the mutex.
  virtual Label LabelOfCall() const = 0;
  virtual void Call() ABSL_LOCKS_EXCLUDED(mutex_) = 0;

  // Lets Close destroy the user's callables, although a cancelled timer may still hold a reference.
  virtual void DestroyCallables() ABSL_LOCKS_EXCLUDED(mutex_) = 0;

  Nanos Now() const { return Deadline(scheduler_.Now()).nanos(); }

  // How late the scheduler's options allow a run to be.
  Nanos AllowedLateness() const;

  // If true, the mutex may be held for ever.
  bool forked() const { return fork_detector_.forked(); }

  // True further down the stack of a run.
  bool InRun() const { return frames_.Inside(); }

  // Sees to it that Work is called, or returns, by `time`. An error says why it never will be.
  absl::Status WakeBy(Nanos time) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // For when nothing is left to do.
  void Rest() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  // Returns once `in_progress` is false, which Call must make it; or at once from inside a run.
  void AwaitCall(absl::FunctionRef<bool()> in_progress) ABSL_LOCKS_EXCLUDED(mutex_);

  mutable Mutex mutex_;

 private:
  // The scheduler may drop a reference under mutex_, but never the last: the owner's is still held.
  struct Unref {
    void operator()(SharedTimer* self) const;
  };
  using Ref = std::unique_ptr<SharedTimer, Unref>;

  void Run();
  bool TryLockBriefly() ABSL_EXCLUSIVE_TRYLOCK_FUNCTION(true, mutex_);
  void WakeWaiters();
  void MoveTo(Nanos time) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Scheduler& scheduler_;
  const ForkDetector fork_detector_;
  const Frames frames_ = {};

  Atomic<uint32_t> references_{1};     // The owner's, and one for each callable of a timer.
  Atomic<uint32_t> waiters_{0};        // The threads in AwaitCall.
  Atomic<uint32_t> awaited_calls_{0};  // Their futex.
  Atomic<bool> working_{false};        // Set under mutex_. A run that has lost it clears this.

  TimerId timer_ ABSL_GUARDED_BY(mutex_);
  Nanos wake_at_ ABSL_GUARDED_BY(mutex_) = kNever;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_SHARED_TIMER_SHARED_TIMER_H_
