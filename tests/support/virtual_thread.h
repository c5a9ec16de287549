// A scheduler that makes its passes and plans its sleeps as TimerThread does, but on virtual time.

#ifndef TIMER_THREAD_TESTS_SUPPORT_VIRTUAL_THREAD_H_
#define TIMER_THREAD_TESTS_SUPPORT_VIRTUAL_THREAD_H_

#include <memory>
#include <utility>

#include "timer_thread/internal/engine/dispatcher.h"
#include "timer_thread/scheduler.h"

namespace timer_thread {

class VirtualThread final : public Scheduler {
 public:
  explicit VirtualThread(const SchedulerOptions& options = {}, uint64_t first_generation = 0)
      : VirtualThread(
            internal::Core::Create(options, {std::make_unique<internal::Waker>(),
                                             /*on_virtual_time=*/true, 0, first_generation}),
            options) {}

  // Returns the number of sleeps that ended.
  int RunFor(Delay delay) {
    const internal::Nanos end = time_.Now() + delay.nanos();
    int wakeups = 0;
    for (RunPass(); next_pass() <= end; RunPass()) {
      if (next_pass() > time_.Now()) ++wakeups;
      time_.RaiseTo(next_pass());
    }
    time_.RaiseTo(end);
    return wakeups;
  }

  void RunPass() { dispatcher_.RunPass(); }

  // Time passes with no pass.
  void Stall(Delay delay) { time_.RaiseTo(time_.Now() + delay.nanos()); }

  const internal::Pool& pool() const { return core().pool; }

 private:
  VirtualThread(internal::CoreRef core, const SchedulerOptions& options)
      : Scheduler(*core, internal::DriverInfo::Kind::kThread),
        time_(*core->virtual_time),
        dispatcher_(std::move(core), options, internal::kThreadRules) {}

  internal::Nanos next_pass() const { return core().wakeup.NextPass(); }

  internal::VirtualTime& time_;
  internal::Dispatcher dispatcher_;
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_TESTS_SUPPORT_VIRTUAL_THREAD_H_
