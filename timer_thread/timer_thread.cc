#include "timer_thread/timer_thread.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/strings/str_cat.h"
#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/base/mutex.h"
#include "timer_thread/internal/base/os_scheduling.h"
#include "timer_thread/internal/base/os_thread.h"
#include "timer_thread/internal/engine/ending.h"
#include "timer_thread/internal/engine/thread_team.h"

namespace timer_thread {
namespace {

using internal::Core;
using internal::FutexWaker;
using internal::ThreadTeam;

// What the threads of one TimerThread share. They own it, because they may outlive the TimerThread.
struct ThreadDriver {
  Core& core() const { return dispatcher.core(); }

  internal::Dispatcher dispatcher;
  internal::Waker& waker;  // A ThreadTeam if there are spares, otherwise a FutexWaker.
  ThreadOptions options;   // Without on_start.

  internal::Mutex starting = {};  // Create holds it until it has started every thread, or failed.
  bool all_started = false;
};

struct ThreadStart {
  std::shared_ptr<ThreadDriver> driver;
  uint32_t number;
  std::function<void()> on_start;
};

internal::SleepRules SleepRulesOf(const ThreadOptions& options) {
  const internal::Nanos spin = options.spin_before_deadline.nanos();
  return {spin, options.slack.nanos(), spin != 0 ? 0 : options.min_wake_interval.nanos()};
}

std::unique_ptr<internal::Waker> MakeWaker(const ThreadOptions& options) {
  if (options.spare_threads == 0) return std::make_unique<FutexWaker>();
  return std::make_unique<ThreadTeam>(static_cast<uint32_t>(options.spare_threads),
                                      SleepRulesOf(options), options.short_slice);
}

void SetUpThread(ThreadStart& start) {
  const ThreadOptions& options = start.driver->options;
  internal::PrepareTimerThread(options.name);
  const bool has_short_slice = internal::SetUpWithShortSlice(options.short_slice, [&] {
    if (start.on_start) std::exchange(start.on_start, nullptr)();
  });
  if (start.number == 0) start.driver->core().recorder.SetShortSlice(has_short_slice);
}

void* RunThread(void* argument) noexcept {
  std::unique_ptr<ThreadStart> start(static_cast<ThreadStart*>(argument));
  ThreadDriver& driver = *start->driver;
  // With this frame, a Stop from anywhere on this thread knows not to wait for the thread.
  const internal::Frame frame(driver.core().frames, internal::Frame::Kind::kPass);
  { const internal::MutexLock wait_for_create(driver.starting); }
  if (driver.all_started) SetUpThread(*start);
  driver.core().EndUserCode();

  if (driver.options.spare_threads == 0) {
    internal::RunThreadLoop(driver.dispatcher, static_cast<FutexWaker&>(driver.waker),
                            SleepRulesOf(driver.options));
  } else {
    static_cast<ThreadTeam&>(driver.waker).Run(start->number, driver.dispatcher);
  }
  start.reset();  // Inside the frame, because the executor may own the TimerThread.
  return nullptr;
}

// Returns 0, or the errno value of the first thread that could not be started.
int StartThreads(const std::shared_ptr<ThreadDriver>& driver, const std::function<void()>& on_start,
                 std::vector<pthread_t>& threads) {
  const internal::ScopedSignalBlock signal_block(driver->options.block_signals);
  const internal::MutexLock lock(driver->starting);
  threads.reserve(driver->options.spare_threads + 1);
  for (uint32_t number = 0; number <= driver->options.spare_threads; ++number) {
    auto start = absl::WrapUnique(new ThreadStart{driver, number, on_start});
    pthread_t thread{};
    if (const int error = internal::StartThread(&thread, RunThread, start.get())) return error;
    static_cast<void>(start.release());
    driver->core().BeginUserCode();  // So that Stop waits for on_start.
    threads.push_back(thread);
  }
  driver->all_started = true;
  return 0;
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
  if (thread_options.spare_threads > ThreadTeam::kMaxSpares) {
    return absl::InvalidArgumentError(absl::StrCat("spare_threads is ",
                                                   thread_options.spare_threads, "; the limit is ",
                                                   ThreadTeam::kMaxSpares));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<TimerThread>> TimerThread::Create(SchedulerOptions options,
                                                                 ThreadOptions thread_options) {
  return internal::CreateOrReport([&]() -> absl::StatusOr<std::unique_ptr<TimerThread>> {
    if (absl::Status status = Validate(options, thread_options); !status.ok()) return status;

    const internal::SleepRules rules = SleepRulesOf(thread_options);
    internal::CoreParts parts = {MakeWaker(thread_options)};
    parts.oversleep = std::max(rules.slack, rules.min_wake_interval);
    internal::Waker& waker = *parts.waker;
    const internal::CoreRef core = Core::Create(options, std::move(parts));
    // On a failure from here on, its destructor ends the threads that have been started.
    auto timers = absl::WrapUnique(new TimerThread(*core));

    const std::function<void()> on_start = std::exchange(thread_options.on_start, nullptr);
    const auto driver = internal::ShareAndLeakInChild(
        new ThreadDriver{{Ref(*core), std::move(options), internal::kThreadRules},
                         waker,
                         std::move(thread_options)});
    if (const int error = StartThreads(driver, on_start, timers->threads_)) {
      return absl::ResourceExhaustedError(
          absl::StrCat("cannot start ", timers->threads_.empty() ? "the timer" : "a spare",
                       " thread: ", std::generic_category().message(error)));
    }
    return timers;
  });
}

TimerThread::~TimerThread() {
  if (core().forked()) return;
  const bool may_wait = internal::Stop(core());
  for (const pthread_t thread : threads_) {
    may_wait ? internal::JoinThread(thread) : internal::DetachThread(thread);
  }
}

}  // namespace timer_thread
