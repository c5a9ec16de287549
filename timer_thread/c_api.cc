#include "timer_thread/c_api.h"

#include <chrono>
#include <cstdio>
#include <memory>
#include <utility>

#include "absl/base/casts.h"
#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/timer_thread.h"

namespace {

using std::chrono::nanoseconds;
using timer_thread::CancelResult;
using timer_thread::TimePoint;
using timer_thread::TimerId;
using timer_thread::TimerThread;
using timer_thread::internal::Refusal;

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

// A tt_scheduler is never defined: its address is that of a TimerThread.
TimerThread& Timers(tt_scheduler* scheduler) { return *reinterpret_cast<TimerThread*>(scheduler); }
const TimerThread& Timers(const tt_scheduler* scheduler) {
  return *reinterpret_cast<const TimerThread*>(scheduler);
}

absl::StatusOr<std::unique_ptr<TimerThread>> Create(const tt_options& from) {
  timer_thread::SchedulerOptions options;
  options.num_buckets = from.num_buckets;
  options.max_pending = from.max_pending;
  options.queue = static_cast<timer_thread::QueueKind>(from.queue);
  if (from.wheel_tick_ns != 0) options.wheel_tick = nanoseconds(from.wheel_tick_ns);

  timer_thread::ThreadOptions thread;
  if (from.thread_name != nullptr) thread.name = from.thread_name;
  if (from.on_start != nullptr) {
    thread.on_start = [run = from.on_start, argument = from.on_start_argument] { run(argument); };
  }
  thread.spin_before_deadline = nanoseconds(from.spin_before_deadline_ns);
  thread.slack = nanoseconds(from.slack_ns);
  return TimerThread::Create(std::move(options), std::move(thread));
}

// `schedule` takes the TimerThread and a callable, and returns a TimerId.
template <class Schedule>
tt_error Submit(tt_scheduler* scheduler, tt_callback callback, void* argument, tt_timer_id* out,
                Schedule schedule) {
  TimerId id;
  if (scheduler != nullptr && callback != nullptr) {
    id = schedule(Timers(scheduler), [callback, argument] { callback(argument); });
  }
  if (out != nullptr) *out = id.value();
  if (id) return TT_OK;
  for (const auto& [refusal, error] : kRefusals) {
    if (refusal == absl::bit_cast<Refusal>(id)) return error;
  }
  return TT_ERROR_NULL_ARGUMENT;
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
      return "out of memory, or cannot start a thread";
    default:
      return "not an error code of timer_thread";
  }
}

tt_error tt_create(const tt_options* options, tt_scheduler** scheduler, char* message,
                   size_t message_size) {
  const auto report = [&](tt_error error, absl::string_view text) {
    if (text.empty()) text = tt_error_message(error);
    if (message != nullptr) {
      std::snprintf(message, message_size, "%.*s", static_cast<int>(text.size()), text.data());
    }
    return error;
  };
  if (scheduler == nullptr) return report(TT_ERROR_NULL_ARGUMENT, "");
  auto created = timer_thread::internal::CreateOrReport(
      [&] { return Create(options != nullptr ? *options : tt_options{}); });
  *scheduler = created.ok() ? reinterpret_cast<tt_scheduler*>(created->release()) : nullptr;
  if (created.ok()) return report(TT_OK, "");
  const bool bad_option = absl::IsInvalidArgument(created.status());
  return report(bad_option ? TT_ERROR_BAD_OPTION : TT_ERROR_NO_RESOURCES,
                created.status().message());
}

void tt_stop(tt_scheduler* scheduler) {
  if (scheduler != nullptr) Timers(scheduler).Stop();
}

void tt_destroy(tt_scheduler* scheduler) {
  if (scheduler != nullptr) delete &Timers(scheduler);
}

int64_t tt_now() { return timer_thread::Deadline(timer_thread::Clock::now()).nanos(); }

tt_error tt_schedule_at(tt_scheduler* scheduler, int64_t deadline_ns, tt_callback callback,
                        void* argument, tt_timer_id* id) {
  return Submit(scheduler, callback, argument, id, [&](TimerThread& timers, auto callable) {
    return timers.ScheduleAt(TimePoint(nanoseconds(deadline_ns)), callable);
  });
}

tt_error tt_schedule_after(tt_scheduler* scheduler, int64_t delay_ns, tt_callback callback,
                           void* argument, tt_timer_id* id) {
  return Submit(scheduler, callback, argument, id, [&](TimerThread& timers, auto callable) {
    return timers.ScheduleAfter(nanoseconds(delay_ns), callable);
  });
}

tt_error tt_schedule_every(tt_scheduler* scheduler, int64_t first_delay_ns, int64_t period_ns,
                           int missed_ticks, tt_callback callback, void* argument,
                           tt_timer_id* id) {
  const TimePoint first(nanoseconds(timer_thread::internal::Add(tt_now(), first_delay_ns)));
  return Submit(scheduler, callback, argument, id, [&](TimerThread& timers, auto callable) {
    return timers.ScheduleEvery(first, nanoseconds(period_ns), callable,
                                static_cast<timer_thread::MissedTicks>(missed_ticks));
  });
}

bool tt_reschedule_at(tt_scheduler* scheduler, tt_timer_id id, int64_t deadline_ns) {
  return scheduler != nullptr && Timers(scheduler).RescheduleAt(
                                     TimerId::FromValue(id), TimePoint(nanoseconds(deadline_ns)));
}

bool tt_reschedule_after(tt_scheduler* scheduler, tt_timer_id id, int64_t delay_ns) {
  return scheduler != nullptr &&
         Timers(scheduler).RescheduleAfter(TimerId::FromValue(id), nanoseconds(delay_ns));
}

tt_cancel_result tt_cancel(tt_scheduler* scheduler, tt_timer_id id) {
  if (scheduler == nullptr) return TT_NOT_FOUND;
  return static_cast<tt_cancel_result>(Timers(scheduler).Cancel(TimerId::FromValue(id)));
}

tt_cancel_result tt_cancel_and_wait(tt_scheduler* scheduler, tt_timer_id id) {
  if (scheduler == nullptr) return TT_NOT_FOUND;
  return static_cast<tt_cancel_result>(Timers(scheduler).CancelAndWait(TimerId::FromValue(id)));
}

tt_timer_id tt_current_timer(const tt_scheduler* scheduler) {
  return scheduler != nullptr ? Timers(scheduler).CurrentTimer().value() : 0;
}

pthread_t tt_native_handle(const tt_scheduler* scheduler) {
  return Timers(scheduler).native_handle();
}

tt_stats tt_get_stats(const tt_scheduler* scheduler) {
  if (scheduler == nullptr) return {};
  const timer_thread::Stats from = Timers(scheduler).GetStats();
  const auto running = from.running.value_or(timer_thread::RunningCallback());
  return {from.scheduled,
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
          running.elapsed.count()};
}
