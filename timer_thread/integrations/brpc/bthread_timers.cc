#include "timer_thread/integrations/brpc/bthread_timers.h"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <memory>
#include <utility>

#include "absl/base/optimization.h"
#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/base/callable.h"
#include "timer_thread/internal/base/nanos.h"
#include "timer_thread/internal/base/os_scheduling.h"
#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/engine/core.h"
#include "timer_thread/timer_thread.h"

namespace timer_thread::internal {
namespace {

#ifdef CLOCK_REALTIME_COARSE
constexpr clockid_t kCheapWallClock = CLOCK_REALTIME_COARSE;
#else
constexpr clockid_t kCheapWallClock = CLOCK_REALTIME;
#endif

Nanos ReadWallClock(clockid_t clock) {
  timespec now = {};
  clock_gettime(clock, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
}

// The wall clock is read first, so the time between the readings can only make a timer later.
Nanos MeasureWallOffset() {
  const Nanos wall = ReadWallClock(CLOCK_REALTIME);
  return MonotonicNow() - wall;
}

// The monotonic clock minus the wall clock. NTP slews both alike, so the offset changes only when
// the wall clock steps. Each thread measures it again whenever the coarse wall clock has changed,
// which a step does at once. The coarse clock lags by up to a tick, so its value is not used.
Nanos WallOffset() {
  static thread_local Nanos measured_at = -1;
  static thread_local Nanos offset = 0;
  if (const Nanos now = ReadWallClock(kCheapWallClock); now != measured_at) {
    measured_at = now;
    offset = std::min(MeasureWallOffset(), MeasureWallOffset());  // One of them may be preempted.
  }
  return offset;
}

Nanos WallToMonotonic(const timespec& wall) {
  Nanos nanos = 0;
  if (__builtin_mul_overflow(wall.tv_sec, kSecond, &nanos)) return wall.tv_sec > 0 ? kNever : 0;
  return Add(Add(nanos, wall.tv_nsec), WallOffset());
}

void IgnoreArgument(void* /*argument*/) {}

absl::StatusOr<std::unique_ptr<TimerThread>> CreateThread(const BthreadTimers::Settings& settings) {
  if (settings.has_num_buckets && settings.num_buckets == 0) {
    return absl::InvalidArgumentError("num_buckets is 0; it must be at least 1");
  }
  SchedulerOptions options;
  if (settings.has_num_buckets) options.num_buckets = settings.num_buckets;
  ThreadOptions thread;
  thread.name = "brpc_timer";
  thread.spare_threads = settings.spare_threads;
  thread.on_start = settings.on_start;
  thread.min_wake_interval = std::chrono::microseconds(settings.min_wake_interval_us);
  if (settings.has_short_slice) thread.short_slice = settings.short_slice;
  return TimerThread::Create(std::move(options), std::move(thread));
}

}  // namespace

BthreadTimers::~BthreadTimers() { delete timers_.load(); }

int BthreadTimers::Start(const Settings& settings) {
  if (timers_.load() != nullptr) return 0;
  auto created = CreateOrReport([&] { return CreateThread(settings); });
  if (!created.ok()) {
    const absl::string_view cause = created.status().message();
    std::fprintf(stderr, "bthread::TimerThread::start failed: %.*s\n",
                 static_cast<int>(cause.size()), cause.data());
    return absl::IsInvalidArgument(created.status()) ? EINVAL : EAGAIN;
  }
  TimerThread* none = nullptr;
  if (timers_.compare_exchange_strong(none, created->get())) static_cast<void>(created->release());
  return 0;
}

// Scheduler::Stop would drop the pending timers. In brpc they can still be unscheduled after the
// stop, and that result tells their owner to free the argument. So this only closes the core.
void BthreadTimers::Stop() {
  const TimerThread* timers = timers_.load();
  if (timers == nullptr) return;
  Core& core = SchedulerAccess::CoreOf(*timers);
  core.Close();
  if (core.forked() || core.frames.Inside()) return;
  core.AwaitDrivers();
}

uint64_t BthreadTimers::Schedule(void (*function)(void*), void* argument,
                                 const timespec& wall_time) {
  TimerThread* timers = timers_.load();
  if (timers == nullptr) return 0;
  const CCall call = {function != nullptr ? function : IgnoreArgument, argument};
  const TimerId id = timers->ScheduleAt(ToTimePoint(WallToMonotonic(wall_time)), call);
  if (ABSL_PREDICT_FALSE(!id) && !timers->IsStopped() && !logged_a_refusal_.exchange(true)) {
    // brpc's callers report any 0 as "stopped". Its own log would need memory.
    std::fputs(
        "bthread::TimerThread::schedule failed: no memory, no mapping left under "
        "vm.max_map_count, or too many timers. Further failures are not logged.\n",
        stderr);
  }
  return id.value();
}

int BthreadTimers::Unschedule(uint64_t id) {
  TimerThread* timers = timers_.load();
  if (timers == nullptr) return -1;
  const CancelResult result = timers->Cancel(TimerId::FromValue(id));
  return result == CancelResult::kCancelled ? 0 : result == CancelResult::kRunning ? 1 : -1;
}

pthread_t BthreadTimers::thread() const {
  const TimerThread* timers = timers_.load();
  return timers != nullptr ? timers->native_handle() : pthread_t{};
}

const Scheduler* BthreadTimers::scheduler() const { return timers_.load(); }

bool HasSeccompFilter() { return !MayChangeScheduling(std::nullopt); }

void ShortenSliceOfThisThread() {
  SetUpWithShortSlice(true, [] {});
}

void RestoreSliceOfThisThread() { UndoInheritedSlice(); }

}  // namespace timer_thread::internal
