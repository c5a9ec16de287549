#include "timer_thread/timer_thread.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "absl/memory/memory.h"
#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/base/thread_setup.h"
#include "timer_thread/internal/base/time_slice.h"
#include "timer_thread/internal/engine/ending.h"
#include "timer_thread/internal/engine/thread_loop.h"

namespace timer_thread {
namespace {

using internal::Core;

// Owned by the thread, which may outlive the TimerThread.
struct Loop {
  internal::Dispatcher dispatcher;
  internal::FutexWaker& waker;
  ThreadOptions options;
};

internal::SleepRules SleepRulesOf(const ThreadOptions& options) {
  const bool spins = options.spin_before_deadline.nanos() != 0;
  return {options.slack.nanos(), spins ? 0 : options.min_wake_interval.nanos()};
}

void* RunLoop(void* argument) noexcept {
  std::unique_ptr<Loop> loop(static_cast<Loop*>(argument));
  Core& core = loop->dispatcher.core();
  ThreadOptions& options = loop->options;
  // Nothing on this thread may wait for it.
  const internal::Frame frame(core.frames, internal::Frames::Kind::kPass);
  internal::PrepareTimerThread(options.name);
  internal::SetUpWithShortSlice(options.short_slice, [&] {
    if (options.on_start) std::exchange(options.on_start, nullptr)();
  });
  core.EndPass();

  internal::RunThreadLoop(loop->dispatcher, loop->waker, SleepRulesOf(options));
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
  const auto is_bad = [](Delay delay) {
    return delay.nanos() < 0 || delay.nanos() == internal::kNever;
  };
  if (is_bad(thread_options.slack)) {
    return absl::InvalidArgumentError("slack must be zero or more, and finite");
  }
  if (is_bad(thread_options.min_wake_interval)) {
    return absl::InvalidArgumentError("min_wake_interval must be zero or more, and finite");
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<TimerThread>> TimerThread::Create(SchedulerOptions options,
                                                                 ThreadOptions thread_options) {
  return internal::CreateOrReport([&]() -> absl::StatusOr<std::unique_ptr<TimerThread>> {
    if (absl::Status status = Validate(options, thread_options); !status.ok()) return status;
    const internal::ScopedSignalBlock signal_block(thread_options.block_signals);

    const internal::SleepRules rules = SleepRulesOf(thread_options);
    auto owned_waker =
        std::make_unique<internal::FutexWaker>(thread_options.spin_before_deadline.nanos());
    internal::FutexWaker& waker = *owned_waker;
    const internal::CoreRef core = Core::Create(
        options, {std::move(owned_waker), nullptr, std::max(rules.slack, rules.min_wake_interval)});
    auto timers = absl::WrapUnique(new TimerThread(*core));
    auto loop = absl::WrapUnique(new Loop{{core->Ref(), std::move(options), internal::kThreadPace},
                                          waker,
                                          std::move(thread_options)});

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
