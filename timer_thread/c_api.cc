#include "timer_thread/c_api.h"

#include <chrono>
#include <cstdio>
#include <memory>
#include <utility>

#include "absl/base/casts.h"
#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/base/callable.h"
#include "timer_thread/internal/engine/core.h"
#include "timer_thread/pollable_scheduler.h"
#include "timer_thread/timer_thread.h"

// A tt_scheduler* is the address of a Scheduler, and the struct is never defined.
timer_thread::Scheduler* timer_thread::internal::SchedulerOf(const tt_scheduler* scheduler) {
  return reinterpret_cast<Scheduler*>(const_cast<tt_scheduler*>(scheduler));
}

namespace {

using std::chrono::nanoseconds;
using timer_thread::CancelResult;
using timer_thread::Scheduler;
using timer_thread::TimePoint;
using timer_thread::TimerId;
using timer_thread::TimerThread;
using timer_thread::internal::Refusal;
using timer_thread::internal::SchedulerAccess;
using timer_thread::internal::SchedulerOf;
using Created = absl::StatusOr<std::unique_ptr<Scheduler>>;
using Naming = timer_thread::internal::Recorder::Naming;

static_assert(TT_QUEUE_HIERARCHICAL_WHEEL ==
              static_cast<int>(timer_thread::QueueKind::kHierarchicalWheel));
static_assert(TT_MISSED_CATCH_UP == static_cast<int>(timer_thread::MissedTicks::kCatchUp));
static_assert(TT_NOT_FOUND == static_cast<int>(CancelResult::kNotFound));

constexpr std::pair<Refusal, tt_error> kRefusals[] = {
    {Refusal::kStopped, TT_ERROR_STOPPED},
    {Refusal::kForked, TT_ERROR_FORKED},
    {Refusal::kBadPeriod, TT_ERROR_BAD_PERIOD},
    {Refusal::kBadMissedTicks, TT_ERROR_BAD_MISSED_TICKS},
    {Refusal::kMaxPending, TT_ERROR_MAX_PENDING},
    {Refusal::kNoMemory, TT_ERROR_NO_MEMORY},
};

// Null for a null scheduler, and for one with the other driver.
template <class Driver>
Driver* As(const tt_scheduler* scheduler) {
  using Kind = timer_thread::internal::DriverInfo::Kind;
  constexpr Kind kKind = std::is_same_v<Driver, TimerThread> ? Kind::kThread : Kind::kPollable;
  Scheduler* const timers = SchedulerOf(scheduler);
  const bool matches = timers != nullptr && SchedulerAccess::DriverOf(*timers).kind == kKind;
  return matches ? static_cast<Driver*>(timers) : nullptr;
}

timer_thread::SchedulerOptions OptionsOf(const tt_options& from) {
  timer_thread::SchedulerOptions options;
  options.num_buckets = from.num_buckets;
  options.max_pending = from.max_pending;
  options.queue = static_cast<timer_thread::QueueKind>(from.queue);
  if (from.wheel_tick_ns != 0) options.wheel_tick = nanoseconds(from.wheel_tick_ns);
  return options;
}

Created CreateThread(const tt_options& from) {
  timer_thread::ThreadOptions thread;
  if (from.thread_name != nullptr) thread.name = from.thread_name;
  if (from.on_start != nullptr) {
    thread.on_start = [run = from.on_start, argument = from.on_start_argument] { run(argument); };
  }
  thread.spin_before_deadline = nanoseconds(from.spin_before_deadline_ns);
  thread.slack = nanoseconds(from.slack_ns);
  if (const int64_t interval = from.min_wake_interval_ns; interval != 0) {
    thread.min_wake_interval = nanoseconds(interval == TT_WAKE_FOR_EACH_DEADLINE ? 0 : interval);
  }
  thread.spare_threads = from.spare_threads;
  if (from.short_slice < TT_SLICE_DEFAULT || from.short_slice > TT_SLICE_UNCHANGED) {
    return absl::InvalidArgumentError("short_slice must be one of the three TT_SLICE_ values");
  }
  if (from.short_slice != TT_SLICE_DEFAULT) thread.short_slice = from.short_slice == TT_SLICE_SHORT;
  return TimerThread::Create(OptionsOf(from), std::move(thread));
}

tt_error Create(const tt_options* options, tt_scheduler** scheduler, char* message,
                size_t message_size, Created (*create)(const tt_options&)) {
  const auto report = [&](tt_error error, absl::string_view text) {
    if (text.empty()) text = tt_error_message(error);
    if (message != nullptr) {
      std::snprintf(message, message_size, "%.*s", static_cast<int>(text.size()), text.data());
    }
    return error;
  };
  if (scheduler == nullptr) return report(TT_ERROR_NULL_ARGUMENT, "");
  Created created = timer_thread::internal::CreateOrReport(
      [&] { return create(options != nullptr ? *options : tt_options{}); });
  *scheduler = created.ok() ? reinterpret_cast<tt_scheduler*>(created->release()) : nullptr;
  if (created.ok()) return report(TT_OK, "");
  const bool bad_option = absl::IsInvalidArgument(created.status());
  return report(bad_option ? TT_ERROR_BAD_OPTION : TT_ERROR_NO_RESOURCES,
                created.status().message());
}

// `schedule` takes the Scheduler and a callable, and returns a TimerId.
template <class Schedule>
tt_error Submit(tt_scheduler* scheduler, tt_callback callback, void* argument, tt_timer_id* out,
                Schedule schedule) {
  TimerId id;
  if (scheduler != nullptr && callback != nullptr) {
    id = schedule(*SchedulerOf(scheduler), timer_thread::internal::CCall{callback, argument});
  }
  if (out != nullptr) *out = id.value();
  if (id) return TT_OK;
  for (const auto& [refusal, error] : kRefusals) {
    if (refusal == absl::bit_cast<Refusal>(id)) return error;
  }
  return TT_ERROR_NULL_ARGUMENT;
}

tt_diagnosis DiagnosisOf(const tt_scheduler* scheduler, Naming naming) {
  if (scheduler == nullptr) return {};
  timer_thread::Stats from = SchedulerAccess::CoreOf(*SchedulerOf(scheduler)).GetStats(naming);
  const auto running = std::move(from.running).value_or(timer_thread::RunningCallback());
  tt_diagnosis diagnosis = {};
  diagnosis.stats = {from.scheduled,
                     from.fired,
                     from.cancelled,
                     from.dropped,
                     from.pending,
                     from.periodic_runs,
                     from.refused,
                     from.wakeups,
                     from.memory_bytes,
                     from.contended_locks,
                     from.busy_time.count(),
                     from.lateness.Percentile(50).count(),
                     from.lateness.Percentile(99).count(),
                     from.lateness.max().count(),
                     running.id.value(),
                     running.elapsed.count(),
                     from.all_running.size(),
                     from.takeovers,
                     from.short_slice};
  diagnosis.overdue_ns = from.overdue.count();
  running.name.copy(diagnosis.running_name, sizeof(diagnosis.running_name) - 1);
  diagnosis.running_thread_id = running.thread_id;
  return diagnosis;
}

}  // namespace

const char* tt_error_message(tt_error error) {
  for (const auto& [refusal, code] : kRefusals) {
    if (code == error) return timer_thread::internal::Describe(refusal);
  }
  switch (error) {
    case TT_OK:
      return "no error";
    case TT_ERROR_NULL_ARGUMENT:
      return "the scheduler or the callback is null";
    case TT_ERROR_BAD_OPTION:
      return "an option is out of range";
    case TT_ERROR_NO_RESOURCES:
      return "out of memory, threads or descriptors";
    default:
      return "not an error code of timer_thread";
  }
}

tt_error tt_create(const tt_options* options, tt_scheduler** scheduler, char* message,
                   size_t message_size) {
  return Create(options, scheduler, message, message_size, CreateThread);
}

#ifdef __linux__
tt_error tt_create_pollable(const tt_options* options, tt_scheduler** scheduler, char* message,
                            size_t message_size) {
  const auto create = [](const tt_options& from) -> Created {
    if (from.thread_name != nullptr || from.on_start != nullptr ||
        from.spin_before_deadline_ns != 0 || from.slack_ns != 0 || from.min_wake_interval_ns != 0 ||
        from.short_slice != 0 || from.spare_threads != 0) {
      return absl::InvalidArgumentError(
          "thread_name, on_start, spin_before_deadline_ns, slack_ns, min_wake_interval_ns, "
          "short_slice and spare_threads need a thread");
    }
    return timer_thread::PollableScheduler::Create(OptionsOf(from));
  };
  return Create(options, scheduler, message, message_size, create);
}

int tt_fd(const tt_scheduler* scheduler) {
  auto* const pollable = As<timer_thread::PollableScheduler>(scheduler);
  return pollable != nullptr ? pollable->fd() : -1;
}

size_t tt_run_due(tt_scheduler* scheduler, size_t max_runs) {
  auto* const pollable = As<timer_thread::PollableScheduler>(scheduler);
  return pollable != nullptr ? pollable->RunDueUpTo(max_runs) : 0;
}

int tt_next_timeout_ms(tt_scheduler* scheduler) {
  auto* const pollable = As<timer_thread::PollableScheduler>(scheduler);
  return pollable != nullptr ? pollable->NextTimeoutMs() : -1;
}
#endif

void tt_stop(tt_scheduler* scheduler) {
  if (scheduler != nullptr) SchedulerOf(scheduler)->Stop();
}

void tt_destroy(tt_scheduler* scheduler) {
  tt_stop(scheduler);  // First, because its callbacks may still use it.
  delete SchedulerOf(scheduler);
}

int64_t tt_now() { return timer_thread::Deadline(timer_thread::Clock::now()).nanos(); }

tt_error tt_schedule_at(tt_scheduler* scheduler, int64_t deadline_ns, tt_callback callback,
                        void* argument, tt_timer_id* id) {
  return Submit(scheduler, callback, argument, id, [&](Scheduler& timers, auto callable) {
    return timers.ScheduleAt(TimePoint(nanoseconds(deadline_ns)), callable);
  });
}

tt_error tt_schedule_after(tt_scheduler* scheduler, int64_t delay_ns, tt_callback callback,
                           void* argument, tt_timer_id* id) {
  return Submit(scheduler, callback, argument, id, [&](Scheduler& timers, auto callable) {
    return timers.ScheduleAfter(nanoseconds(delay_ns), callable);
  });
}

tt_error tt_schedule_every(tt_scheduler* scheduler, int64_t first_delay_ns, int64_t period_ns,
                           int missed_ticks, tt_callback callback, void* argument,
                           tt_timer_id* id) {
  const TimePoint first(nanoseconds(timer_thread::internal::Add(tt_now(), first_delay_ns)));
  return Submit(scheduler, callback, argument, id, [&](Scheduler& timers, auto callable) {
    return timers.ScheduleEvery(first, nanoseconds(period_ns), callable,
                                static_cast<timer_thread::MissedTicks>(missed_ticks));
  });
}

bool tt_reschedule_at(tt_scheduler* scheduler, tt_timer_id id, int64_t deadline_ns) {
  return scheduler != nullptr && SchedulerOf(scheduler)->RescheduleAt(
                                     TimerId::FromValue(id), TimePoint(nanoseconds(deadline_ns)));
}

bool tt_reschedule_after(tt_scheduler* scheduler, tt_timer_id id, int64_t delay_ns) {
  return scheduler != nullptr &&
         SchedulerOf(scheduler)->RescheduleAfter(TimerId::FromValue(id), nanoseconds(delay_ns));
}

tt_cancel_result tt_cancel(tt_scheduler* scheduler, tt_timer_id id) {
  if (scheduler == nullptr) return TT_NOT_FOUND;
  return static_cast<tt_cancel_result>(SchedulerOf(scheduler)->Cancel(TimerId::FromValue(id)));
}

tt_cancel_result tt_cancel_and_wait(tt_scheduler* scheduler, tt_timer_id id) {
  if (scheduler == nullptr) return TT_NOT_FOUND;
  return static_cast<tt_cancel_result>(
      SchedulerOf(scheduler)->CancelAndWait(TimerId::FromValue(id)));
}

tt_timer_id tt_current_timer(const tt_scheduler* scheduler) {
  return scheduler != nullptr ? SchedulerOf(scheduler)->CurrentTimer().value() : 0;
}

pthread_t tt_native_handle(const tt_scheduler* scheduler) {
  const auto* thread = As<TimerThread>(scheduler);
  return thread != nullptr ? thread->native_handle() : pthread_t{};
}

tt_stats tt_get_stats(const tt_scheduler* scheduler) {
  return DiagnosisOf(scheduler, Naming::kUnnamed).stats;
}

tt_diagnosis tt_diagnose(const tt_scheduler* scheduler) {
  return DiagnosisOf(scheduler, Naming::kNamed);
}
