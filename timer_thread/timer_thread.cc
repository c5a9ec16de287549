#include "timer_thread/timer_thread.h"

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "absl/memory/memory.h"
#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/engine/dispatcher.h"
#include "timer_thread/internal/engine/futex_alarm.h"

namespace timer_thread {
namespace {

using internal::Core;
using internal::Frame;

constexpr internal::Nanos kLeastLead = 10 * internal::kMillisecond;

// Owned by the thread, which may outlive the TimerThread.
struct Loop {
  internal::Dispatcher dispatcher;
  internal::FutexAlarm& alarm;
  ThreadOptions options;
};

void* RunLoop(void* argument) noexcept {
  std::unique_ptr<Loop> loop(static_cast<Loop*>(argument));
  Core& core = loop->dispatcher.core();
  const Frame frame(&core, Frame::Kind::kPass);  // Nothing on this thread may wait for it.
  internal::PrepareTimerThread(loop->options.name);
  if (loop->options.on_start) std::exchange(loop->options.on_start, nullptr)();
  core.EndPass();

  for (;;) {
    loop->dispatcher.RunPass();
    if (core.closed()) break;
    if (loop->alarm.Wait()) core.recorder().CountWakeup();
  }
  if (core.forked()) static_cast<void>(loop.release());  // The executor is the parent's.
  loop.reset();  // Inside the frame: the executor may own the TimerThread.
  return nullptr;
}

absl::Status Validate(const ThreadOptions& options) {
  if (options.spin_before_deadline.nanos() < 0) {
    return absl::InvalidArgumentError("spin_before_deadline must be zero or more");
  }
  if (options.slack.nanos() < 0 || options.slack.nanos() == internal::kNever) {
    return absl::InvalidArgumentError("slack must be zero or more, and finite");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::unique_ptr<TimerThread>> TimerThread::Create(SchedulerOptions options,
                                                                 ThreadOptions thread_options) {
  return internal::CreateOrReport([&]() -> absl::StatusOr<std::unique_ptr<TimerThread>> {
    absl::Status status = internal::Validate(options);
    status.Update(Validate(thread_options));
    if (!status.ok()) return status;

    auto owned_alarm = std::make_unique<internal::FutexAlarm>(
        thread_options.slack.nanos(), thread_options.spin_before_deadline.nanos());
    internal::FutexAlarm& alarm = *owned_alarm;
    const internal::CoreRef core =
        Core::Create(options, std::move(owned_alarm), internal::TimeSource::kMonotonic);
    auto timers = absl::WrapUnique(new TimerThread(*core));
    auto loop = absl::WrapUnique(
        new Loop{{core->Ref(), std::move(options), kLeastLead}, alarm, std::move(thread_options)});

    core->BeginPass();  // So that Stop waits for on_start.
    pthread_t thread{};
    if (const int error = internal::StartThread(&thread, RunLoop, loop.get())) {
      core->EndPass();
      return absl::ResourceExhaustedError("cannot start the timer thread: " +
                                          std::generic_category().message(error));
    }
    static_cast<void>(loop.release());
    timers->thread_ = thread;
    return timers;
  });
}

TimerThread& TimerThread::Global() {
  // No mutex and no guarded static, which a forked child could inherit locked.
  static std::atomic<TimerThread*> global{nullptr};
  TimerThread* current = global.load();
  if (current != nullptr && !current->core().forked()) return *current;

  absl::StatusOr<std::unique_ptr<TimerThread>> created = Create();
  if (!created.ok()) {
    std::fprintf(stderr, "TimerThread::Global: %s\n", created.status().ToString().c_str());
    std::abort();
  }
  (*created)->IgnoreStop();
  return global.compare_exchange_strong(current, created->get()) ? *created->release() : *current;
}

TimerThread::~TimerThread() {
  if (!thread_ || core().forked()) return;
  if (core().Stop()) {
    internal::JoinThread(*thread_);
  } else {
    internal::DetachThread(*thread_);
  }
}

}  // namespace timer_thread
