#include "timer_thread/pollable_scheduler.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <utility>

#include "absl/memory/memory.h"
#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/engine/dispatcher.h"
#include "timer_thread/internal/engine/timerfd_waker.h"

namespace timer_thread {

absl::StatusOr<std::unique_ptr<PollableScheduler>> PollableScheduler::Create(
    SchedulerOptions options) {
  return internal::CreateOrReport([&]() -> absl::StatusOr<std::unique_ptr<PollableScheduler>> {
    if (absl::Status status = internal::Validate(options); !status.ok()) return status;
    auto owned_waker = internal::TimerfdWaker::Create();
    if (!owned_waker.ok()) return owned_waker.status();
    internal::TimerfdWaker& waker = **owned_waker;
    internal::CoreRef core = internal::Core::Create(options, {*std::move(owned_waker)});
    core->wakeup.Plan(internal::kNever, core->Now());
    auto dispatcher = internal::ShareAndLeakInChild(
        new internal::Dispatcher(std::move(core), std::move(options), internal::kEventLoopRules));
    return absl::WrapUnique(new PollableScheduler(std::move(dispatcher), waker));
  });
}

PollableScheduler::PollableScheduler(std::shared_ptr<internal::Dispatcher> dispatcher,
                                     internal::TimerfdWaker& waker)
    : Scheduler(dispatcher->core(), internal::DriverInfo::Kind::kPollable),
      dispatcher_(std::move(dispatcher)),
      waker_(waker) {}

PollableScheduler::~PollableScheduler() {
  if (core().forked()) {
    close(fd());  // Only this process's descriptor.
    return;
  }
  Stop();
  waker_.Close();
}

int PollableScheduler::fd() const { return waker_.fd(); }

size_t PollableScheduler::RunDue() { return RunDueUpTo(internal::Dispatcher::kNoLimit); }

size_t PollableScheduler::RunDueUpTo(size_t max_runs) {
  // A callback may destroy this object.
  const std::shared_ptr<internal::Dispatcher> dispatcher = dispatcher_;
  internal::TimerfdWaker& waker = waker_;
  internal::Core& core = dispatcher->core();

  const internal::Dispatcher::Pass pass = dispatcher->RunPass(max_runs);
  if (pass.entered && !core.forked()) {
    core.recorder.CountWakeup();
    // Only after the pass. Otherwise another thread could consume the descriptor's new edge, find
    // the pass in progress, and return without doing the work.
    waker.Set(core.wakeup);
  }
  return pass.runs;
}

std::optional<TimePoint> PollableScheduler::NextDeadline() {
  const internal::Nanos time = core().wakeup.NextPass();
  if (core().closed() || time == internal::kNever) return std::nullopt;
  if (time == internal::Wakeup::kAwake) return Now();
  return internal::ToTimePoint(std::max<internal::Nanos>(time, 0));  // Minus Now() cannot overflow.
}

int PollableScheduler::NextTimeoutMs() {
  const std::optional<TimePoint> deadline = NextDeadline();
  if (!deadline) return -1;
  const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(*deadline - Now());
  return static_cast<int>(std::clamp<int64_t>(timeout.count(), 0, INT_MAX));
}

}  // namespace timer_thread
