// Puts all of brpc's timers on this library. Compile it into the program, against the program's own
// brpc headers, as the CMake target timer_thread::brpc does. See docs/brpc.md.
//
// It defines every symbol that brpc or a program can use from brpc's timer. So the linker leaves
// that timer out of a static link, and the loader prefers these symbols to those of libbrpc.so.
// It is C++11, as brpc's last release is.

#include <gflags/gflags.h>

#ifndef DEFINE_uint32
#error "timer_thread::brpc needs gflags 2.2 or later"
#endif

#include <bthread/timer_thread.h>

#ifdef TIMER_THREAD_COMPAT_BTHREAD_TIMER_THREAD_H_
#error "timer_thread::brpc needs brpc's own header: do not link timer_thread::brpc_compat as well"
#endif

#include <butil/logging.h>
#include <bvar/passive_status.h>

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

// timer_thread::brpc tells the linker to find this symbol, so that this file is linked even from a
// static library.
extern "C" TIMER_THREAD_VISIBLE void timer_thread_under_brpc() {}

namespace bvar {
DECLARE_int32(bvar_dump_interval);
}  // namespace bvar

namespace bthread {

// What bthread_set_worker_startfn and bthread_set_tagged_worker_startfn set. No header has them.
extern void (*g_worker_startfn)();
extern void (*g_tagged_worker_startfn)(bthread_tag_t);

// The variables of the flags, in the namespaces where DECLARE_uint32 and DECLARE_bool expect them.
namespace fLU {
TIMER_THREAD_VISIBLE uint32_t FLAGS_brpc_timer_num_buckets = 13;
TIMER_THREAD_VISIBLE uint32_t FLAGS_brpc_timer_heap_sweep_min_size = 4096;
TIMER_THREAD_VISIBLE uint32_t FLAGS_brpc_timer_max_wakeup_interval_ms = 0;
TIMER_THREAD_VISIBLE uint32_t FLAGS_brpc_timer_spare_threads = 0;
TIMER_THREAD_VISIBLE uint32_t FLAGS_brpc_timer_min_wake_interval_us = 100;
}  // namespace fLU
namespace fLB {
TIMER_THREAD_VISIBLE bool FLAGS_brpc_timer_short_slice = true;
}  // namespace fLB

}  // namespace bthread

namespace timer_thread {
namespace internal {
namespace {

using namespace bthread::fLB;  // NOLINT(google-build-using-namespace)
using namespace bthread::fLU;  // NOLINT(google-build-using-namespace)

std::atomic<bthread::TimerThread*> global_timers{nullptr};

bool default_short_slice = true;
std::atomic<bool> slice_is_forced{false};     // The flag was set, and there is a seccomp filter.
void (*programs_worker_startfn)() = nullptr;  // The hook that OnWorkerStart has replaced.

// libbrpc.so has already registered brpc's own flags, and gflags exits on a duplicate.
template <class T>
void RegisterIfMissing(const char* name, T& value, const char* help) {
  GFLAGS_NAMESPACE::CommandLineFlagInfo known;
  if (GFLAGS_NAMESPACE::GetCommandLineFlagInfo(name, &known)) return;
  GFLAGS_NAMESPACE::FlagRegisterer(name, help, __FILE__, &value, new T(value));
}

// brpc starts its timer thread before any worker. So if ours has not started, brpc uses its own.
void LogIfNotInEffect(bthread_tag_t /*tag*/) {
  static std::atomic<bool> logged{false};
  if (global_timers.load() != nullptr || logged.exchange(true)) return;
  LOG(WARNING) << "timer_thread::brpc is not in effect: libbrpc.so was linked with -Bsymbolic or "
                  "-Bsymbolic-functions, or the program hides its bthread:: symbols";
}

// It runs early, so that the program's own static initialisers find the flags.
__attribute__((constructor(101))) void SetUpUnderBrpc() {
  if (!bthread::g_tagged_worker_startfn) bthread::g_tagged_worker_startfn = LogIfNotInEffect;

  // The default is false under a filter, so that code which assigns true makes a visible change.
  FLAGS_brpc_timer_short_slice = default_short_slice = !HasSeccompFilter();
  RegisterIfMissing("brpc_timer_short_slice", FLAGS_brpc_timer_short_slice,
                    "Ask for a short time slice, to be punctual on busy cores");
  RegisterIfMissing("brpc_timer_spare_threads", FLAGS_brpc_timer_spare_threads,
                    "Threads that take over from a late or stuck timer thread. Callbacks overlap");
  RegisterIfMissing("brpc_timer_min_wake_interval_us", FLAGS_brpc_timer_min_wake_interval_us,
                    "Keep wake-ups this far apart, to save CPU. 0 wakes for each deadline");
  RegisterIfMissing("brpc_timer_num_buckets", FLAGS_brpc_timer_num_buckets,
                    "From 1 to 1024. At the default, the CPU count decides");
  const char* unused = "No effect: timer_thread reuses cancelled timers at once";
  RegisterIfMissing("brpc_timer_heap_sweep_min_size", FLAGS_brpc_timer_heap_sweep_min_size, unused);
  RegisterIfMissing("brpc_timer_max_wakeup_interval_ms", FLAGS_brpc_timer_max_wakeup_interval_ms,
                    unused);
}

// brpc may start workers from a timer callback, and they would inherit the short slice.
void OnWorkerStart() {
  if (slice_is_forced.load() || !HasSeccompFilter()) RestoreSliceOfThisThread();
  if (programs_worker_startfn != nullptr) programs_worker_startfn();
}

void OnTimerThreadStart(void* /*argument*/) {
  if (bthread::g_worker_startfn != nullptr) bthread::g_worker_startfn();  // As brpc's thread does.
  if (!FLAGS_brpc_timer_short_slice || !HasSeccompFilter()) return;
  // If the program has installed the filter itself, `true` is also the flag's default, and only
  // gflags knows whether it was set. This thread is in no validator, so it may ask.
  if (GFLAGS_NAMESPACE::GetCommandLineFlagInfoOrDie("brpc_timer_short_slice").is_default) return;
  slice_is_forced.store(true);
  ShortenSliceOfThisThread();
}

// It must not call gflags, which aborts if it is called from a flag's validator. brpc starts its
// timer thread from the validator of -bthread_current_tag.
BthreadTimers::Settings SettingsFromFlags() {
  BthreadTimers::Settings settings;
  settings.min_wake_interval_us = FLAGS_brpc_timer_min_wake_interval_us;
  if (FLAGS_brpc_timer_short_slice != default_short_slice) {
    settings.options.short_slice =
        FLAGS_brpc_timer_short_slice ? TT_SLICE_SHORT : TT_SLICE_UNCHANGED;
  }
  settings.options.on_start = OnTimerThreadStart;
  return settings;
}

}  // namespace

// The bvars. bvar's sampling thread reads them, and so does any thread that serves /vars.
class TimerVariables {
 public:
  TimerVariables(const tt_scheduler* timers, const std::string& prefix)
      : prefix_(prefix),
        gauges_(*SchedulerOf(timers), std::chrono::seconds(bvar::FLAGS_bvar_dump_interval)) {}

 private:
  using Values = Gauges::Values;
  using Number = bvar::PassiveStatus<int64_t>;

  template <int64_t Values::*kField>
  static int64_t Get(void* gauges) {
    return static_cast<Gauges*>(gauges)->ReadNumbers().*kField;
  }
  static double GetUsage(void* gauges) { return static_cast<Gauges*>(gauges)->ReadNumbers().usage; }
  static void PrintRunning(std::ostream& out, void* gauges) {
    out << static_cast<Gauges*>(gauges)->ReadRunningName();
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
  Number takeovers_{prefix_, "takeovers", Get<&Values::takeovers>, &gauges_};
  Number age_{prefix_, "reading_age_ms", Get<&Values::age_ms>, &gauges_};
};

}  // namespace internal
}  // namespace timer_thread

namespace bthread {

namespace tt_internal = timer_thread::internal;

// brpc's header only declares this class, and gives it access to TimerThread's members. So it holds
// our state.
class TimerThread::Bucket {
 public:
  // This stands for TimerThread's constructor, and Destroy for its destructor: see below.
  static TimerThread* Construct(TimerThread* owner) {
    owner->_buckets = new Bucket;
    owner->_thread = pthread_t();
    return owner;  // As both do on 32-bit Arm.
  }

  static TimerThread* Destroy(TimerThread* owner) {
    delete owner->_buckets;
    return owner;
  }

  static int Start(TimerThread& owner, const tt_internal::BthreadTimers::Settings& settings,
                   const std::string& bvar_prefix) {
    Bucket& state = *owner._buckets;
    if (state.timers.get() != nullptr) return 0;
    if (const int error = state.timers.Start(settings)) return error;
    owner._thread = tt_native_handle(state.timers.get());
    if (!bvar_prefix.empty()) {
      state.variables_.store(new tt_internal::TimerVariables(state.timers.get(), bvar_prefix));
    }
    return 0;
  }

  ~Bucket() { HideVariables(); }

  void HideVariables() { delete variables_.exchange(nullptr); }

  tt_internal::BthreadTimers timers;

 private:
  std::atomic<tt_internal::TimerVariables*> variables_{nullptr};
};

// TimerThread's constructors and destructors, defined by their mangled names. A real constructor
// would also emit the inline constructor of TimerThread::_mutex, and the linker could use that copy
// throughout brpc. That would corrupt memory: the mutex's layout depends on
// BTHREAD_USE_FAST_PTHREAD_MUTEX, which brpc is built with and many programs are not.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TIMER_THREAD_DEFINE(symbol, body) \
  extern "C" TIMER_THREAD_VISIBLE TimerThread* symbol(TimerThread* self) { return body(self); }
// NOLINTEND(bugprone-macro-parentheses)
TIMER_THREAD_DEFINE(_ZN7bthread11TimerThreadC1Ev, TimerThread::Bucket::Construct)
TIMER_THREAD_DEFINE(_ZN7bthread11TimerThreadC2Ev, TimerThread::Bucket::Construct)
TIMER_THREAD_DEFINE(_ZN7bthread11TimerThreadD1Ev, TimerThread::Bucket::Destroy)
TIMER_THREAD_DEFINE(_ZN7bthread11TimerThreadD2Ev, TimerThread::Bucket::Destroy)
#undef TIMER_THREAD_DEFINE

TIMER_THREAD_VISIBLE const TimerThread::TaskId TimerThread::INVALID_TASK_ID = 0;

TIMER_THREAD_VISIBLE TimerThreadOptions::TimerThreadOptions() : num_buckets(13) {}

TIMER_THREAD_VISIBLE int TimerThread::start(const TimerThreadOptions* options) {
  auto settings = tt_internal::SettingsFromFlags();
  if (options == nullptr) return Bucket::Start(*this, settings, "");
  settings.has_num_buckets = true;
  settings.options.num_buckets = options->num_buckets;
  return Bucket::Start(*this, settings, options->bvar_prefix);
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

TIMER_THREAD_VISIBLE TimerThread* get_global_timer_thread() {
  return tt_internal::global_timers.load();
}

TIMER_THREAD_VISIBLE TimerThread* get_or_create_global_timer_thread() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    tt_internal::programs_worker_startfn = g_worker_startfn;
    g_worker_startfn = tt_internal::OnWorkerStart;

    auto settings = tt_internal::SettingsFromFlags();
    settings.has_num_buckets =
        fLU::FLAGS_brpc_timer_num_buckets != TimerThreadOptions().num_buckets;
    if (settings.has_num_buckets) settings.options.num_buckets = fLU::FLAGS_brpc_timer_num_buckets;
    // Only here: the owner of another TimerThread may rely on its having one thread.
    settings.options.spare_threads = fLU::FLAGS_brpc_timer_spare_threads;
    std::unique_ptr<TimerThread> created(new TimerThread);
    if (TimerThread::Bucket::Start(*created, settings, "bthread_timer") == 0) {
      tt_internal::global_timers.store(created.release());
    }
  });
  return get_global_timer_thread();
}

}  // namespace bthread

#undef TIMER_THREAD_VISIBLE
