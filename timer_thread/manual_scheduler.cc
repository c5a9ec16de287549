#include "timer_thread/manual_scheduler.h"

#include <algorithm>
#include <utility>

#include "absl/memory/memory.h"
#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/engine/dispatcher.h"

namespace timer_thread {

using internal::Core;
using internal::Nanos;

class ManualScheduler::Driver {
 public:
  Driver(internal::CoreRef core, SchedulerOptions options)
      : dispatcher_(std::move(core), std::move(options), /*least_lead=*/0) {}

  Core& core() const { return dispatcher_.core(); }

  void Move(Delay delay, bool leap) {
    if (core().forked()) return;
    // A callback may be on another thread, for which the pass in progress could be waiting.
    if (internal::Frame::Inside(&core())) return core().RaiseVirtualNow(EndOf(delay));

    const internal::MutexLock lock(mutex_);
    const Nanos end = EndOf(delay);
    if (leap) core().RaiseVirtualNow(end);
    const bool settled = RunUntil(end);
    core().RaiseVirtualNow(end);
    if (!settled || core().Now() > end) dispatcher_.RunPass();
  }

 private:
  // Stops short of "never", which is never due.
  Nanos EndOf(Delay delay) const {
    const Nanos end = internal::Add(core().Now(), std::max<Nanos>(delay.nanos(), 0));
    return std::min(end, internal::kNever - 1);
  }

  // False if it gave up on timers that re-arm with no delay.
  bool RunUntil(Nanos end) {
    for (int passes = 0; passes < kMaxPassesPerInstant;) {
      const uint64_t catch_up_ticks = core().catch_up_ticks();
      const size_t runs = dispatcher_.RunPass().runs;
      const Nanos next = core().alarm().time();
      if (core().closed() || next > end) return true;
      if (next > core().Now()) {
        core().RaiseVirtualNow(next);
        passes = 0;
      } else if (runs > 0 && core().catch_up_ticks() == catch_up_ticks) {
        ++passes;
      }
    }
    return false;
  }

  internal::Mutex mutex_;
  internal::Dispatcher dispatcher_;
};

absl::StatusOr<std::unique_ptr<ManualScheduler>> ManualScheduler::Create(SchedulerOptions options) {
  return internal::CreateOrReport([&]() -> absl::StatusOr<std::unique_ptr<ManualScheduler>> {
    if (absl::Status status = internal::Validate(options); !status.ok()) return status;
    internal::CoreRef core =
        Core::Create(options, std::make_unique<internal::Alarm>(), internal::TimeSource::kVirtual);
    auto driver = std::make_unique<Driver>(std::move(core), std::move(options));
    return absl::WrapUnique(new ManualScheduler(std::move(driver)));
  });
}

ManualScheduler::ManualScheduler(std::unique_ptr<Driver> driver)
    : Scheduler(driver->core()), driver_(std::move(driver)) {}

ManualScheduler::~ManualScheduler() {
  Stop();
  if (core().forked()) static_cast<void>(driver_.release());  // It may be in the middle of a pass.
}

void ManualScheduler::Advance(Delay delay) { driver_->Move(delay, /*leap=*/false); }

void ManualScheduler::Jump(Delay delay) { driver_->Move(delay, /*leap=*/true); }

}  // namespace timer_thread
