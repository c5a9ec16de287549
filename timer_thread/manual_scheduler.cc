#include "timer_thread/manual_scheduler.h"

#include <algorithm>
#include <utility>

#include "absl/memory/memory.h"
#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/base/mutex.h"
#include "timer_thread/internal/engine/dispatcher.h"

namespace timer_thread {

using internal::Core;
using internal::kNever;
using internal::Nanos;

class ManualScheduler::Driver {
 public:
  Driver(internal::CoreRef core, SchedulerOptions options)
      : time_(*core->virtual_time),
        dispatcher_(std::move(core), std::move(options), internal::kManualRules) {}

  Core& core() const { return dispatcher_.core(); }

  void Move(Delay delay, bool leap) {
    if (core().forked()) return;
    // A callback must not take mutex_. Even on another thread, the holder may be waiting for it.
    if (core().frames.Inside()) return time_.RaiseTo(EndOf(delay));

    const internal::MutexLock lock(mutex_);
    dispatcher_.Trim();  // The wait for the first trim counts from here.
    const Nanos end = EndOf(delay);
    if (leap) time_.RaiseTo(end);
    MoveTo(end);
  }

  bool MoveToNext() {
    if (core().forked() || core().frames.Inside()) return false;
    const internal::MutexLock lock(mutex_);
    // next_pass() may be the deadline of a cancelled timer, so it does not show that one is left.
    while (dispatcher_.RunPass().runs == 0) {
      if (core().closed() || next_pass() == kNever || !HasUpcomingTimer()) return false;
      time_.RaiseTo(next_pass());
    }
    MoveTo(time_.Now());
    return true;
  }

 private:
  Nanos next_pass() const { return core().wakeup.NextPass(); }

  // Stops short of "never", which is never due.
  Nanos EndOf(Delay delay) const {
    const Nanos end = internal::Add(time_.Now(), std::max<Nanos>(delay.nanos(), 0));
    return std::min(end, kNever - 1);
  }

  void MoveTo(Nanos end) {
    const bool settled = RunUntil(end);
    time_.RaiseTo(end);
    if (!settled || time_.Now() > end) dispatcher_.RunPass();
    // Trim only here. Otherwise a long Advance would stop for a trim in every trim interval.
    dispatcher_.Trim();
  }

  // False if it gave up on timers that re-arm with no delay.
  bool RunUntil(Nanos end) {
    for (int passes = 0; passes < kMaxPassesPerInstant;) {
      const uint64_t catch_up_ticks = time_.catch_up_ticks();
      const size_t runs = dispatcher_.RunPass().runs;
      const Nanos next = next_pass();
      if (core().closed() || next > end) return true;
      if (next > time_.Now()) {
        time_.RaiseTo(next);
        passes = 0;
      } else if (runs > 0 && time_.catch_up_ticks() == catch_up_ticks) {
        ++passes;
      }
    }
    return false;
  }

  // Searches from the task that it found last, so that a series of calls scans the pool only once.
  bool HasUpcomingTimer() {
    const internal::Pool& pool = core().pool;
    const uint32_t tasks = pool.slab_count() * internal::kTasksPerSlab;
    for (uint32_t seen = 0; seen < tasks; ++seen, upcoming_ = (upcoming_ + 1) % tasks) {
      if (pool.task(upcoming_).IsUpcoming()) return true;
    }
    return false;
  }

  internal::VirtualTime& time_;  // The core owns it, since jobs may outlive the driver.
  internal::Mutex mutex_;
  internal::Dispatcher dispatcher_;
  uint32_t upcoming_ = 0;
};

absl::StatusOr<std::unique_ptr<ManualScheduler>> ManualScheduler::Create(SchedulerOptions options) {
  return internal::CreateOrReport([&]() -> absl::StatusOr<std::unique_ptr<ManualScheduler>> {
    if (absl::Status status = internal::Validate(options); !status.ok()) return status;
    internal::CoreParts parts = {std::make_unique<internal::Waker>(), /*on_virtual_time=*/true};
    internal::CoreRef core = Core::Create(options, std::move(parts));
    auto driver = internal::ShareAndLeakInChild(new Driver(std::move(core), std::move(options)));
    return absl::WrapUnique(new ManualScheduler(std::move(driver)));
  });
}

ManualScheduler::ManualScheduler(std::shared_ptr<Driver> driver)
    : Scheduler(driver->core(), internal::DriverInfo::Kind::kManual), driver_(std::move(driver)) {}

ManualScheduler::~ManualScheduler() { Stop(); }

// Each of these methods holds a copy of driver_, since a callback may destroy this object.

void ManualScheduler::Advance(Delay delay) {
  std::shared_ptr<Driver>(driver_)->Move(delay, /*leap=*/false);
}

void ManualScheduler::Jump(Delay delay) {
  std::shared_ptr<Driver>(driver_)->Move(delay, /*leap=*/true);
}

bool ManualScheduler::AdvanceToNext() { return std::shared_ptr<Driver>(driver_)->MoveToNext(); }

}  // namespace timer_thread
