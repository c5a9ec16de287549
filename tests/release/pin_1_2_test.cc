// Uses what the manual of release 1.2 shows, in the ways that it shows it. That includes the public
// headers, which are its reference. If this stops compiling, warns or fails, the library has broken
// its users.

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <sstream>
#include <string>
#include <type_traits>
#include <unordered_set>
#include <utility>

#include "absl/hash/hash.h"
#include "bthread/timer_thread.h"
#include "timer_thread/c_api.h"
#include "timer_thread/calendar.h"
#include "timer_thread/clock.h"
#include "timer_thread/histogram.h"
#include "timer_thread/idle_tracker.h"
#include "timer_thread/manual_scheduler.h"
#include "timer_thread/options.h"
#include "timer_thread/pollable_scheduler.h"
#include "timer_thread/recurrence.h"
#include "timer_thread/scheduler.h"
#include "timer_thread/scoped_timer.h"
#include "timer_thread/stats.h"
#include "timer_thread/timer_group.h"
#include "timer_thread/timer_id.h"
#include "timer_thread/timer_thread.h"

namespace {

namespace tt = timer_thread;
using namespace std::chrono_literals;
using std::chrono::nanoseconds;
using tt::CancelResult;
using tt::TimerId;

void Expect(bool holds, int line = __builtin_LINE()) {
  if (holds) return;
  std::fprintf(stderr, "the check on line %d failed\n", line);
  std::exit(1);
}

using S = tt::Scheduler;
using Cal = tt::Calendar;
using Idle = tt::IdleTracker;
using Rec = tt::Recurrence;
using Scoped = tt::ScopedTimer;
using Poll = tt::PollableScheduler;

static_assert(std::is_same_v<tt::Callback, absl::AnyInvocable<void()>>);
static_assert(std::is_same_v<tt::Clock, std::chrono::steady_clock>);
static_assert(std::is_same_v<Cal::WallClock, std::function<absl::Time()>>);
static_assert(sizeof(TimerId) == 8 && std::is_trivially_copyable_v<TimerId>);
static_assert(tt::Delay(1us).nanos() == 1000 && !tt::Delay(1us).is_nan());
static_assert(tt::Deadline(tt::TimePoint(5ns)).nanos() == 5);
static_assert(!tt::Deadline(tt::TimePoint()).is_nan() && !TimerId::FromValue(0));
static_assert(tt::ManualScheduler::kMaxPassesPerInstant == 100'000);
static_assert(Idle::kMaxTicksPerLimit == 100'000);

int runs = 0;
int Count() { return ++runs; }

void Callables() {
  const auto timers = tt::ManualScheduler::Create().value();
  const auto plain = [] { Count(); };
  const std::function<void()> function = Count;
  const TimerId ids[] = {
      timers->ScheduleAt(timers->Now(), Count),
      timers->ScheduleAt(timers->DeadlineAfter(absl::Seconds(1)), plain),
      timers->ScheduleAt(timers->DeadlineFrom(absl::UnixEpoch()), plain),
      timers->ScheduleAt(timers->DeadlineFrom(std::chrono::system_clock::now()), plain),
      timers->ScheduleEvery(1s, function, tt::MissedTicks::kDelay),
      timers->ScheduleEvery(timers->Now() + 1s, 1h, plain, tt::MissedTicks::kCatchUp),
      timers->ScheduleEvery(timers->Now(), 1h, Count, tt::MissedTicks::kSkip),
      timers->ScheduleAfter(0.5s, tt::Callback(plain)),
      timers->ScheduleAfter(1s, [one = std::make_unique<int>(1)]() mutable { runs += *one; }),
      timers->ScheduleAfter(1s, [large = std::array<int, 99>{1}] { return runs += large[0]; }),
  };
  Expect(timers->TimeLeft(timers->DeadlineAfter(10s)) / 10 * 9 == 9s);
  Expect(timers->TimeLeft(tt::TimePoint::max()) == nanoseconds::max());
  Expect(timers->RescheduleAfter(ids[1], 1ms) && timers->RescheduleAt(ids[2], timers->Now()));
  Expect(timers->DeadlineOf(ids[1]) == tt::TimePoint(1ms) && timers->AdvanceToNext());
  timers->Advance(1s);
  Expect(runs == static_cast<int>(std::size(ids)));
  Expect(absl::IsInvalidArgument(timers->ScheduleAfter(1s, nullptr).status()));
  Expect(timers->CancelAndWait(ids[4]) == CancelResult::kCancelled);
  timers->Stop();
  Expect(timers->IsStopped());

  Expect(std::set<TimerId>(std::begin(ids), std::end(ids)).size() == std::size(ids));
  Expect(std::unordered_set<TimerId>{ids[0], ids[0]}.size() == 1);
  Expect(absl::Hash<TimerId>()(ids[0]) ==
         absl::Hash<TimerId>()(TimerId::FromValue(ids[0].value())));
  Expect(ids[0] != ids[1] && (ids[0] > ids[1]) == (ids[0] >= ids[1]) && TimerId() <= ids[0]);
}

// No default case: a new enumerator would make users' switches warn.
int Number(CancelResult result) {
  switch (result) {
    case CancelResult::kCancelled:
      return 0;
    case CancelResult::kRunning:
      return 1;
    case CancelResult::kNotFound:
      return 2;
  }
  return -1;
}

void OptionsAndStats() {
  int slow = 0;
  std::promise<void> started;
  tt::SchedulerOptions options;
  options.num_buckets = 4;
  options.max_pending = 100;
  options.queue = tt::QueueKind::kHashedWheel;
  options.wheel_tick = 2ms;
  options.executor = [](tt::Callback job) { job(); };
  options.slow_callback_threshold = 1ms;
  options.on_slow_run = [&](const tt::RunningCallback& run) {
    slow += run.id && run.since == tt::TimePoint() && run.elapsed == 1s && !run.name.empty() &&
            run.thread_id > 0;
  };
  tt::ThreadOptions thread;
  thread.name = "pin";
  thread.spin_before_deadline = 1us;
  thread.slack = 2us;
  thread.block_signals = true;
  thread.min_wake_interval = 0us;
  thread.short_slice = false;
  Expect(tt::TimerThread::ConfigureGlobal({}, thread).ok());
  thread.on_start = [&] { started.set_value(); };
  const std::unique_ptr<S> threaded = tt::TimerThread::Create(options, thread).value();
  started.get_future().wait();
  Expect(Number(threaded->Cancel(tt::TimerThread::Global().CurrentTimer())) == 2);

  const auto manual = tt::ManualScheduler::Create(options).value();
  manual->ScheduleAfter(0s, [&] { manual->Jump(1s); });
  manual->Advance(0s);
  Expect(slow == 1);
  for (const auto queue : {tt::QueueKind::kHeap, tt::QueueKind::kTree, tt::QueueKind::kList,
                           tt::QueueKind::kHierarchicalWheel}) {
    tt::SchedulerOptions with_queue;
    with_queue.queue = queue;
    const auto polled = Poll::Create(with_queue).value();
    Expect(polled->fd() >= 0 && !polled->NextDeadline() && polled->NextTimeoutMs() == -1);
    polled->ScheduleAfter(0s, Count);
    Expect(polled->RunDueUpTo(0) == 0 && polled->RunDue() == 1);
  }

  const tt::Stats stats = manual->GetStats();
  Expect(stats.scheduled == 1 && stats.fired == 1 && stats.busy_time == 1s && !stats.running);
  Expect(stats.cancelled + stats.dropped + stats.pending + stats.periodic_runs + stats.refused ==
         0);
  Expect(stats.wakeups + stats.contended_locks == 0 && stats.memory_bytes > 0 &&
         stats.overdue == 0s);
  tt::Histogram histogram = stats.lateness;
  histogram.Record(8ns);
  Expect(histogram.count() == 2 && histogram.max() == 8ns && histogram.sum() > 0s);
  Expect(histogram.Percentile(100) == 8ns && histogram.CountUpTo(8ns) == 2);
  std::ostringstream text;
  text << TimerId::FromValue(99) << CancelResult::kRunning << tt::QueueKind::kTree
       << tt::MissedTicks::kSkip << tt::ShortMonth::kLastDay << Idle::Handle{} << Cal::Id{}
       << stats;
  Expect(text.str().rfind("99kRunningkTreekSkipkLastDay", 0) == 0);
  const std::string metrics = tt::ToPrometheusText(stats, "rpc");
  for (const std::string name :
       {"scheduled_total", "fired_total", "cancelled_total", "dropped_total", "refused_total",
        "periodic_runs_total", "busy_seconds_total", "wakeups_total", "contended_locks_total",
        "pending", "memory_bytes", "running_callback_seconds", "overdue_seconds",
        "lateness_seconds_bucket"}) {
    Expect(metrics.find("\ntimer_thread_" + name + "{scheduler=\"rpc\"") != std::string::npos);
  }
  Expect(tt::ToPrometheusText(stats) == tt::ToPrometheusText(stats, "default"));
  Expect(tt::ToPrometheusText(stats) ==
         tt::ToPrometheusText(std::map<std::string, tt::Stats>{{"default", stats}}));
}

class Connection {
 public:
  explicit Connection(S& timers) : timers_(timers) {}

  TimerId Call(int id) {
    return group_.ScheduleAfter(100ms, [this, id] { timed_out_ = id; });
  }
  int timed_out() const { return timed_out_; }

 private:
  S& timers_;
  int timed_out_ = 0;
  tt::TimerGroup group_{timers_};
};

void Lifetimes() {
  const auto timers = tt::ManualScheduler::Create().value();
  Scoped scoped;
  scoped = Scoped(*timers, timers->ScheduleAfter(1h, Count));
  Expect(scoped && scoped.RescheduleAfter(2h) && scoped.RescheduleAt(timers->Now() + 1h));
  Expect(scoped.Cancel() == CancelResult::kCancelled);
  Expect(scoped.CancelAndWait() == CancelResult::kNotFound);
  const TimerId owned = scoped.id();
  Expect(scoped.Release() == owned && !scoped);

  {
    Connection connection(*timers);
    connection.Call(1);
    timers->Advance(100ms);
    Expect(connection.timed_out() == 1 && connection.Call(2));
  }
  tt::TimerGroup group(*timers);
  Expect(group.Cancel(group.ScheduleAt(timers->Now(), Count)) == CancelResult::kCancelled);
  Expect(group.ScheduleEvery(1s, tt::Callback(Count)) &&
         group.ScheduleEvery(timers->Now(), 1s, Count, tt::MissedTicks::kDelay));
  group.Close();
  Expect(!group.ScheduleAfter(1s, Count) && timers->GetStats().pending == 0);
}

void IdleConnectionsAndCalendars() {
  const auto timers = tt::ManualScheduler::Create().value();
  uint64_t reported = 0;
  const auto idle = Idle::Create(*timers, 2s, 1s, [&](uint64_t key) { reported = key; }).value();
  Expect(idle->Touch(idle->Add(7).value()) && !idle->Touch(Idle::Handle{}));
  const auto pings = Idle::CreateRepeating(*timers, 2s, 1s, [](uint64_t) {}).value();
  Expect(pings->RemoveAndWait(pings->Add(1).value()) == CancelResult::kCancelled);
  Expect(pings->Remove({}) == CancelResult::kNotFound && pings->size() < pings->memory_bytes());
  int spread_pings = 0;
  const auto spread = Idle::CreateRepeatingWithSpread(*timers, 2s, 100ms, 1s, [&](uint64_t) {
                        ++spread_pings;
                      }).value();
  Expect(spread->Add(1).ok());

  const Rec::TimeOfDay time = {0, 0, 3};
  Expect(time.hour == 0 && time.minute == 0 && time.second == 3);
  const absl::TimeZone utc = absl::UTCTimeZone();
  Expect(Rec::Monthly(31, time, utc, tt::ShortMonth::kSkip).ok() &&
         Rec::Monthly(31, time, utc, tt::ShortMonth::kLastDay).ok());
  const Cal on_the_system_clock(*timers);
  Cal calendar(*timers, [&] {
    return absl::UnixEpoch() + absl::FromChrono(timers->Now().time_since_epoch());
  });
  const Cal::Id id = calendar.ScheduleAt(absl::FromUnixSeconds(9), tt::Callback(Count)).value();
  Expect(calendar.NextRun(id) && calendar.CancelAndWait(id) == CancelResult::kCancelled);
  Expect(calendar.Cancel(calendar.CurrentEntry()) == CancelResult::kNotFound);
  Expect(Rec::Cron("*/15 9-17 * * mon-fri", utc)->NextAfter(absl::UnixEpoch()) ==
         Rec::Weekly(absl::Weekday::thursday, {9, 0}, utc)->NextAfter(absl::UnixEpoch()));
  for (const char* rule : {"5/15 * * * *", "0 9 ? * MON", "0 0 1,15 * sun", "0 18 L * *",
                           "0 0 * * fri#3", "0-59/20 2 * * *", "CRON_TZ=UTC @daily"}) {
    Expect(Rec::Cron(rule, utc).ok());
  }
  runs = 0;
  Expect(calendar.ScheduleEvery(Rec::Daily(time, utc).value(), Count).ok());
  timers->Advance(3s);
  Expect(runs == 1 && reported == 7 && spread_pings > 0 && on_the_system_clock.size() == 0);
}

void Signal(void* promise) { static_cast<std::promise<void>*>(promise)->set_value(); }

using Sched = tt_scheduler;
static_assert(TT_OK == 0 && TT_ERROR_NULL_ARGUMENT == 1 && TT_ERROR_BAD_OPTION == 2 &&
              TT_ERROR_NO_RESOURCES == 3 && TT_ERROR_STOPPED == 4 && TT_ERROR_FORKED == 5 &&
              TT_ERROR_BAD_PERIOD == 6 && TT_ERROR_BAD_MISSED_TICKS == 7 &&
              TT_ERROR_MAX_PENDING == 8 && TT_ERROR_NO_MEMORY == 9);
static_assert(TT_QUEUE_HEAP == 0 && TT_QUEUE_TREE == 1 && TT_QUEUE_LIST == 2 &&
              TT_QUEUE_HASHED_WHEEL == 3 && TT_QUEUE_HIERARCHICAL_WHEEL == 4);
static_assert(TT_SLICE_DEFAULT == 0 && TT_SLICE_SHORT == 1 && TT_SLICE_UNCHANGED == 2);
static_assert(TT_MISSED_SKIP == 0 && TT_MISSED_DELAY == 1 && TT_MISSED_CATCH_UP == 2);
static_assert(TT_CANCELLED == 0 && TT_RUNNING == 1 && TT_NOT_FOUND == 2);

void CInterface() {
  std::promise<void> started;
  std::promise<void> fired;
  tt_options options = {};
  options.num_buckets = 2;
  options.max_pending = 9;
  options.queue = TT_QUEUE_TREE;
  options.wheel_tick_ns = 1000;
  options.thread_name = "pin";
  options.on_start = Signal;
  options.on_start_argument = &started;
  options.spin_before_deadline_ns = 3;
  options.slack_ns = 4;
  options.min_wake_interval_ns = TT_WAKE_FOR_EACH_DEADLINE;
  options.short_slice = TT_SLICE_UNCHANGED;
  Sched* timers = nullptr;
  Expect(tt_create(&options, &timers, nullptr, 0) == TT_OK);
  tt_timer_id id = 0;
  Expect(tt_schedule_every(timers, INT64_MAX, 1, TT_MISSED_SKIP, Signal, nullptr, &id) == TT_OK);
  Expect(tt_reschedule_after(timers, id, INT64_MAX) && tt_cancel(timers, id) == TT_CANCELLED);
  Expect(tt_schedule_after(timers, INT64_MAX, Signal, &fired, &id) == TT_OK);
  Expect(tt_reschedule_at(timers, id, tt_now()) && tt_current_timer(timers) == 0);
  fired.get_future().wait();
  Expect(tt_cancel_and_wait(timers, id) != TT_CANCELLED);
  Expect(pthread_equal(tt_native_handle(timers), pthread_self()) == 0);
  tt_stop(timers);
  Expect(tt_schedule_at(timers, 0, Signal, nullptr, nullptr) == TT_ERROR_STOPPED);
  Expect(tt_get_stats(timers).fired == 1 && *tt_error_message(TT_ERROR_STOPPED) != '\0');
  tt_destroy(timers);

  Expect(tt_create_pollable(nullptr, &timers, nullptr, 0) == TT_OK && tt_fd(timers) >= 0);
  Expect(tt_run_due(timers, 1) == 0 && tt_next_timeout_ms(timers) == -1);
  const tt_diagnosis diagnosis = tt_diagnose(timers);
  const tt_stats& s = diagnosis.stats;
  Expect(s.scheduled + s.fired + s.cancelled + s.dropped + s.pending + s.periodic_runs + s.refused +
                 s.contended_locks + s.running_id ==
             0 &&
         s.wakeups == 1 && s.memory_bytes > 0);
  Expect(s.busy_ns + s.lateness_p50_ns + s.lateness_p99_ns + s.lateness_max_ns + s.running_for_ns +
                 diagnosis.overdue_ns + diagnosis.running_thread_id ==
             0 &&
         diagnosis.running_name[0] == '\0');
  tt_destroy(timers);
}

void BrpcHeader() {
  std::promise<void> fired;
  bthread::TimerThreadOptions options;
  options.num_buckets = 2;
  options.bvar_prefix = "pin";
  options.min_wake_interval_us = 0;
  options.short_slice = TT_SLICE_UNCHANGED;
  bthread::TimerThread timers;
  Expect(timers.start(&options) == 0 && pthread_equal(timers.thread_id(), pthread_self()) == 0);
  const bthread::TimerThread::TaskId id = timers.schedule(Signal, &fired, timespec{});
  fired.get_future().wait();
  timers.stop_and_join();
  Expect(id != bthread::TimerThread::INVALID_TASK_ID && timers.unschedule(id) == -1);
  Expect(timers.diagnose().stats.fired == 1);
  const bthread::TimerThread* global = bthread::get_or_create_global_timer_thread();
  Expect(global == bthread::get_global_timer_thread());
}

}  // namespace

int main() {
  Callables();
  OptionsAndStats();
  Lifetimes();
  IdleConnectionsAndCalendars();
  CInterface();
  BrpcHeader();
}
