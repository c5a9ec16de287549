// The worker for TimerThread, through each of the ways to use it.

#include "bench/contenders/ours.h"

#include <chrono>
#include <memory>

#include "bench/workloads/run_case.h"
#include "timer_thread/c_api.h"
#include "timer_thread/timer_group.h"

namespace bench {
namespace {

using std::chrono::nanoseconds;
using timer_thread::TimerId;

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

// Each thread arms its timers in a group of its own, as if it served one connection.
class ThroughGroup : public WithLambda {
 public:
  using WithLambda::WithLambda;

  void Arm(Slot& slot, When when, Function function, void* argument) {
    // Never destroyed: other threads may cancel its timers after this thread has ended.
    static thread_local auto& group = *new timer_thread::TimerGroup(timers());
    slot = Accepted(group.ScheduleAfter(nanoseconds(when.delay), Call{function, argument}));
  }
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
  if (!Ours::Supports(c)) return;
  if (c.use == Use::kGroup) return RunRequestCase<ThroughGroup>(c);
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
