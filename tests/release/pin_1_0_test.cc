// Uses every public name of release 1.0 as a program of that time might. It is never edited: if it
// stops compiling, warns or fails, the library has broken its users.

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

// Deduction fails for an overloaded name, as it does in std::bind or `auto`.
template <class Expected, class Actual>
constexpr bool Is(Actual /*address*/) {
  return std::is_same_v<Expected, Actual>;
}

template <class T>
using Made = absl::StatusOr<std::unique_ptr<T>>;
using S = tt::Scheduler;
using Cal = tt::Calendar;
using Idle = tt::IdleTracker;
using Rec = tt::Recurrence;
using Scoped = tt::ScopedTimer;
using Poll = tt::PollableScheduler;

static_assert(std::is_same_v<tt::Callback, absl::AnyInvocable<void()>>);
static_assert(std::is_same_v<tt::Clock, std::chrono::steady_clock>);
static_assert(std::is_same_v<Idle::OnIdle, absl::AnyInvocable<void(uint64_t)>>);
static_assert(std::is_same_v<Cal::WallClock, std::function<absl::Time()>>);
static_assert(sizeof(TimerId) == 8 && std::is_trivially_copyable_v<TimerId>);
static_assert(tt::Delay(1us).nanos() == 1000 && !tt::Delay(1us).is_nan());
static_assert(tt::Deadline(tt::TimePoint(5ns)).nanos() == 5);
static_assert(!tt::Deadline(tt::TimePoint()).is_nan() && !TimerId::FromValue(0));
static_assert(tt::ManualScheduler::kMaxPassesPerInstant == 100'000);
static_assert(Idle::kMaxTicksPerLimit == 100'000);

static_assert(Is<tt::TimePoint (S::*)() const>(&S::Now));
static_assert(Is<bool (S::*)(TimerId, tt::Deadline)>(&S::RescheduleAt));
static_assert(Is<bool (S::*)(TimerId, tt::Delay)>(&S::RescheduleAfter));
static_assert(Is<CancelResult (S::*)(TimerId)>(&S::Cancel));
static_assert(Is<CancelResult (S::*)(TimerId)>(&S::CancelAndWait));
static_assert(Is<TimerId (S::*)() const>(&S::CurrentTimer));
static_assert(Is<void (S::*)()>(&S::Stop));
static_assert(Is<bool (S::*)() const>(&S::IsStopped));
static_assert(Is<tt::Stats (S::*)() const>(&S::GetStats));
static_assert(Is<Made<tt::TimerThread> (*)(tt::SchedulerOptions, tt::ThreadOptions)>(
    &tt::TimerThread::Create));
static_assert(Is<tt::TimerThread& (*)()>(&tt::TimerThread::Global));
static_assert(Is<pthread_t (tt::TimerThread::*)() const>(&tt::TimerThread::native_handle));
static_assert(Is<Made<Poll> (*)(tt::SchedulerOptions)>(&Poll::Create));
static_assert(Is<int (Poll::*)() const>(&Poll::fd));
static_assert(Is<size_t (Poll::*)()>(&Poll::RunDue));
static_assert(Is<std::optional<tt::TimePoint> (Poll::*)()>(&Poll::NextDeadline));
static_assert(Is<int (Poll::*)()>(&Poll::NextTimeoutMs));
static_assert(
    Is<Made<tt::ManualScheduler> (*)(tt::SchedulerOptions)>(&tt::ManualScheduler::Create));
static_assert(Is<void (tt::ManualScheduler::*)(tt::Delay)>(&tt::ManualScheduler::Advance));
static_assert(Is<void (tt::ManualScheduler::*)(tt::Delay)>(&tt::ManualScheduler::Jump));
static_assert(Is<absl::StatusOr<Cal::Id> (Cal::*)(absl::Time, tt::Callback)>(&Cal::ScheduleAt));
static_assert(Is<absl::StatusOr<Cal::Id> (Cal::*)(const Rec&, tt::Callback)>(&Cal::ScheduleEvery));
static_assert(Is<CancelResult (Cal::*)(Cal::Id)>(&Cal::Cancel));
static_assert(Is<CancelResult (Cal::*)(Cal::Id)>(&Cal::CancelAndWait));
static_assert(Is<Cal::Id (Cal::*)() const>(&Cal::CurrentEntry));
static_assert(Is<std::optional<absl::Time> (Cal::*)(Cal::Id) const>(&Cal::NextRun));
static_assert(Is<size_t (Cal::*)() const>(&Cal::size));
static_assert(Is<Made<Idle> (*)(S&, tt::Delay, tt::Delay, Idle::OnIdle)>(&Idle::Create));
static_assert(Is<absl::StatusOr<Idle::Handle> (Idle::*)(uint64_t)>(&Idle::Add));
static_assert(Is<bool (Idle::*)(Idle::Handle)>(&Idle::Touch));
static_assert(Is<CancelResult (Idle::*)(Idle::Handle)>(&Idle::Remove));
static_assert(Is<CancelResult (Idle::*)(Idle::Handle)>(&Idle::RemoveAndWait));
static_assert(Is<size_t (Idle::*)() const>(&Idle::size));
static_assert(Is<size_t (Idle::*)() const>(&Idle::memory_bytes));
static_assert(Is<absl::StatusOr<Rec> (*)(Rec::TimeOfDay, absl::TimeZone)>(&Rec::Daily));
static_assert(
    Is<absl::StatusOr<Rec> (*)(absl::Weekday, Rec::TimeOfDay, absl::TimeZone)>(&Rec::Weekly));
static_assert(Is<absl::StatusOr<Rec> (*)(int, Rec::TimeOfDay, absl::TimeZone, tt::ShortMonth)>(
    &Rec::Monthly));
static_assert(Is<absl::Time (Rec::*)(absl::Time) const>(&Rec::NextAfter));
static_assert(Is<TimerId (Scoped::*)() const>(&Scoped::id));
static_assert(Is<CancelResult (Scoped::*)() const>(&Scoped::Cancel));
static_assert(Is<CancelResult (Scoped::*)() const>(&Scoped::CancelAndWait));
static_assert(Is<bool (Scoped::*)(tt::Deadline) const>(&Scoped::RescheduleAt));
static_assert(Is<bool (Scoped::*)(tt::Delay) const>(&Scoped::RescheduleAfter));
static_assert(Is<TimerId (Scoped::*)()>(&Scoped::Release));
static_assert(Is<absl::Status (TimerId::*)() const>(&TimerId::status));
static_assert(Is<uint64_t (TimerId::*)() const>(&TimerId::value));
static_assert(Is<void (tt::Histogram::*)(nanoseconds)>(&tt::Histogram::Record));
static_assert(Is<nanoseconds (tt::Histogram::*)(double) const>(&tt::Histogram::Percentile));
static_assert(Is<uint64_t (tt::Histogram::*)(nanoseconds) const>(&tt::Histogram::CountUpTo));

int runs = 0;
int Count() { return ++runs; }

struct OnlyCopies {
  OnlyCopies() = default;
  OnlyCopies(const OnlyCopies& /*other*/) {}  // It may throw, for all that the library knows.
  void operator()() const { Count(); }
};
struct alignas(64) Aligned {
  void operator()() const { runs += reinterpret_cast<uintptr_t>(this) % 64 == 0 ? 1 : 0; }
};
struct Immovable {
  Immovable() = default;
  Immovable(Immovable&&) = delete;
  void operator()() { Count(); }
};
struct Converts {
  operator tt::Callback() const { return Count; }  // NOLINT(*-explicit-constructor)
};
struct FalseAndShy {
  explicit operator bool() const { return false; }
  void operator&() const = delete;
  void operator()() & { runs += *step; }
  std::shared_ptr<int> step = std::make_shared<int>(1);
};

void OddCallables() {
  const auto timers = tt::ManualScheduler::Create().value();
  TimerId (S::*at)(tt::Deadline, tt::Callback) = &S::ScheduleAt;
  TimerId (S::*after)(tt::Delay, tt::Callback) = &S::ScheduleAfter;
  TimerId (S::*every)(tt::Delay, tt::Callback, tt::MissedTicks) = &S::ScheduleEvery;
  TimerId (S::*from)(tt::Deadline, tt::Delay, tt::Callback, tt::MissedTicks) = &S::ScheduleEvery;
  const auto plain = [] { Count(); };
  const std::function<void()> function = Count;
  Immovable immovable;
  const TimerId ids[] = {
      (*timers.*at)(timers->Now(), Count),
      (*timers.*after)(absl::Seconds(1), &Count),
      (*timers.*every)(1s, plain, tt::MissedTicks::kDelay),
      (*timers.*from)(timers->Now() + 1s, 1h, plain, tt::MissedTicks::kCatchUp),
      timers->ScheduleEvery(1s, function),
      timers->ScheduleEvery(timers->Now(), 1h, Count, tt::MissedTicks::kSkip),
      timers->ScheduleAfter<std::remove_const_t<decltype(plain)>>(0.5s, plain),
      timers->ScheduleAfter(1s, {plain}),
      timers->ScheduleAfter(1s, function),
      timers->ScheduleAfter(1s, std::ref(immovable)),
      timers->ScheduleAfter(1s, tt::Callback(absl::in_place_type<Immovable>)),
      timers->ScheduleAfter(1s, absl::AnyInvocable<int() const>(Count)),
      timers->ScheduleAfter(1s, OnlyCopies()),
      timers->ScheduleAfter(1s, Aligned()),
      timers->ScheduleAfter(1s, Converts()),
      timers->ScheduleAfter(1s, FalseAndShy()),
      timers->ScheduleAfter(1s, [one = std::make_unique<int>(1)]() mutable { runs += *one; }),
      timers->ScheduleAfter(1s, [large = std::array<int, 99>{1}] { return runs += large[0]; }),
      timers->ScheduleAfter(1s, [](auto... /*none*/) noexcept { Count(); }),
      timers->ScheduleAfter(1s, std::packaged_task<void()>(plain)),
  };
  timers->Advance(1s);
  Expect(runs == static_cast<int>(std::size(ids)));
  Expect(!timers->ScheduleAfter(1s, nullptr) && !timers->ScheduleAt(timers->Now(), {}));
  Expect(!timers->ScheduleAfter(1s, absl::AnyInvocable<int() const>()));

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
  const tt::SchedulerOptions options = {4,
                                        100,
                                        tt::QueueKind::kHashedWheel,
                                        2ms,
                                        [](tt::Callback job) { job(); },
                                        [&](TimerId, nanoseconds) { ++slow; },
                                        1ms};
  const tt::ThreadOptions thread = {"pin", [&] { started.set_value(); }, 1us, 2us};
  Expect(options.num_buckets == 4 && options.max_pending == 100 && options.executor &&
         options.queue == tt::QueueKind::kHashedWheel && options.wheel_tick.nanos() == 2'000'000 &&
         options.on_slow_callback && options.slow_callback_threshold.nanos() == 1'000'000);
  Expect(thread.name == "pin" && thread.on_start && thread.spin_before_deadline.nanos() == 1000 &&
         thread.slack.nanos() == 2000);
  const std::unique_ptr<S> threaded = tt::TimerThread::Create(options, thread).value();
  started.get_future().wait();
  Expect(Number(threaded->Cancel(tt::TimerThread::Global().CurrentTimer())) == 2);

  const auto manual = tt::ManualScheduler::Create(options).value();
  manual->ScheduleAfter(0s, [&] { manual->Jump(1s); });
  manual->Advance(0s);
  Expect(slow == 1);
  for (const auto queue : {tt::QueueKind::kHeap, tt::QueueKind::kTree, tt::QueueKind::kList,
                           tt::QueueKind::kHierarchicalWheel}) {
    const auto polled = Poll::Create({0, 0, queue}).value();
    Expect(polled->fd() >= 0 && !polled->NextDeadline() && polled->NextTimeoutMs() == -1);
    polled->ScheduleAfter(0s, Count);
    Expect(polled->RunDue() == 1);
  }

  tt::Histogram histogram;
  histogram.Record(8ns);
  const tt::RunningCallback running = {TimerId::FromValue(99), tt::TimePoint(1s), 2s};
  const tt::Stats stats = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11ns, histogram, running};
  Expect(stats.scheduled == 1 && stats.fired == 2 && stats.cancelled == 3 && stats.dropped == 4 &&
         stats.pending == 5 && stats.periodic_runs == 6 && stats.refused == 7 &&
         stats.wakeups == 8 && stats.memory_bytes == 9 && stats.contended_locks == 10 &&
         stats.busy_time == 11ns && stats.running);
  Expect(running.id.value() == 99 && running.since == tt::TimePoint(1s) && running.elapsed == 2s);
  Expect(stats.lateness.count() == 1 && stats.lateness.max() == 8ns && histogram.sum() > 0s);
  std::ostringstream text;
  text << running.id << stats;
  Expect(text.str().rfind("99", 0) == 0);
  Expect(tt::ToPrometheusText(stats) == tt::ToPrometheusText(stats, "default"));
  Expect(tt::ToPrometheusText(stats) ==
         tt::ToPrometheusText(std::map<std::string, tt::Stats>{{"default", stats}}));
}

void AddOns() {
  const auto timers = tt::ManualScheduler::Create().value();
  Scoped scoped;
  scoped = Scoped(*timers, timers->ScheduleAfter(1h, Count));
  Expect(scoped && scoped.RescheduleAfter(2h) && scoped.Cancel() == CancelResult::kCancelled);

  uint64_t reported = 0;
  const auto idle = Idle::Create(*timers, 2s, 1s, [&](uint64_t key) { reported = key; }).value();
  Expect(idle->Touch(idle->Add(7).value()) && !idle->Touch(Idle::Handle{}));

  const Rec::TimeOfDay time = {0, 0, 3};
  Expect(time.hour == 0 && time.minute == 0 && time.second == 3);
  const absl::TimeZone utc = absl::UTCTimeZone();
  Expect(Rec::Monthly(31, time, utc, tt::ShortMonth::kSkip).ok() &&
         Rec::Monthly(31, time, utc, tt::ShortMonth::kLastDay).ok());
  const Cal on_the_system_clock(*timers);
  Cal calendar(*timers, [&] {
    return absl::UnixEpoch() + absl::FromChrono(timers->Now().time_since_epoch());
  });
  runs = 0;
  Expect(calendar.ScheduleEvery(Rec::Daily(time, utc).value(), Count).ok());
  timers->Advance(3s);
  Expect(runs == 1 && reported == 7 && on_the_system_clock.size() == 0);
}

void Signal(void* promise) { static_cast<std::promise<void>*>(promise)->set_value(); }

using Sched = tt_scheduler;
static_assert(Is<const char* (*)(tt_error)>(tt_error_message));
static_assert(Is<tt_error (*)(const tt_options*, Sched**, char*, size_t)>(tt_create));
static_assert(Is<void (*)(Sched*)>(tt_stop) && Is<void (*)(Sched*)>(tt_destroy));
static_assert(Is<tt_error (*)(Sched*, int64_t, tt_callback, void*, tt_timer_id*)>(tt_schedule_at));
static_assert(Is<tt_cancel_result (*)(Sched*, uint64_t)>(tt_cancel));
static_assert(Is<tt_stats (*)(const Sched*)>(tt_get_stats));
static_assert(TT_OK == 0 && TT_ERROR_NULL_ARGUMENT == 1 && TT_ERROR_BAD_OPTION == 2 &&
              TT_ERROR_NO_RESOURCES == 3 && TT_ERROR_STOPPED == 4 && TT_ERROR_FORKED == 5 &&
              TT_ERROR_BAD_PERIOD == 6 && TT_ERROR_BAD_MISSED_TICKS == 7 &&
              TT_ERROR_MAX_PENDING == 8 && TT_ERROR_NO_MEMORY == 9);
static_assert(TT_QUEUE_HEAP == 0 && TT_QUEUE_TREE == 1 && TT_QUEUE_LIST == 2 &&
              TT_QUEUE_HASHED_WHEEL == 3 && TT_QUEUE_HIERARCHICAL_WHEEL == 4);
static_assert(TT_MISSED_SKIP == 0 && TT_MISSED_DELAY == 1 && TT_MISSED_CATCH_UP == 2);
static_assert(TT_CANCELLED == 0 && TT_RUNNING == 1 && TT_NOT_FOUND == 2);

void CInterface() {
  std::promise<void> started;
  std::promise<void> fired;
  const tt_options options = {2, 9, TT_QUEUE_TREE, 1000, "pin", Signal, &started, 3, 4};
  Expect(options.num_buckets == 2 && options.max_pending == 9 && options.queue == 1 &&
         options.wheel_tick_ns == 1000 && options.thread_name != nullptr &&
         options.on_start == Signal && options.on_start_argument == &started &&
         options.spin_before_deadline_ns == 3 && options.slack_ns == 4);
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

  const tt_stats s = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
  Expect(s.scheduled == 1 && s.fired == 2 && s.cancelled == 3 && s.dropped == 4 && s.pending == 5 &&
         s.periodic_runs == 6 && s.refused == 7 && s.wakeups == 8 && s.memory_bytes == 9 &&
         s.contended_locks == 10 && s.busy_ns == 11 && s.lateness_p50_ns == 12 &&
         s.lateness_p99_ns == 13 && s.lateness_max_ns == 14 && s.running_id == 15 &&
         s.running_for_ns == 16);
}

void BrpcHeader() {
  std::promise<void> started;
  std::promise<void> fired;
  bthread::TimerThreadOptions options;
  options.num_buckets = 2;
  options.on_start = Signal;
  options.on_start_argument = &started;
  bthread::TimerThread timers;
  Expect(timers.start(&options) == 0 && pthread_equal(timers.thread_id(), pthread_self()) == 0);
  const bthread::TimerThread::TaskId id = timers.schedule(Signal, &fired, timespec{});
  fired.get_future().wait();
  timers.stop_and_join();
  Expect(id != bthread::TimerThread::INVALID_TASK_ID && timers.unschedule(id) == -1);
  Expect(timers.stats().fired == 1 && bthread::create_global_timer_thread(nullptr) == 0);
  Expect(bthread::get_or_create_global_timer_thread() == bthread::get_global_timer_thread());
}

}  // namespace

int main() {
  OddCallables();
  OptionsAndStats();
  AddOns();
  CInterface();
  BrpcHeader();
}
