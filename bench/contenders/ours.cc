// TimerThread, with default options unless the case is about one.

#include <chrono>
#include <memory>

#include "bench/workloads/run_case.h"
#include "timer_thread/c_api.h"
#include "timer_thread/timer_thread.h"

namespace bench {
namespace {

using std::chrono::nanoseconds;
using timer_thread::TimerId;

// ScheduleAt with a lambda of two pointers, for timers that fire. The classes after it are for
// requests.
class Ours : public Contender {
 public:
  using Slot = TimerId;

  explicit Ours(const Case& c) {
    timer_thread::SchedulerOptions options;
    options.num_buckets = c.buckets;
    options.max_pending = c.max_pending;
    timer_thread::ThreadOptions thread_options;
    thread_options.spin_before_deadline = nanoseconds(c.spin);
    if (!c.short_slice) thread_options.short_slice = false;
    if (!c.spaced_wakeups) thread_options.min_wake_interval = nanoseconds(0);
    timers_ = timer_thread::TimerThread::Create(options, thread_options).value();
  }

  void Arm(Slot& slot, When when, Function function, void* argument) {
    slot = Accepted(timers_->ScheduleAt(timer_thread::TimePoint(nanoseconds(when.deadline())),
                                        [function, argument] { function(argument); }));
  }
  bool Cancel(Slot& slot) {
    return timers_->Cancel(slot) == timer_thread::CancelResult::kCancelled;
  }

  void ReportCounters(uint64_t requests) {
    Report("contended_per_M", static_cast<double>(timers_->GetStats().contended_locks) * 1e6 /
                                  static_cast<double>(requests));
  }

 protected:
  timer_thread::TimerThread& timers() { return *timers_; }

  static TimerId Accepted(TimerId id) {
    RequireAccepted(static_cast<bool>(id));
    return id;
  }

 private:
  std::unique_ptr<timer_thread::TimerThread> timers_;
};

class WithLambda : public Ours {
 public:
  static constexpr bool kTakesDelays = true;
  using Ours::Ours;

  void Arm(Slot& slot, When when, Function function, void* argument) {
    slot = Accepted(timers().ScheduleAfter(nanoseconds(when.delay),
                                           [function, argument] { function(argument); }));
  }
};

class Rescheduling : public WithLambda {
 public:
  static constexpr bool kMoves = true;
  using WithLambda::WithLambda;

  void Move(Slot& slot, When when) {
    RequireAccepted(timers().RescheduleAfter(slot, nanoseconds(when.delay)));
  }
};

// Each request in flight has a state, of which its timeout holds a share.
class WithSharedPtr : public WithLambda {
 public:
  struct Slot {
    TimerId id;
    std::shared_ptr<Call> state = std::make_shared<Call>(Call{CountFired, nullptr});
  };
  using WithLambda::WithLambda;

  void Arm(Slot& slot, When when, Function /*function*/, void* /*argument*/) {
    slot.id = Accepted(
        timers().ScheduleAfter(nanoseconds(when.delay), [state = slot.state] { (*state)(); }));
  }
  bool Cancel(Slot& slot) { return Ours::Cancel(slot.id); }
};

class ThroughC : public Contender {
 public:
  static constexpr bool kTakesDelays = true;
  using Slot = tt_timer_id;

  explicit ThroughC(const Case& /*c*/) {
    if (tt_create(nullptr, &timers_, nullptr, 0) != TT_OK) Fail("the timer thread did not start");
  }
  ThroughC(const ThroughC&) = delete;
  ThroughC& operator=(const ThroughC&) = delete;
  ~ThroughC() { tt_destroy(timers_); }

  void Arm(Slot& slot, When when, Function function, void* argument) {
    RequireAccepted(tt_schedule_after(timers_, when.delay, function, argument, &slot) == TT_OK);
  }
  bool Cancel(Slot& slot) { return tt_cancel(timers_, slot) == TT_CANCELLED; }

 private:
  tt_scheduler* timers_ = nullptr;
};

void Run(const Case& c) {
  if (c.use == Use::kSharedPtr) return RunRequestCase<WithSharedPtr>(c);
  if (c.use == Use::kReschedule) return RunRequestCase<Rescheduling>(c);
  if (c.use == Use::kCApi) return RunRequestCase<ThroughC>(c);
  if (!c.fires()) return RunCase<WithLambda>(c);
  Ours timers(c);
  RunLateness(timers, c);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return WorkerMain(argc, argv, bench::Run); }
