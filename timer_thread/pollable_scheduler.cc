#include "timer_thread/pollable_scheduler.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <utility>

#include "absl/memory/memory.h"
#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/engine/dispatcher.h"
#include "timer_thread/internal/engine/timerfd_alarm.h"

namespace timer_thread {

absl::StatusOr<std::unique_ptr<PollableScheduler>> PollableScheduler::Create(
    SchedulerOptions options) {
  return internal::CreateOrReport([&]() -> absl::StatusOr<std::unique_ptr<PollableScheduler>> {
    if (absl::Status status = internal::Validate(options); !status.ok()) return status;
    auto owned_alarm = internal::TimerfdAlarm::Create();
    if (!owned_alarm.ok()) return owned_alarm.status();
    internal::TimerfdAlarm& alarm = **owned_alarm;
    internal::CoreRef core =
        internal::Core::Create(options, *std::move(owned_alarm), internal::TimeSource::kMonotonic);
    auto dispatcher = std::make_unique<internal::Dispatcher>(std::move(core), std::move(options),
                                                             /*least_lead=*/0);
    return absl::WrapUnique(new PollableScheduler(std::move(dispatcher), alarm));
  });
}

PollableScheduler::PollableScheduler(std::unique_ptr<internal::Dispatcher> dispatcher,
                                     internal::TimerfdAlarm& alarm)
    : Scheduler(dispatcher->core()), dispatcher_(std::move(dispatcher)), alarm_(alarm) {}

PollableScheduler::~PollableScheduler() {
  if (core().forked()) {
    static_cast<void>(dispatcher_.release());  // It may be in the middle of a pass.
    close(fd());                               // Only this process's descriptor.
    return;
  }
  Stop();
  alarm_.Close();
}

int PollableScheduler::fd() const { return alarm_.fd(); }

size_t PollableScheduler::RunDue() {
  const internal::Dispatcher::Pass pass = dispatcher_->RunPass();
  if (pass.entered && !core().forked()) {
    core().recorder().CountWakeup();
    alarm_.Notify();
  }
  return pass.runs;
}

std::optional<TimePoint> PollableScheduler::NextDeadline() {
  const internal::Nanos time = alarm_.time();
  if (core().closed() || time == internal::kNever) return std::nullopt;
  if (time == internal::Alarm::kAwake) return Now();
  return internal::ToTimePoint(std::max<internal::Nanos>(time, 0));  // Safe to subtract from.
}

int PollableScheduler::NextTimeoutMs() {
  const std::optional<TimePoint> deadline = NextDeadline();
  if (!deadline) return -1;
  const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(*deadline - Now());
  return static_cast<int>(std::clamp<int64_t>(timeout.count(), 0, INT_MAX));
}

}  // namespace timer_thread
