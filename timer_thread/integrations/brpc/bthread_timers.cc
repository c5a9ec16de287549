#include "timer_thread/integrations/brpc/bthread_timers.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstdio>

#include "timer_thread/internal/base/os_scheduling.h"
#include "timer_thread/internal/engine/core.h"
#include "timer_thread/scheduler.h"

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

}  // namespace

BthreadTimers::~BthreadTimers() { tt_destroy(get()); }

int BthreadTimers::Start(Settings settings) {
  if (get() != nullptr) return 0;
  tt_options& options = settings.options;
  options.thread_name = "brpc_timer";
  const Nanos interval = CeilToNanos(std::chrono::microseconds(settings.min_wake_interval_us));
  options.min_wake_interval_ns = interval != 0 ? interval : Nanos{TT_WAKE_FOR_EACH_DEADLINE};

  tt_scheduler* created = nullptr;
  std::array<char, 256> cause = {"num_buckets is 0; it must be at least 1"};
  const tt_error error = settings.has_num_buckets && options.num_buckets == 0
                             ? TT_ERROR_BAD_OPTION
                             : tt_create(&options, &created, cause.data(), cause.size());
  if (error != TT_OK) {
    std::fprintf(stderr, "bthread::TimerThread::start failed: %s\n", cause.data());
    return error == TT_ERROR_BAD_OPTION ? EINVAL : EAGAIN;
  }
  tt_scheduler* none = nullptr;
  if (!timers_.compare_exchange_strong(none, created)) tt_destroy(created);
  return 0;
}

// tt_stop would drop the pending timers. In brpc they can still be unscheduled after the stop, and
// that result tells their owner to free the argument. So this only closes the core.
void BthreadTimers::Stop() {
  if (get() == nullptr) return;
  Core& core = SchedulerAccess::CoreOf(*SchedulerOf(get()));
  core.Close();
  if (!core.forked() && !core.frames.Inside()) core.AwaitDrivers();
}

uint64_t BthreadTimers::Schedule(void (*function)(void*), void* argument,
                                 const timespec& wall_time) {
  tt_timer_id id = 0;
  const tt_error error =
      tt_schedule_at(get(), WallToMonotonic(wall_time),
                     function != nullptr ? function : IgnoreArgument, argument, &id);
  if (error == TT_ERROR_NO_MEMORY && !logged_a_refusal_.exchange(true)) {
    // brpc's callers report any 0 as "stopped". Its own log would need memory.
    std::fputs(
        "bthread::TimerThread::schedule failed: no memory, no mapping left under "
        "vm.max_map_count, or too many timers. Further failures are not logged.\n",
        stderr);
  }
  return id;
}

int BthreadTimers::Unschedule(uint64_t id) const {
  const tt_cancel_result result = tt_cancel(get(), id);
  return result == TT_CANCELLED ? 0 : result == TT_RUNNING ? 1 : -1;
}

bool HasSeccompFilter() { return !MayChangeScheduling(std::nullopt); }

void ShortenSliceOfThisThread() {
  SetUpWithShortSlice(true, [] {});
}

void RestoreSliceOfThisThread() { UndoInheritedSlice(); }

}  // namespace timer_thread::internal
