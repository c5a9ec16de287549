#include "timer_thread/compat/bthread/timer_thread.h"

#include <atomic>
#include <memory>

namespace bthread {
namespace {

// Set with a CAS, because a forked child could inherit a mutex in its locked state.
std::atomic<TimerThread*> global_timer_thread{nullptr};

}  // namespace

const TimerThread::TaskId TimerThread::INVALID_TASK_ID;

TimerThread::~TimerThread() = default;

int TimerThread::start(const TimerThreadOptions* options) {
  timer_thread::internal::BthreadTimers::Settings settings;
  if (options != nullptr) {
    settings.has_num_buckets = true;
    settings.options.num_buckets = options->num_buckets;
    settings.options.short_slice = options->short_slice;
    settings.min_wake_interval_us = options->min_wake_interval_us;
  }
  return timers_.Start(settings);
}

void TimerThread::stop_and_join() { timers_.Stop(); }

TimerThread::TaskId TimerThread::schedule(void (*fn)(void*), void* arg, const timespec& abstime) {
  return timers_.Schedule(fn, arg, abstime);
}

int TimerThread::unschedule(TaskId task_id) { return timers_.Unschedule(task_id); }

pthread_t TimerThread::thread_id() const { return tt_native_handle(timers_.get()); }

tt_diagnosis TimerThread::diagnose() const { return tt_diagnose(timers_.get()); }

TimerThread* get_global_timer_thread() { return global_timer_thread.load(); }

TimerThread* get_or_create_global_timer_thread() {
  TimerThread* global = get_global_timer_thread();
  if (global != nullptr) return global;
  auto created = std::make_unique<TimerThread>();
  if (created->start(nullptr) != 0) return get_global_timer_thread();
  return global_timer_thread.compare_exchange_strong(global, created.get()) ? created.release()
                                                                            : global;
}

}  // namespace bthread
