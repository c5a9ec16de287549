#include "timer_thread/integrations/brpc/bthread_timers.h"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <utility>
#include <vector>

#include "absl/base/optimization.h"
#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/base/c_call.h"
#include "timer_thread/internal/base/nanos.h"
#include "timer_thread/internal/base/platform.h"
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

// The monotonic clock minus the wall clock. NTP slews both alike, so it changes only when the wall
// clock steps, and a step shows in the coarse clock at once. That clock lags, so it serves only to
// say when to measure again.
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

// In brpc a timer that was pending at the stop can still be unscheduled, and the result tells its
// owner to free the argument. Scheduler::Stop would forget such timers. So the scheduler lives on,
// and this, its executor, which until then runs each job on the spot, keeps the jobs instead.
class HaltingExecutor {
 public:
  // For the timer thread.
  void EndStart() { Leave(); }
  void RunOrKeep(Callback& job) {
    busy_.store(1);
    if (ABSL_PREDICT_FALSE(halted())) {
      kept_.push_back(std::move(job));
    } else {
      job();
    }
    Leave();
  }

  // Each side stores its own word and then loads the other's, so one of them sees the other.
  void Halt() { halted_.store(true); }
  bool halted() const { return halted_.load(); }
  void AwaitIdle() const {
    while (busy_.load() != 0) FutexWait(busy_, 1, kNever);
  }

 private:
  void Leave() {
    busy_.store(0);
    if (ABSL_PREDICT_FALSE(halted())) FutexWakeAll(&busy_);
  }

  // Each Schedule reads the first and each run writes the second, so they share no cache line.
  alignas(ABSL_CACHELINE_SIZE) std::atomic<bool> halted_{false};
  alignas(ABSL_CACHELINE_SIZE) Atomic<uint32_t> busy_{1};  // In on_start, or with a job.
  std::vector<Callback> kept_;
};

class BthreadTimers::Started {
 public:
  // Stops first, because a callback may still use `timers`.
  ~Started() {
    if (timers != nullptr) timers->Stop();
  }

  absl::Status Start(const Settings& settings) {
    if (settings.has_num_buckets && settings.num_buckets == 0) {
      return absl::InvalidArgumentError("num_buckets is 0; it must be at least 1");
    }
    SchedulerOptions options;
    options.num_buckets = settings.has_num_buckets ? settings.num_buckets : 0;
    options.executor = [shared = executor](Callback job) { shared->RunOrKeep(job); };
    ThreadOptions thread;
    thread.name = "brpc_timer";
    thread.min_wake_interval = std::chrono::microseconds(settings.min_wake_interval_us);
    if (settings.has_short_slice) thread.short_slice = settings.short_slice;
    thread.on_start = [shared = executor, settings] {
      if (settings.on_start != nullptr) settings.on_start(settings.on_start_argument);
      shared->EndStart();
    };
    auto created = TimerThread::Create(std::move(options), std::move(thread));
    if (!created.ok()) return created.status();
    timers = *std::move(created);
    return absl::OkStatus();
  }

  // Shared with the thread, since a callback may destroy this object.
  const std::shared_ptr<HaltingExecutor> executor = std::make_shared<HaltingExecutor>();
  std::unique_ptr<TimerThread> timers;
};

BthreadTimers::~BthreadTimers() { delete started_.load(); }

int BthreadTimers::Start(const Settings& settings, std::string& cause) {
  if (started_.load() != nullptr) return 0;
  std::unique_ptr<Started> created;
  const absl::Status status = CreateOrReport([&] {
    created = std::make_unique<Started>();
    return created->Start(settings);
  });
  if (!status.ok()) {
    TryAllocating([&] { cause.assign(status.message().data(), status.message().size()); });
    return absl::IsInvalidArgument(status) ? EINVAL : EAGAIN;
  }
  Started* none = nullptr;
  if (started_.compare_exchange_strong(none, created.get())) static_cast<void>(created.release());
  return 0;
}

void BthreadTimers::Stop() {
  const Started* started = started_.load();
  if (started == nullptr || started->timers->IsStopped()) return;  // A child has no such thread.
  started->executor->Halt();
  if (pthread_equal(pthread_self(), thread()) == 0) started->executor->AwaitIdle();
}

uint64_t BthreadTimers::Schedule(void (*function)(void*), void* argument,
                                 const timespec& wall_time) {
  const Started* started = started_.load();
  if (started == nullptr || started->executor->halted()) return 0;
  const CCall call = {function != nullptr ? function : IgnoreArgument, argument};
  const TimerId id = started->timers->ScheduleAt(ToTimePoint(WallToMonotonic(wall_time)), call);
  if (ABSL_PREDICT_FALSE(!id) && !started->timers->IsStopped()) {
    std::fputs("bthread::TimerThread::schedule: no memory, or too many timers\n", stderr);
    std::abort();
  }
  return id.value();
}

int BthreadTimers::Unschedule(uint64_t id) {
  const Started* started = started_.load();
  if (started == nullptr) return -1;
  const CancelResult result = started->timers->Cancel(TimerId::FromValue(id));
  return result == CancelResult::kCancelled ? 0 : result == CancelResult::kRunning ? 1 : -1;
}

pthread_t BthreadTimers::thread() const {
  const Started* started = started_.load();
  return started != nullptr ? started->timers->native_handle() : pthread_t{};
}

const Scheduler* BthreadTimers::scheduler() const {
  const Started* started = started_.load();
  return started != nullptr ? started->timers.get() : nullptr;
}

}  // namespace timer_thread::internal
