// Puts all of brpc's timers on this library. Compile it into the program, against the program's own
// brpc headers, as the CMake target timer_thread::brpc does. See docs/brpc.md.
//
// It defines each symbol that the rest of brpc, or a program, can take from brpc's timer. So the
// linker leaves that timer in libbrpc.a, and the loader prefers ours to the one in libbrpc.so.
// It is C++11, as brpc's last release is.

// The library is built with this macro and many programs are not, so they disagree on the layout
// of a mutex that TimerThread holds. We follow the program, where thread_id() is inlined. Our copy
// of that mutex's inline constructor then needs a name of its own, or it could replace brpc's.
#ifndef BTHREAD_USE_FAST_PTHREAD_MUTEX
#define FastPthreadMutex MutexOfTheProgramsLayout
#endif
#include <bthread/timer_thread.h>
#undef FastPthreadMutex

#ifdef TIMER_THREAD_COMPAT_BTHREAD_TIMER_THREAD_H_
#error "timer_thread::brpc needs brpc's own header: do not link timer_thread::brpc_compat as well"
#endif

#include <butil/logging.h>
#include <bvar/passive_status.h>
#include <gflags/gflags.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <ostream>
#include <string>

#include "timer_thread/integrations/brpc/bthread_timers.h"
#include "timer_thread/integrations/brpc/gauges.h"

// Under -fvisibility=hidden, libbrpc.so would not see these definitions.
#define TIMER_THREAD_VISIBLE __attribute__((visibility("default")))

// timer_thread::brpc asks the linker for this, which draws the file out of a static library.
extern "C" TIMER_THREAD_VISIBLE void timer_thread_under_brpc() {}

namespace bvar {
DECLARE_int32(bvar_dump_interval);
}  // namespace bvar

namespace bthread {

void run_worker_startfn();  // brpc's own; no header declares it.

// The variables of the flags, where DECLARE_uint32 and its like look for them.
namespace fLU {
TIMER_THREAD_VISIBLE uint32_t FLAGS_brpc_timer_num_buckets = 13;
TIMER_THREAD_VISIBLE uint32_t FLAGS_brpc_timer_heap_sweep_min_size = 4096;
TIMER_THREAD_VISIBLE uint32_t FLAGS_brpc_timer_max_wakeup_interval_ms = 0;
// The kernel's slack makes brpc's own thread batch about so. In bench/brpc, less costs more CPU
// than brpc's timer, and more is later than it.
TIMER_THREAD_VISIBLE uint32_t FLAGS_brpc_timer_min_wake_interval_us = 75;
}  // namespace fLU
namespace fLB {
TIMER_THREAD_VISIBLE bool FLAGS_brpc_timer_short_slice = true;
}  // namespace fLB

using timer_thread::internal::BthreadTimers;
using timer_thread::internal::Gauges;

namespace {

// libbrpc.so registers its own flags before we run, and gflags would exit on a second one.
template <class T, T* kValue>
void RegisterIfMissing(const char* name, const char* help) {
  static T default_value = *kValue;
  GFLAGS_NAMESPACE::CommandLineFlagInfo known;
  if (GFLAGS_NAMESPACE::GetCommandLineFlagInfo(name, &known)) return;
  GFLAGS_NAMESPACE::FlagRegisterer(name, help, __FILE__, kValue, &default_value);
}

// Early, so that the program's own static initialisers find the flags.
__attribute__((constructor(101))) void RegisterTimerFlags() {
  RegisterIfMissing<uint32_t, &fLU::FLAGS_brpc_timer_num_buckets>(
      "brpc_timer_num_buckets", "From 1 to 1024. If it is not set, the CPU count decides");
  RegisterIfMissing<uint32_t, &fLU::FLAGS_brpc_timer_heap_sweep_min_size>(
      "brpc_timer_heap_sweep_min_size", "No effect: timer_thread reuses cancelled timers at once");
  RegisterIfMissing<uint32_t, &fLU::FLAGS_brpc_timer_max_wakeup_interval_ms>(
      "brpc_timer_max_wakeup_interval_ms",
      "No effect: timer_thread reuses cancelled timers at once");
  RegisterIfMissing<uint32_t, &fLU::FLAGS_brpc_timer_min_wake_interval_us>(
      "brpc_timer_min_wake_interval_us",
      "Keep the timer thread's wake-ups this far apart, to save CPU. 0 wakes for each deadline");
  RegisterIfMissing<bool, &fLB::FLAGS_brpc_timer_short_slice>(
      "brpc_timer_short_slice",
      "Ask for a short time slice, to be punctual on busy cores. If it is not set, on unless there "
      "is a seccomp filter");
}

bool FlagIsSet(const char* name) {
  GFLAGS_NAMESPACE::CommandLineFlagInfo flag;
  return GFLAGS_NAMESPACE::GetCommandLineFlagInfo(name, &flag) && !flag.is_default;
}

BthreadTimers::Settings SettingsFromFlags(const size_t* num_buckets) {
  BthreadTimers::Settings settings;
  settings.has_num_buckets = num_buckets != nullptr;
  if (num_buckets != nullptr) settings.num_buckets = *num_buckets;
  settings.min_wake_interval_us = fLU::FLAGS_brpc_timer_min_wake_interval_us;
  settings.has_short_slice = FlagIsSet("brpc_timer_short_slice");
  settings.short_slice = fLB::FLAGS_brpc_timer_short_slice;
  settings.on_start = [](void* /*argument*/) { run_worker_startfn(); };
  return settings;
}

std::atomic<TimerThread*> global_timers{nullptr};

}  // namespace

// The bvars. They are read on bvar's sampling thread, and on whichever serves /vars.
class TimerVariables {
 public:
  TimerVariables(const timer_thread::Scheduler& timers, const std::string& prefix)
      : prefix_(prefix), gauges_(timers, std::chrono::seconds(bvar::FLAGS_bvar_dump_interval)) {}

 private:
  using Values = Gauges::Values;
  using Number = bvar::PassiveStatus<int64_t>;

  template <int64_t Values::*kField>
  static int64_t Get(void* gauges) {
    return static_cast<Gauges*>(gauges)->ReadNumbers().*kField;
  }
  static double GetUsage(void* gauges) { return static_cast<Gauges*>(gauges)->ReadNumbers().usage; }
  static void PrintRunning(std::ostream& out, void* gauges) {
    out << static_cast<Gauges*>(gauges)->Read().running;
  }

  const std::string prefix_;
  Gauges gauges_;

  Number scheduled_{prefix_, "scheduled_second", Get<&Values::scheduled_per_second>, &gauges_};
  Number triggered_{prefix_, "triggered_second", Get<&Values::fired_per_second>, &gauges_};
  bvar::PassiveStatus<double> usage_{prefix_, "usage", GetUsage, &gauges_};

  Number pending_{prefix_, "pending", Get<&Values::pending>, &gauges_};
  Number memory_{prefix_, "memory_bytes", Get<&Values::memory_bytes>, &gauges_};
  Number overdue_{prefix_, "overdue_us", Get<&Values::overdue_us>, &gauges_};
  Number p50_{prefix_, "lateness_p50_us", Get<&Values::lateness_p50_us>, &gauges_};
  Number p99_{prefix_, "lateness_p99_us", Get<&Values::lateness_p99_us>, &gauges_};
  Number max_{prefix_, "lateness_max_us", Get<&Values::lateness_max_us>, &gauges_};
  bvar::PassiveStatus<std::string> running_{prefix_, "running", PrintRunning, &gauges_};
  Number running_for_{prefix_, "running_us", Get<&Values::running_us>, &gauges_};
  Number age_{prefix_, "reading_age_ms", Get<&Values::age_ms>, &gauges_};
};

// brpc's header only declares this class, so it can hold our state.
class TimerThread::Bucket {
 public:
  // With no `num_buckets`, the CPU count decides.
  static int Start(TimerThread& owner, const size_t* num_buckets, const std::string& bvar_prefix) {
    Bucket& state = *owner._buckets;
    if (state.timers.scheduler() != nullptr) return 0;
    std::string cause;
    if (const int error = state.timers.Start(SettingsFromFlags(num_buckets), cause)) {
      LOG(ERROR) << "Cannot start a timer thread: " << cause;
      return error;
    }
    owner._thread = state.timers.thread();
    if (!bvar_prefix.empty()) {
      state.variables_.store(new TimerVariables(*state.timers.scheduler(), bvar_prefix));
    }
    return 0;
  }

  ~Bucket() { HideVariables(); }

  void HideVariables() { delete variables_.exchange(nullptr); }

  BthreadTimers timers;

 private:
  std::atomic<TimerVariables*> variables_{nullptr};
};

TIMER_THREAD_VISIBLE const TimerThread::TaskId TimerThread::INVALID_TASK_ID = 0;

TIMER_THREAD_VISIBLE TimerThreadOptions::TimerThreadOptions() : num_buckets(13) {}

TIMER_THREAD_VISIBLE TimerThread::TimerThread() : _buckets(new Bucket), _thread() {}

TIMER_THREAD_VISIBLE TimerThread::~TimerThread() { delete _buckets; }

TIMER_THREAD_VISIBLE int TimerThread::start(const TimerThreadOptions* options) {
  return options != nullptr ? Bucket::Start(*this, &options->num_buckets, options->bvar_prefix)
                            : Bucket::Start(*this, nullptr, "");
}

TIMER_THREAD_VISIBLE void TimerThread::stop_and_join() {
  _buckets->timers.Stop();
  _buckets->HideVariables();  // Frees the names for another TimerThread, as in brpc.
}

TIMER_THREAD_VISIBLE TimerThread::TaskId TimerThread::schedule(void (*fn)(void*), void* arg,
                                                               const timespec& abstime) {
  return _buckets->timers.Schedule(fn, arg, abstime);
}

TIMER_THREAD_VISIBLE int TimerThread::unschedule(TaskId task_id) {
  return _buckets->timers.Unschedule(task_id);
}

TIMER_THREAD_VISIBLE TimerThread* get_global_timer_thread() { return global_timers.load(); }

TIMER_THREAD_VISIBLE TimerThread* get_or_create_global_timer_thread() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    const size_t flag = fLU::FLAGS_brpc_timer_num_buckets;
    const size_t* num_buckets = FlagIsSet("brpc_timer_num_buckets") ? &flag : nullptr;
    std::unique_ptr<TimerThread> created(new TimerThread);
    if (TimerThread::Bucket::Start(*created, num_buckets, "bthread_timer") == 0) {
      global_timers.store(created.release());
    }
  });
  return get_global_timer_thread();
}

}  // namespace bthread

#undef TIMER_THREAD_VISIBLE
