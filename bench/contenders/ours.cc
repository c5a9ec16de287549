// TimerThread, with default options unless the case is about one.

#include <sched.h>

#include <atomic>
#include <chrono>
#include <memory>
#include <thread>
#include <utility>

#include "bench/workloads/against_brpc.h"
#include "timer_thread/calendar.h"
#include "timer_thread/idle_tracker.h"
#include "timer_thread/timer_thread.h"

namespace bench {
namespace {

using std::chrono::nanoseconds;
using timer_thread::Callback;
using timer_thread::CancelResult;
using timer_thread::TimePoint;
using timer_thread::TimerId;

// ScheduleAt with a lambda of two pointers. The classes after it differ in their Arm.
class Ours : public Contender {
 public:
  using Slot = TimerId;
  static constexpr bool kCanReset = true;
  static constexpr bool kHasExecutor = true;

  explicit Ours(const Case& c) {
    timer_thread::SchedulerOptions options;
    options.num_buckets = c.buckets;
    options.max_pending = c.max_pending;
    if (c.executor) {
      options.executor = [&executor = Executor<Callback>::Get()](Callback job) {
        executor.Post(std::move(job));
      };
    }
    timer_thread::ThreadOptions thread_options;
    thread_options.spin_before_deadline = nanoseconds(c.spin);
    timers_ = timer_thread::TimerThread::Create(options, thread_options).value();
  }

  void Arm(Slot& slot, When when, Function function, void* argument) {
    slot = Accepted(timers_->ScheduleAt(At(when), [function, argument] { function(argument); }));
  }
  bool Cancel(Slot& slot) { return timers_->Cancel(slot) == CancelResult::kCancelled; }
  bool Reset(Slot& slot, When when) { return timers_->RescheduleAt(slot, At(when)); }

  void ReportCounters(uint64_t requests) {
    const timer_thread::Stats stats = timers_->GetStats();
    const double millions = static_cast<double>(requests) / 1e6;
    Report("contended_per_M", static_cast<double>(stats.contended_locks) / millions);
    Report("wakeups_per_M", static_cast<double>(stats.wakeups) / millions);
  }

  timer_thread::TimerThread& timers() { return *timers_; }

 protected:
  static TimePoint At(When when) { return TimePoint(nanoseconds(when.deadline())); }
  static TimerId Accepted(TimerId id) {
    RequireAccepted(static_cast<bool>(id));
    return id;
  }

 private:
  std::unique_ptr<timer_thread::TimerThread> timers_;
};

class TypeErased : public Ours {
 public:
  using Ours::Ours;

  void Arm(Slot& slot, When when, Function function, void* argument) {
    slot = Accepted(timers().ScheduleAt(At(when), Callback(Call{function, argument})));
  }
};

class After : public Ours {
 public:
  static constexpr bool kTakesDelays = true;
  using Ours::Ours;

  void Arm(Slot& slot, When when, Function function, void* argument) {
    slot = Accepted(timers().ScheduleAfter(nanoseconds(when.delay),
                                           [function, argument] { function(argument); }));
  }
};

// Each request in flight has a state, of which its timeout holds a share.
template <bool kAndTwoWords>
class AfterWithSharedPtr : public After {
 public:
  struct Slot {
    TimerId id;
    std::shared_ptr<Call> state = std::make_shared<Call>(Call{CountFired, nullptr});
  };
  static constexpr bool kCanReset = false;
  using After::After;

  void Arm(Slot& slot, When when, [[maybe_unused]] Function function,
           [[maybe_unused]] void* argument) {
    const nanoseconds delay(when.delay);
    if constexpr (kAndTwoWords) {
      slot.id = Accepted(timers().ScheduleAfter(
          delay, [state = slot.state, function, argument] { function(argument); }));
    } else {
      slot.id = Accepted(timers().ScheduleAfter(delay, [state = slot.state] { (*state)(); }));
    }
  }
  bool Cancel(Slot& slot) { return After::Cancel(slot.id); }
};

void CallEverything(timer_thread::Scheduler& timers, const std::atomic<bool>& done) {
  constexpr std::chrono::hours kHour(1);
  const auto tracker =
      timer_thread::IdleTracker::Create(timers, kHour, std::chrono::milliseconds(40), [](uint64_t) {
      }).value();
  timer_thread::Calendar calendar(timers);
  for (uint64_t round = 0; !done; ++round) {
    const TimerId id = timers.ScheduleAfter(kHour, [] {});
    if (!timers.RescheduleAfter(id, 2 * kHour) || timers.Cancel(id) != CancelResult::kCancelled) {
      Fail("a far timer could not be moved and cancelled");
    }
    timers.CancelAndWait(timers.ScheduleEvery(kHour, [] {}));
    const timer_thread::IdleTracker::Handle handle = tracker->Add(round).value();
    tracker->Touch(handle);
    tracker->Remove(handle);
    calendar.Cancel(calendar.ScheduleAt(absl::Now() + absl::Hours(1), [] {}).value());
    if (round % 256 == 0) timers.GetStats();  // It takes far longer than the others.
  }
}

// Threads of ordinary priority keep every core busy, but for a millisecond in each 50. So a thread
// of the lowest priority runs briefly, and is stopped at a random place.
void LowPriority(const Case& c) {
  Ours ours(c);
  Ours::Slot slot;
  for (size_t i = 0; i < c.live; ++i)
    ours.Arm(slot, {Ours::Now(), 3600 * kSec}, DoNothing, nullptr);
  std::atomic<bool> done{false};
  RunThreads(1 + c.threads + std::thread::hardware_concurrency(), [&](size_t thread) {
    if (thread == 0) {
      IdleLateness(ours, c);
      done = true;
    } else if (thread <= c.threads) {
      const sched_param priority = {};
      if (sched_setscheduler(0, SCHED_IDLE, &priority) != 0) Fail("SCHED_IDLE was refused");
      CallEverything(ours.timers(), done);
    } else {
      while (!done) {
        const Nanos now = MonotonicNow();
        if (now % (50 * kMs) < kMs) SleepUntil(now - now % kMs + kMs);
      }
    }
  });
}

template <class Timers>
void RunChurn(const Case& c) {
  Timers timers(c);
  Churn(timers, c);
}

void Run(const Case& c) {
  if (c.workload == Workload::kLowPriority) return LowPriority(c);
  if (c.callable == Callable::kTypeErased) return RunChurn<TypeErased>(c);
  if (c.callable == Callable::kShared) return RunChurn<AfterWithSharedPtr<false>>(c);
  if (c.callable == Callable::kSharedAndWords) return RunChurn<AfterWithSharedPtr<true>>(c);
  if (!c.read_clock) return RunAnyCase<Ours>(c);
  After timers(c);
  c.workload == Workload::kHandOff ? HandOff(timers, c) : Churn(timers, c);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return WorkerMain(argc, argv, bench::Run); }
