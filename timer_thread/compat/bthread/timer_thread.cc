#include "timer_thread/compat/bthread/timer_thread.h"

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "timer_thread/internal/addons/core_access.h"
#include "timer_thread/scheduler.h"

namespace bthread {
namespace {

using Naming = timer_thread::internal::Recorder::Naming;

// What is left at zero cannot happen here.
tt_diagnosis Diagnose(const timer_thread::Scheduler* timers, Naming naming) {
  tt_diagnosis diagnosis = {};
  if (timers == nullptr) return diagnosis;
  const timer_thread::Stats from = timer_thread::internal::CoreAccess::Of(*timers).GetStats(naming);
  tt_stats& to = diagnosis.stats;
  to.scheduled = from.scheduled;
  to.fired = from.fired;
  to.cancelled = from.cancelled;
  to.pending = from.pending;
  to.wakeups = from.wakeups;
  to.memory_bytes = from.memory_bytes;
  to.contended_locks = from.contended_locks;
  to.busy_ns = from.busy_time.count();
  to.lateness_p50_ns = from.lateness.Percentile(50).count();
  to.lateness_p99_ns = from.lateness.Percentile(99).count();
  to.lateness_max_ns = from.lateness.max().count();
  diagnosis.overdue_ns = from.overdue.count();
  if (from.running) {
    to.running_id = from.running->id.value();
    to.running_for_ns = from.running->elapsed.count();
    diagnosis.running_thread_id = from.running->thread_id;
    from.running->name.copy(diagnosis.running_name, sizeof(diagnosis.running_name) - 1);
  }
  return diagnosis;
}

// Published by CAS: a forked child could inherit a mutex locked.
std::atomic<TimerThread*> global_timer_thread{nullptr};

}  // namespace

const TimerThread::TaskId TimerThread::INVALID_TASK_ID;

TimerThread::~TimerThread() = default;

int TimerThread::start(const TimerThreadOptions* options) {
  timer_thread::internal::BthreadTimers::Settings settings;
  if (options != nullptr) {
    settings.has_num_buckets = true;
    settings.num_buckets = options->num_buckets;
    settings.min_wake_interval_us = options->min_wake_interval_us;
    settings.has_short_slice = options->short_slice != TT_SLICE_DEFAULT;
    settings.short_slice = options->short_slice == TT_SLICE_SHORT;
    if (settings.has_short_slice && !settings.short_slice &&
        options->short_slice != TT_SLICE_UNCHANGED) {
      return EINVAL;
    }
    settings.on_start = options->on_start;
    settings.on_start_argument = options->on_start_argument;
  }
  std::string cause;
  return timers_.Start(settings, cause);
}

void TimerThread::stop_and_join() { timers_.Stop(); }

TimerThread::TaskId TimerThread::schedule(void (*fn)(void*), void* arg, const timespec& abstime) {
  return timers_.Schedule(fn, arg, abstime);
}

int TimerThread::unschedule(TaskId task_id) { return timers_.Unschedule(task_id); }

pthread_t TimerThread::thread_id() const { return timers_.thread(); }

tt_diagnosis TimerThread::diagnose() const { return Diagnose(timers_.scheduler(), Naming::kNamed); }

tt_stats TimerThread::stats() const {
  return Diagnose(timers_.scheduler(), Naming::kUnnamed).stats;
}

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
