#include "timer_thread/internal/addons/bthread_timers.h"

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
// and its executor, which until then runs each job on the spot, keeps the jobs instead.
class BthreadTimers::Started {
 public:
  absl::Status Start(const Settings& settings) {
    if (settings.has_num_buckets && settings.num_buckets == 0) {
      return absl::InvalidArgumentError("num_buckets is 0; it must be at least 1");
    }
    SchedulerOptions options;
    options.num_buckets = settings.has_num_buckets ? settings.num_buckets : 0;
    options.executor = [this](Callback job) { RunOrKeep(job); };
    ThreadOptions thread;
    thread.name = "brpc_timer";
    if (settings.on_start != nullptr) {
      thread.on_start = CCall{settings.on_start, settings.on_start_argument};
    }
    auto created = TimerThread::Create(std::move(options), std::move(thread));
    if (created.ok()) timers_ = *std::move(created);
    return created.status();
  }

  // Stops first, because a callback may still use `timers_`.
  ~Started() {
    if (timers_ != nullptr) timers_->Stop();
  }

  TimerThread& timers() const { return *timers_; }

  TimerId Schedule(Nanos deadline, CCall call) {
    return stopping_.load() ? TimerId() : Arm(deadline, call);
  }

  void Stop() {
    stopping_.store(true);
    if (timers_->IsStopped()) return;  // A forked child has no thread to wait for.
    if (pthread_equal(pthread_self(), timers_->native_handle()) != 0) return;
    if (halted_.load() != 0) return;
    const TimerId knock = Arm(kLongAgo, {IgnoreArgument, nullptr});
    while (halted_.load() == 0) FutexWait(halted_, 0, kNever);
    timers_->Cancel(knock);
  }

 private:
  TimerId Arm(Nanos deadline, CCall call) {
    const TimerId id = timers_->ScheduleAt(ToTimePoint(deadline), call);
    if (ABSL_PREDICT_FALSE(!id) && !timers_->IsStopped()) {
      std::fputs("bthread::TimerThread: no memory for a timer, or too many timers\n", stderr);
      std::abort();
    }
    return id;
  }

  void RunOrKeep(Callback& job) {
    if (ABSL_PREDICT_TRUE(!stopping_.load())) return job();  // It may destroy this object.
    kept_.push_back(std::move(job));
    if (halted_.exchange(1) == 0) FutexWakeAll(&halted_);
  }

  std::atomic<bool> stopping_{false};
  Atomic<uint32_t> halted_{0};  // The thread has seen `stopping_`, between two callbacks.
  std::vector<Callback> kept_;  // The timer thread's own.
  std::unique_ptr<TimerThread> timers_;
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
    TryAllocating([&] { cause = std::string(status.message()); });
    return absl::IsInvalidArgument(status) ? EINVAL : EAGAIN;
  }
  Started* none = nullptr;
  if (started_.compare_exchange_strong(none, created.get())) static_cast<void>(created.release());
  return 0;
}

void BthreadTimers::Stop() {
  if (Started* started = started_.load()) started->Stop();
}

uint64_t BthreadTimers::Schedule(void (*function)(void*), void* argument,
                                 const timespec& wall_time) {
  Started* started = started_.load();
  if (started == nullptr) return 0;
  const CCall call = {function != nullptr ? function : IgnoreArgument, argument};
  return started->Schedule(WallToMonotonic(wall_time), call).value();
}

int BthreadTimers::Unschedule(uint64_t id) {
  const Started* started = started_.load();
  if (started == nullptr) return -1;
  const CancelResult result = started->timers().Cancel(TimerId::FromValue(id));
  return result == CancelResult::kCancelled ? 0 : result == CancelResult::kRunning ? 1 : -1;
}

pthread_t BthreadTimers::thread() const {
  const Started* started = started_.load();
  return started != nullptr ? started->timers().native_handle() : pthread_t{};
}

const Scheduler* BthreadTimers::scheduler() const {
  const Started* started = started_.load();
  return started != nullptr ? &started->timers() : nullptr;
}

}  // namespace timer_thread::internal
