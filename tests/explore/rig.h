// A scheduler on the modelled machine, with a ledger that holds every call to the contract. A
// scenario only says who does what, and adds the checks that are its own.
//
// The ledger is Ghost data: it orders no accesses, and a check that follows a call of the library
// is made in the very step in which that call returns.

#ifndef TESTS_EXPLORE_RIG_H_
#define TESTS_EXPLORE_RIG_H_

#include <array>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "tests/explore/timerfd.h"
#include "tests/explore/world.h"
#include "timer_thread/scheduler.h"

namespace timer_thread::explore {

using internal::kMillisecond;

inline constexpr Nanos kSoon = kStart + kMillisecond;          // Near enough to be queued at once.
inline constexpr Nanos kLater = kStart + 100 * kMillisecond;   // Waits in its block, undrained.
inline constexpr Nanos kLatest = kStart + 500 * kMillisecond;  // The same.

class Rig;

// One timer, from before Schedule to after its end.
class Timer {
 public:
  // Once only. A periodic timer catches up, so that its ticks are known.
  bool Schedule(Nanos deadline, Nanos period = 0);

  // Until Schedule has returned an id, these find nothing.
  CancelResult Cancel();
  CancelResult CancelAndWait();
  bool Move(Nanos deadline);

  int runs() { return Observed().runs_; }
  Nanos last_run_at() { return Observed().last_run_at_; }

  std::function<void()> on_run;
  std::function<void()> on_destroy;

  // Use a callable with no destructor, whose cancel is one CAS, unless the timer is
  // periodic or has an on_destroy. The ledger must then infer the end of the timer.
  bool plain = false;

  // Set it if two threads may Move at once, since one may then wait for the other.
  bool moved_by_two = false;

 private:
  friend Rig;
  class Callable;
  class Call;

  Timer& Observed();
  bool HasId();
  bool IsLeftAlone() const;
  TimerId Submit(Nanos deadline);
  void InferEnd() { destroyed_ |= plain; }
  void CheckReleased(Site site = Site::Here());
  void Run();
  void Destroy();
  void CallUser(const std::function<void()>& code);
  void CheckResult(CancelResult result);

  Rig* rig_ = nullptr;
  Ghost ghost_;
  Plain captures_;
  Plain results_;  // Of the runs.

  TimerId id_;
  internal::Atomic<bool> id_is_known_{false};  // Orders what handing an id to a thread would.
  int calls_ = 0;                              // In progress.
  int moves_ = 0;                              // Likewise.
  bool moves_overlapped_ = false;
  Nanos period_ = 0;
  Nanos earliest_ = 0;  // Bounds on the next run, which differ while a Move is in doubt.
  Nanos latest_ = 0;
  bool moved_ = false;

  int runs_ = 0;
  int runs_allowed_ = INT_MAX;
  Nanos last_run_at_ = 0;
  std::optional<size_t> used_by_;  // The thread in the callback or the destructor.
  bool running_ = false;
  bool destroyed_ = false;
  bool outlived_stop_ = false;
  bool reported_cancelled_ = false;
  bool reported_running_ = false;
};

struct RigOptions {
  bool pollable = false;  // Otherwise a TimerThread.
  bool executor = false;
  bool has_other_timers = false;  // Ones that are not in the ledger, so Stats cannot be audited.
  size_t num_buckets = 1;
  size_t max_pending = 0;
  Nanos spin = 0;
  Nanos slack = 0;
  Nanos min_wake_interval = 0;
  size_t spares = 0;  // Not with an executor, since the rig's takes one job at a time.
};

class Rig final : private Monitor {
 public:
  static constexpr size_t kMaxTimers = 14;

  // The driver has not yet had a turn.
  explicit Rig(const RigOptions& options = {});

  // Stops, audits the ledger and Stats, destroys the scheduler, and runs the jobs that outlive it.
  ~Rig();

  // The search tries each scenario with plain timers and without.
  Timer& NewTimer();
  Scheduler& scheduler() const { return *scheduler_; }

  // The timers that the rig has added by itself, while a thread was frozen.
  uint64_t probes() const { return probes_; }

  void Stop();
  void DestroyScheduler();

  // The executor only stores jobs. These two take the oldest, and are false if there is none.
  bool RunJob();
  bool DiscardJob();
  void AwaitJob();

 private:
  friend Timer;

  void OnIdle(Nanos driver_wakes_at) override;
  void WhileFrozen() override;
  void AfterThaw() override;
  void Probe();
  void AwaitTimers();
  bool DriverIsFree() const;
  uint32_t jobs_unfinished() const { return jobs_posted_.newest() - jobs_done_; }
  void Post(Callback job);
  bool TakeJob(bool run);
  void AfterStop();
  void Audit();
  void WriteStorage(const void* address, Site site = Site::Here());

  const Nanos slack_;  // How late the options allow a timer to be.
  const size_t spares_;
  const bool audited_;
  const size_t buckets_;
  const bool limited_;
  const bool plain_timers_ = audited_ && Pick(2) == 1;
  std::optional<EventLoop> event_loop_;
  std::unique_ptr<Scheduler> scheduler_;

  size_t timer_count_ = 0;
  std::array<Timer, kMaxTimers> timers_;

  Ghost ghost_;
  size_t bucket_users_ = 0;  // Calls of Schedule and Reschedule in progress.
  uint64_t probes_ = 0;
  bool stopping_ = false;
  bool stopped_ = false;

  internal::Atomic<uint32_t> jobs_posted_{0};
  uint32_t jobs_taken_ = 0;
  uint32_t jobs_done_ = 0;
  bool discarded_a_job_ = false;
  std::array<Callback, 16> jobs_;  // A ring.

  // Each place where a callable has been, so that reusing a task too soon is a data race.
  struct Storage {
    const void* address = nullptr;
    Plain bytes;
  };
  std::array<Storage, 48> storage_;
};

}  // namespace timer_thread::explore

#endif  // TESTS_EXPLORE_RIG_H_
