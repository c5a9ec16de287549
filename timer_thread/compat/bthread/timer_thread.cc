#include "timer_thread/compat/bthread/timer_thread.h"

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "timer_thread/integrations/brpc/c_diagnosis.h"
#include "timer_thread/scheduler.h"

namespace bthread {
namespace {

using timer_thread::internal::Diagnose;
using Naming = timer_thread::internal::Recorder::Naming;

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
