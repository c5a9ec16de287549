#include "timer_thread/timer_thread.h"

#include <system_error>
#include <utility>

#include "absl/memory/memory.h"
#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/base/thread_setup.h"
#include "timer_thread/internal/engine/dispatcher.h"
#include "timer_thread/internal/engine/ending.h"
#include "timer_thread/internal/engine/frame.h"
#include "timer_thread/internal/engine/futex_bell.h"

namespace timer_thread {
namespace {

using internal::Core;
using internal::Frame;

// Owned by the thread, which may outlive the TimerThread.
struct Loop {
  internal::Dispatcher dispatcher;
  internal::FutexBell& bell;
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
    if (loop->bell.Wait(core.wakeup.alarm().wanted.load())) core.recorder.CountWakeup();
  }
  if (core.forked()) static_cast<void>(loop.release());  // The executor is the parent's.
  loop.reset();  // Inside the frame: the executor may own the TimerThread.
  return nullptr;
}

}  // namespace

absl::Status TimerThread::Validate(const SchedulerOptions& options,
                                   const ThreadOptions& thread_options) {
  if (absl::Status status = internal::Validate(options); !status.ok()) return status;
  if (thread_options.spin_before_deadline.nanos() < 0) {
    return absl::InvalidArgumentError("spin_before_deadline must be zero or more");
  }
  if (thread_options.slack.nanos() < 0 || thread_options.slack.nanos() == internal::kNever) {
    return absl::InvalidArgumentError("slack must be zero or more, and finite");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<TimerThread>> TimerThread::Create(SchedulerOptions options,
                                                                 ThreadOptions thread_options) {
  return internal::CreateOrReport([&]() -> absl::StatusOr<std::unique_ptr<TimerThread>> {
    if (absl::Status status = Validate(options, thread_options); !status.ok()) return status;
    const internal::ScopedSignalBlock signal_block(thread_options.block_signals);

    auto owned_bell = std::make_unique<internal::FutexBell>(
        thread_options.slack.nanos(), thread_options.spin_before_deadline.nanos());
    internal::FutexBell& bell = *owned_bell;
    const internal::CoreRef core =
        Core::Create(options, {std::move(owned_bell), nullptr, internal::Planner::kThreadGrain});
    auto timers = absl::WrapUnique(new TimerThread(*core));
    auto loop = absl::WrapUnique(new Loop{
        {core->Ref(), std::move(options), internal::kThreadPace}, bell, std::move(thread_options)});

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

TimerThread::~TimerThread() {
  if (!thread_ || core().forked()) return;
  if (internal::Stop(core())) {
    internal::JoinThread(*thread_);
  } else {
    internal::DetachThread(*thread_);
  }
}

}  // namespace timer_thread
