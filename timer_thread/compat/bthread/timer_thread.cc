#include "timer_thread/compat/bthread/timer_thread.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "timer_thread/internal/base/nanos.h"

namespace bthread {
namespace {

using timer_thread::internal::Add;
using timer_thread::internal::kSecond;
using timer_thread::internal::Nanos;

#ifdef CLOCK_REALTIME_COARSE
constexpr clockid_t kCheapWallClock = CLOCK_REALTIME_COARSE;
#else
constexpr clockid_t kCheapWallClock = CLOCK_REALTIME;
#endif

Nanos Read(clockid_t clock) {
  timespec now = {};
  clock_gettime(clock, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
}

// The wall clock is read first, so the time between the readings can only make a timer later.
Nanos MeasureOffset() {
  const Nanos wall = Read(CLOCK_REALTIME);
  return tt_now() - wall;
}

// The monotonic clock minus the wall clock. NTP slews both alike, so it changes only when the wall
// clock steps, and a step shows in the coarse clock at once. That clock lags, so it serves only to
// say when to measure again.
Nanos ClockOffset() {
  static thread_local Nanos measured_at = -1;
  static thread_local Nanos offset = 0;
  if (const Nanos now = Read(kCheapWallClock); now != measured_at) {
    measured_at = now;
    offset = std::min(MeasureOffset(), MeasureOffset());  // One of them may be preempted.
  }
  return offset;
}

Nanos ToMonotonic(const timespec& wall) {
  Nanos nanos = 0;
  if (__builtin_mul_overflow(wall.tv_sec, kSecond, &nanos)) return wall.tv_sec > 0 ? INT64_MAX : 0;
  return Add(Add(nanos, wall.tv_nsec), ClockOffset());
}

void DoNothing(void* /*arg*/) {}

// Like a scheduler, it is published by CAS: a forked child could inherit a mutex locked.
std::atomic<TimerThread*> global_timer_thread{nullptr};

}  // namespace

const TimerThread::TaskId TimerThread::INVALID_TASK_ID;

TimerThread::~TimerThread() { tt_destroy(scheduler_.load()); }

int TimerThread::start(const TimerThreadOptions* options) {
  if (scheduler_.load() != nullptr) return 0;

  tt_options settings = {};
  settings.thread_name = "brpc_timer";
  if (options != nullptr) {
    if (options->num_buckets == 0) return EINVAL;
    settings.num_buckets = options->num_buckets;
    settings.on_start = options->on_start;
    settings.on_start_argument = options->on_start_argument;
  }
  tt_scheduler* created = nullptr;
  const tt_error error = tt_create(&settings, &created, nullptr, 0);
  if (error != TT_OK) return error == TT_ERROR_BAD_OPTION ? EINVAL : EAGAIN;
  tt_scheduler* none = nullptr;
  if (!scheduler_.compare_exchange_strong(none, created)) tt_destroy(created);
  return 0;
}

void TimerThread::stop_and_join() { tt_stop(scheduler_.load()); }

TimerThread::TaskId TimerThread::schedule(void (*fn)(void*), void* arg, const timespec& abstime) {
  tt_timer_id id = INVALID_TASK_ID;
  const Nanos deadline = ToMonotonic(abstime);
  const tt_error error =
      tt_schedule_at(scheduler_.load(), deadline, fn != nullptr ? fn : DoNothing, arg, &id);
  if (error == TT_ERROR_NO_MEMORY) {
    std::fprintf(stderr, "bthread::TimerThread::schedule: %s\n", tt_error_message(error));
    std::abort();
  }
  return id;
}

int TimerThread::unschedule(TaskId task_id) {
  const tt_cancel_result result = tt_cancel(scheduler_.load(), task_id);
  return result == TT_CANCELLED ? 0 : result == TT_RUNNING ? 1 : -1;
}

pthread_t TimerThread::thread_id() const {
  const tt_scheduler* scheduler = scheduler_.load();
  return scheduler != nullptr ? tt_native_handle(scheduler) : pthread_t{};
}

tt_stats TimerThread::stats() const { return tt_get_stats(scheduler_.load()); }

TimerThread* get_global_timer_thread() { return global_timer_thread.load(); }

TimerThread* get_or_create_global_timer_thread() {
  if (get_global_timer_thread() == nullptr && create_global_timer_thread(nullptr) == EAGAIN) {
    std::fputs("cannot start the global timer thread: no thread or no memory\n", stderr);
  }
  return get_global_timer_thread();
}

int create_global_timer_thread(const TimerThreadOptions* options) {
  if (get_global_timer_thread() != nullptr) return EBUSY;
  auto created = std::make_unique<TimerThread>();
  if (const int error = created->start(options)) return error;
  TimerThread* none = nullptr;
  if (!global_timer_thread.compare_exchange_strong(none, created.get())) return EBUSY;
  static_cast<void>(created.release());
  return 0;
}

}  // namespace bthread
