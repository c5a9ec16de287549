// A scheduler that makes its passes and plans its sleeps as TimerThread does, but on virtual time.

#ifndef TIMER_THREAD_TESTS_SUPPORT_VIRTUAL_THREAD_H_
#define TIMER_THREAD_TESTS_SUPPORT_VIRTUAL_THREAD_H_

#include <algorithm>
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
                                             std::make_unique<Time>(), 0, first_generation}),
            options) {}

  // Returns the number of sleeps that ended.
  int RunFor(Delay delay) {
    const internal::Nanos end = time_.now + delay.nanos();
    int wakeups = 0;
    for (RunPass(); next_pass() <= end; RunPass()) {
      if (next_pass() > time_.now) ++wakeups;
      time_.now = std::max(time_.now, next_pass());
    }
    time_.now = end;
    return wakeups;
  }

  void RunPass() { dispatcher_.RunPass(); }

  // Time passes with no pass.
  void Stall(Delay delay) { time_.now += delay.nanos(); }

  const internal::Pool& pool() const { return core().pool; }

 private:
  struct Time final : internal::Timeline {
    internal::Nanos Now() const override { return now; }
    uint64_t NextSequenceNumber() override { return 0; }
    void OnCatchUp() override {}

    internal::Nanos now = 0;
  };

  VirtualThread(internal::CoreRef core, const SchedulerOptions& options)
      : Scheduler(*core),
        time_(static_cast<Time&>(*core->timeline)),
        dispatcher_(std::move(core), options, internal::kThreadRules) {}

  internal::Nanos next_pass() const { return core().wakeup.NextPass(); }

  Time& time_;
  internal::Dispatcher dispatcher_;
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_TESTS_SUPPORT_VIRTUAL_THREAD_H_
