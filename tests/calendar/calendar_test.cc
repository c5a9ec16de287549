#include "timer_thread/calendar.h"

#include <algorithm>
#include <atomic>
#include <limits>
#include <numeric>
#include <optional>
#include <random>
#include <thread>

#include "tests/calendar/zones.h"
#include "tests/support/features.h"
#include "tests/support/virtual_thread.h"
#include "timer_thread/recurrence.h"

namespace timer_thread {
namespace {

using ::absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Id = Calendar::Id;

const absl::TimeZone kUtc = absl::UTCTimeZone();

// Each of `times` after the first is the next occurrence after the one before.
void ExpectSequence(const absl::StatusOr<Recurrence>& recurrence,
                    const std::vector<const char*>& times) {
  ASSERT_TRUE(recurrence.ok()) << recurrence.status();
  for (size_t i = 1; i < times.size(); ++i) {
    EXPECT_EQ(recurrence->NextAfter(Utc(times[i - 1])), Utc(times[i]));
    EXPECT_EQ(recurrence->NextAfter(Utc(times[i]) - absl::Nanoseconds(1)), Utc(times[i]));
  }
}

TEST(RecurrenceTest, NamesTheImpossibleField) {
  const auto expect_refused = [](const absl::StatusOr<Recurrence>& result, const char* part) {
    EXPECT_THAT(result.status(), IsError(StatusCode::kInvalidArgument, part));
  };
  expect_refused(Recurrence::Daily({24}, kUtc), "hour is 24");
  expect_refused(Recurrence::Daily({-1}, kUtc), "hour is -1");
  expect_refused(Recurrence::Weekly(absl::Weekday::monday, {0, 60}, kUtc), "minute is 60");
  expect_refused(Recurrence::Monthly(1, {0, 0, 60}, kUtc), "second is 60");
  expect_refused(Recurrence::Monthly(0, {}, kUtc), "day is 0");
  expect_refused(Recurrence::Monthly(32, {}, kUtc), "day is 32");
  expect_refused(Recurrence::Weekly(absl::Weekday{7}, {}, kUtc), "weekday");
  expect_refused(Recurrence::Monthly(1, {}, kUtc, ShortMonth{2}), "short_month");
}

TEST(RecurrenceTest, CountsDaysInItsZone) {
  ExpectSequence(Recurrence::Daily({23, 59, 59}, kUtc),
                 {"2026-12-31", "2026-12-31T23:59:59", "2027-01-01T23:59:59"});
  // Monday morning in Tokyo is Sunday in UTC.
  ExpectSequence(Recurrence::Weekly(absl::Weekday::monday, {8}, Zone("Asia/Tokyo")),
                 {"2026-12-25", "2026-12-27T23", "2027-01-03T23"});
}

TEST(RecurrenceTest, ShortMonths) {
  ExpectSequence(Recurrence::Monthly(31, {}, kUtc),
                 {"2027-01-31", "2027-02-28", "2027-03-31", "2027-04-30"});
  ExpectSequence(Recurrence::Monthly(31, {}, kUtc, ShortMonth::kSkip),
                 {"2027-01-31", "2027-03-31", "2027-05-31"});
  ExpectSequence(Recurrence::Monthly(30, {}, kUtc), {"2028-01-30", "2028-02-29", "2028-03-30"});
  ExpectSequence(Recurrence::Monthly(29, {}, kUtc, ShortMonth::kSkip),
                 {"2100-01-29", "2100-03-29"});
}

TEST(RecurrenceTest, DaylightSaving) {
  const absl::TimeZone new_york = Zone("America/New_York");
  ExpectSequence(Recurrence::Daily({2, 30}, new_york),
                 {"2026-03-07T07:30", "2026-03-08T07:00", "2026-03-09T06:30"});
  ExpectSequence(Recurrence::Daily({1, 30}, new_york),
                 {"2026-10-31T05:30", "2026-11-01T05:30", "2026-11-02T06:30"});
  ExpectSequence(Recurrence::Daily({1, 30}, new_york), {"2026-11-01T06:10", "2026-11-02T06:30"});
  // Samoa had no 30 December 2011.
  ExpectSequence(Recurrence::Daily({12}, Zone("Pacific/Apia")),
                 {"2011-12-29T22", "2011-12-30T10", "2011-12-30T22"});
}

TEST(RecurrenceTest, TheEndsOfTime) {
  const Recurrence monthly = Recurrence::Monthly(31, {12}, Zone("America/New_York")).value();
  EXPECT_EQ(monthly.NextAfter(absl::InfiniteFuture()), absl::InfiniteFuture());
  EXPECT_EQ(monthly.NextAfter(absl::FromUnixSeconds(std::numeric_limits<int64_t>::max())),
            absl::InfiniteFuture());
  EXPECT_GT(monthly.NextAfter(absl::InfinitePast()), absl::InfinitePast());
}

// The wall clock keeps pace with virtual time, but for the steps that a test makes.
class CalendarTest : public testing::Test {
 protected:
  CalendarTest() { Start({}); }

  void Start(SchedulerOptions options) {
    calendar_.reset();
    timers_ = NewManual(std::move(options));
    StepTo("2026-06-01T09:00");
    calendar_.emplace(*timers_, [this] {
      if (gate_in_clock_ != nullptr) gate_in_clock_->Pass();
      return Wall();
    });
  }

  absl::Time Wall() const { return origin_ + absl::FromChrono(timers_->Now().time_since_epoch()); }
  void StepTo(const char* time) { origin_ += Utc(time) - Wall(); }
  uint64_t pending() const { return timers_->GetStats().pending; }

  Callback Record() {
    return [this] { runs_.push_back(Wall()); };
  }
  Id At(const char* time, Callback callback) {
    return calendar_->ScheduleAt(Utc(time), std::move(callback)).value();
  }
  Id Daily(Recurrence::TimeOfDay time, Callback callback, absl::TimeZone zone = kUtc) {
    return calendar_->ScheduleEvery(*Recurrence::Daily(time, zone), std::move(callback)).value();
  }

  Id Cron(const char* expression, Callback callback) {
    return calendar_->ScheduleEvery(*Recurrence::Cron(expression, kUtc), std::move(callback))
        .value();
  }

  // Returns a thread that waits at `gate` inside ScheduleAt, with the calendar's mutex.
  std::thread FreezeACaller(Gate& gate) {
    std::thread caller([&] {
      gate_in_clock_ = &gate;
      At("2030-01-01", Nothing);
    });
    gate.entered.Wait();
    return caller;
  }

  static inline thread_local Gate* gate_in_clock_ = nullptr;
  HeldJobs held_;
  absl::Time origin_;
  std::vector<absl::Time> runs_;
  std::unique_ptr<ManualScheduler> timers_;
  std::optional<Calendar> calendar_;
};

TEST_F(CalendarTest, RunsOnceAtItsTimeAndThenHoldsNoTimer) {
  EXPECT_EQ(pending(), 0U);
  const Id id = At("2026-06-01T09:00:05", Record());
  timers_->Advance(100ms);
  const absl::Time soon = Wall() + absl::Milliseconds(1);  // Before the planned wake-up.
  ASSERT_TRUE(calendar_->ScheduleAt(soon, Record()).ok());
  EXPECT_EQ(calendar_->NextRun(id), Utc("2026-06-01T09:00:05"));
  timers_->Advance(1min);
  EXPECT_THAT(runs_, ElementsAre(soon, Utc("2026-06-01T09:00:05")));
  EXPECT_EQ(calendar_->NextRun(id), std::nullopt);
  EXPECT_EQ(calendar_->Cancel(id), CancelResult::kNotFound);
  EXPECT_EQ(pending(), 0U);
}

TEST_F(CalendarTest, ThePastIsDueAtOnceAndTheInfiniteFutureNever) {
  ASSERT_TRUE(calendar_->ScheduleAt(absl::InfinitePast(), Record()).ok());
  const Id never = calendar_->ScheduleAt(absl::InfiniteFuture(), Record()).value();
  EXPECT_THAT(runs_, IsEmpty());
  timers_->Advance(1min);
  EXPECT_THAT(runs_, ElementsAre(Utc("2026-06-01T09:00")));
  EXPECT_EQ(calendar_->Cancel(never), CancelResult::kCancelled);
  EXPECT_EQ(pending(), 0U);
}

TEST_F(CalendarTest, FollowsAForwardStepAndDoesNotRepeatAfterABackwardOne) {
  Daily({10, 30}, Record());
  const TimerId monotonic = timers_->ScheduleAfter(90min, [] {});
  timers_->Advance(300ms);
  StepTo("2026-06-01T10:29:59");
  timers_->Advance(2s);
  EXPECT_THAT(runs_, ElementsAre(Utc("2026-06-01T10:30")));
  StepTo("2026-06-01T10:00");
  timers_->Advance(1h);
  EXPECT_EQ(runs_.size(), 1U);
  EXPECT_EQ(timers_->Cancel(monotonic), CancelResult::kCancelled);

  StepTo("2026-06-01T08:00");  // Even to before it was scheduled.
  timers_->Advance(3h);
  StepTo("2026-06-02T10:29");
  timers_->Advance(2min);
  EXPECT_THAT(runs_, ElementsAre(Utc("2026-06-01T10:30"), Utc("2026-06-02T10:30")));
}

TEST_F(CalendarTest, OccurrencesMissedInAJumpRunOnceWithinASecond) {
  const Id id = Daily({10, 30}, Record());
  StepTo("2026-06-20T12:00");
  timers_->Advance(1s);
  EXPECT_EQ(runs_.size(), 1U);
  EXPECT_EQ(calendar_->NextRun(id), Utc("2026-06-21T10:30"));
  timers_->Jump(24h * 5);
  EXPECT_EQ(runs_.size(), 2U);
}

TEST_F(CalendarTest, AStepBackHoldsAnEntryThatWasAlreadyDue) {
  At("2026-06-01T09:00:01", [&] { StepTo("2026-06-01T08:59"); });
  At("2026-06-01T09:00:01", Record());
  timers_->Advance(2min);
  EXPECT_THAT(runs_, ElementsAre(Utc("2026-06-01T09:00:01")));
}

TEST_F(CalendarTest, AnEntryPlannedByAClockThatWasAheadFollowsTheCorrection) {
  StepTo("2031-01-01");
  Daily({10, 30}, Record());
  const Id once = At("2031-01-02", Record());
  StepTo("2026-06-01T10:29");
  timers_->Advance(2min);
  EXPECT_THAT(runs_, ElementsAre(Utc("2026-06-01T10:30")));
  EXPECT_EQ(calendar_->NextRun(once), Utc("2031-01-02"));
}

TEST_F(CalendarTest, AnEntryThatRanByAWrongClockFollowsTheCorrection) {
  const Id id = Daily({10, 30}, Record());
  StepTo("2090-01-01");
  timers_->Advance(1s);
  EXPECT_EQ(calendar_->NextRun(id), Utc("2090-01-01T10:30"));
  runs_.clear();
  StepTo("2027-01-01");
  for (int hour = 0; hour < 72; ++hour) {
    timers_->Advance(1s);
    timers_->Jump(1h - 1s);
  }
  EXPECT_THAT(runs_, ElementsAre(Utc("2027-01-01T11"), Utc("2027-01-02T11"), Utc("2027-01-03T11")));
}

TEST_F(CalendarTest, AClockMoreThanADayBehindItsLatestReadingIsACorrection) {
  const Id id = Daily({9, 0, 1}, Record());
  timers_->Advance(1min);
  StepTo("2026-05-31T09:01:30");
  timers_->Advance(1s);
  EXPECT_EQ(calendar_->NextRun(id), Utc("2026-06-02T09:00:01"));
  StepTo("2026-05-31T09:00");
  timers_->Advance(1min);
  EXPECT_EQ(calendar_->NextRun(id), Utc("2026-06-01T09:00:01"));

  StepTo("2026-06-01T09:00");
  timers_->Advance(1min);
  StepTo("2026-06-01T08:00");  // After the correction, a small step again repeats nothing.
  timers_->Advance(2h);
  EXPECT_THAT(runs_, ElementsAre(Utc("2026-06-01T09:00:01"), Utc("2026-06-01T09:00:01")));
}

TEST_F(CalendarTest, ACorrectionDuringItsOwnRunReachesAnEntry) {
  const Id id = Daily({9, 1}, [&] {
    StepTo("2020-01-01");
    At("2030-01-01", Nothing);
  });
  timers_->Advance(2min);
  EXPECT_EQ(calendar_->NextRun(id), Utc("2020-01-01T09:01"));
}

TEST_F(CalendarTest, AStepBackIsFollowedInBatchesThatSkipNoOccurrence) {
  constexpr size_t kCount = 5000;
  Start(held_.Options());
  for (size_t i = 0; i < kCount; ++i) Daily({8, 59, 59}, Record());
  StepTo("2026-06-01T08:59:57");
  for (int turn = 0; turn < 10; ++turn) {
    timers_->Advance(1s);  // The occurrence passes before the second batch.
    const size_t before = runs_.size();
    held_.Run();
    ASSERT_LE(runs_.size() - before, 1000U);
  }
  EXPECT_EQ(runs_.size(), kCount);
}

TEST_F(CalendarTest, AStepForwardReachesEveryEntryOfMany) {
  constexpr size_t kCount = Scaled(50'000);
  for (size_t i = 0; i < kCount; ++i) At("2026-06-01T10:00:30", Record());
  StepTo("2026-06-01T10:00");
  timers_->Advance(1min);
  EXPECT_EQ(runs_, std::vector(kCount, Utc("2026-06-01T10:00:30")));
}

TEST_F(CalendarTest, AGlitchDoesNotSilenceAWildcardRule) {
  Cron("* * * * *", Record());
  timers_->Advance(90s);
  origin_ += absl::Hours(23);
  timers_->Advance(2s);
  origin_ -= absl::Hours(23);
  ASSERT_EQ(runs_.size(), 2U);  // The second was that of 09:02.
  runs_.clear();
  timers_->Advance(3min);
  EXPECT_THAT(runs_, ElementsAre(Utc("2026-06-01T09:03"), Utc("2026-06-01T09:04")));
}

TEST_F(CalendarTest, AGlitchThatOnlyARunSeesIsFollowed) {
  for (const absl::Duration glitch : {absl::Hours(23), absl::Hours(24 * 1000)}) {
    Start({});
    timers_->Advance(500ms);  // The polls fall between whole seconds.
    const Id id = Cron("0 * * * *", Record());
    timers_->Advance(1h - 600ms);
    origin_ += glitch;
    timers_->Advance(200ms);
    origin_ -= glitch;
    timers_->Advance(1s);
    EXPECT_EQ(calendar_->NextRun(id), Utc("2026-06-01T11:00"));
  }
}

TEST_F(CalendarTest, AfterAStepBackOnlyAWildcardRuleRepeatsAndNotItsLastOccurrence) {
  Cron("*/20 * * * *", Record());
  int fixed_runs = 0;
  Cron("20,40 9 * * *", [&] { ++fixed_runs; });
  timers_->Advance(41min);
  StepTo("2026-06-01T09:39");
  timers_->Advance(2min);
  EXPECT_EQ(runs_.size(), 2U);
  runs_.clear();
  StepTo("2026-06-01T09:19");
  timers_->Advance(42min);
  EXPECT_THAT(runs_,
              ElementsAre(Utc("2026-06-01T09:20"), Utc("2026-06-01T09:40"), Utc("2026-06-01T10")));
  EXPECT_EQ(fixed_runs, 2);
}

TEST_F(CalendarTest, RandomStepsNeverMakeAnEntryEarlyNorRepeatAFixedTime) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937 random(seed);
    Start({});
    absl::Time last[2];
    for (const int wildcard : {0, 1}) {
      Cron(wildcard == 1 ? "* * * * *" : "0-59 0-23 * * *", [&, wildcard] {
        const absl::Time occurrence = calendar_->CurrentOccurrence().value();
        EXPECT_GE(Wall(), occurrence);
        EXPECT_TRUE(wildcard == 1 ? occurrence != last[1] : occurrence > last[0]);
        last[wildcard] = occurrence;
      });
    }
    for (int step = 0; step < 50; ++step) {
      origin_ += absl::Milliseconds(static_cast<int>(random() % 400'000) - 200'000);
      timers_->Advance(1ms * (random() % (step % 2 == 0 ? 1500 : 100'000)));
    }
    timers_->Advance(3min);
    EXPECT_GT(last[1], Wall() - absl::Minutes(1));
  }
}

TEST_F(CalendarTest, ALongJobHoldsUpNoOtherEntryAndDoesNotOverlapItself) {
  Start(held_.Options());
  const auto serve = [&](int seconds) {
    for (int second = 0; second < seconds; ++second) {
      timers_->Advance(1s);
      held_.Run();
    }
  };
  int runs = 0;
  Cron("* * * * *", [&] {
    if (++runs > 1) return;
    RunThreads(1, [&](int) { serve(200); });  // Another thread of the executor.
    EXPECT_EQ(runs, 1);
  });
  At("2026-06-01T09:01:05", Record());
  serve(65);
  EXPECT_THAT(runs_, ElementsAre(Utc("2026-06-01T09:01:05")));
  EXPECT_EQ(runs, 2);  // One for the three occurrences that passed.
}

TEST_F(CalendarTest, AnEntryThatWaitsBehindALongJobShowsInStats) {
  At("2026-06-01T09:00:01", [&] {
    timers_->Advance(600ms);
    EXPECT_EQ(timers_->GetStats().overdue, 600ms);
  });
  At("2026-06-01T09:00:01", Record());
  timers_->Advance(2s);
  EXPECT_EQ(timers_->GetStats().lateness.max(), 600ms);
}

TEST_F(CalendarTest, ALateRunKnowsItsOccurrence) {
  std::vector<absl::Time> occurrences;
  const auto record = [&] { occurrences.push_back(calendar_->CurrentOccurrence().value()); };
  Daily({23, 59}, record);
  At("2026-06-01T23:59:30", record);
  timers_->ScheduleAfter(1s, [&] { EXPECT_EQ(calendar_->CurrentOccurrence(), std::nullopt); });
  timers_->Jump(16h);
  timers_->Jump(72h);
  EXPECT_THAT(occurrences, ElementsAre(Utc("2026-06-01T23:59"), Utc("2026-06-01T23:59:30"),
                                       Utc("2026-06-02T23:59")));
  EXPECT_EQ(calendar_->CurrentOccurrence(), std::nullopt);
}

TEST(CalendarVirtualTimeTest, WithNoClockItFollowsVirtualTime) {
  const auto timers = NewManual();
  Calendar calendar(static_cast<Scheduler&>(*timers));
  int runs = 0;
  ASSERT_TRUE(calendar.ScheduleEvery(*Recurrence::Cron("@hourly", kUtc), [&] { ++runs; }).ok());
  timers->Advance(24h);
  EXPECT_EQ(runs, 24);
  EXPECT_EQ(timers->GetStats().periodic_runs, 24U);
}

TEST(CalendarVirtualTimeTest, AYearFromAGivenStartCostsOnlyItsRuns) {
  const auto timers = NewManual();
  timers->Advance(1000h);
  Calendar calendar(*timers, Utc("3026-01-01"));
  std::vector<absl::Time> runs;
  const auto record = [&] { runs.push_back(calendar.CurrentOccurrence().value()); };
  ASSERT_TRUE(calendar.ScheduleEvery(*Recurrence::Cron("@monthly", kUtc), record).ok());
  ASSERT_TRUE(timers->AdvanceToNext());
  EXPECT_EQ(timers->Now(), TimePoint(1000h + 31 * 24h));
  timers->Advance((365 - 31) * 24h);
  ASSERT_EQ(runs.size(), 12U);
  EXPECT_EQ(runs.back(), Utc("3027-01-01"));
  EXPECT_EQ(timers->GetStats().periodic_runs, 12U);
}

TEST_F(CalendarTest, AFrozenCallerDelaysOnlyTheResponseToAStep) {
  At("2026-06-01T09:00:00", Record());
  At("2026-06-01T09:00:05", Record());
  Gate gate;
  std::thread caller = FreezeACaller(gate);
  timers_->Advance(2s);
  EXPECT_THAT(runs_, ElementsAre(Utc("2026-06-01T09:00")));
  EXPECT_EQ(calendar_->size(), 1U);
  StepTo("2026-06-01T10:00");
  std::vector<int64_t> times;
  timers_->ScheduleAfter(4s, RecordTime(*timers_, times));
  timers_->Advance(4s);
  EXPECT_THAT(times, ElementsAre(6000));
  gate.open.CountDown();
  caller.join();
  timers_->Advance(1ms);
  EXPECT_EQ(runs_.size(), 2U);
}

TEST_F(CalendarTest, ARunEndsAlthoughACallerFrozeDuringIt) {
  enum Kind { kOnce, kRecurring, kCancelled };
  for (const Kind kind : {kOnce, kRecurring, kCancelled}) {
    Start({});
    runs_.clear();
    Gate gate;
    std::thread caller;
    const auto payload = std::make_shared<int>();
    Callback freeze = [&, payload] {
      if (kind == kCancelled) calendar_->Cancel(calendar_->CurrentEntry());
      caller = FreezeACaller(gate);
    };
    const Id id = kind == kOnce ? At("2026-06-01T09:00:01", std::move(freeze))
                                : Daily({9, 0, 1}, std::move(freeze));
    At("2026-06-01T09:00:01", Record());
    timers_->Advance(1010ms);
    EXPECT_EQ(payload.use_count(), kind == kRecurring ? 2 : 1);
    EXPECT_EQ(runs_.size(), 1U);
    gate.open.CountDown();
    caller.join();
    EXPECT_EQ(calendar_->CancelAndWait(id),
              kind == kRecurring ? CancelResult::kCancelled : CancelResult::kNotFound);
  }
}

TEST_F(CalendarTest, RunsOnceOnTheNightsOfDaylightSaving) {
  StepTo("2026-03-08T06:00");
  const Id skipped = Daily({2, 30}, Record(), Zone("America/New_York"));
  timers_->Advance(2h);
  calendar_->Cancel(skipped);
  StepTo("2026-11-01T05:00");
  Daily({1, 30}, Record(), Zone("America/New_York"));
  timers_->Advance(2h);
  EXPECT_THAT(runs_, ElementsAre(Utc("2026-03-08T07:00"), Utc("2026-11-01T05:30")));
}

TEST_F(CalendarTest, AHundredThousandEntriesRunInOrder) {
  constexpr int kCount = Scaled(100'000);
  std::mt19937 random(1);
  std::vector<std::pair<absl::Time, int>> ran;
  for (int i = 0; i < kCount; ++i) {
    const absl::Time time = Wall() + absl::Seconds(1 + random() % 20);
    const auto record = [&, time, i] { ran.emplace_back(Wall() == time ? time : absl::Time(), i); };
    ASSERT_TRUE(calendar_->ScheduleAt(time, record).ok());
  }
  EXPECT_EQ(calendar_->size(), size_t{kCount});
  timers_->Advance(20s);
  ASSERT_EQ(ran.size(), size_t{kCount});
  EXPECT_EQ(ran.front().first, Utc("2026-06-01T09:00:01"));
  EXPECT_TRUE(std::is_sorted(ran.begin(), ran.end()));
  EXPECT_EQ(pending(), 0U);
}

TEST_F(CalendarTest, EntriesThatScheduleThePastDoNotHoldOffOtherTimers) {
  bool other_ran = false;
  std::function<void()> again = [&] {
    if (!other_ran) At("2020-01-01", again);
  };
  At("2020-01-01", [&] {
    timers_->ScheduleAfter(0s, [&] { other_ran = true; });
    again();
  });
  timers_->Advance(0s);
  EXPECT_TRUE(other_ran);
  EXPECT_EQ(calendar_->size(), 0U);
}

TEST_F(CalendarTest, EveryEndOfACallableMayUseTheCalendar) {
  Start(WithMaxPending(2));
  int destroyed = 0;
  const auto callable = [&] {
    return WithDestructor(Nothing, [&] {
      EXPECT_EQ(calendar_->Cancel(Id{}), CancelResult::kNotFound);
      ++destroyed;
    });
  };
  EXPECT_EQ(calendar_->CancelAndWait(Daily({}, callable())), CancelResult::kCancelled);
  EXPECT_EQ(destroyed, 1);
  At("2020-01-01", callable());
  timers_->Advance(0s);
  EXPECT_EQ(destroyed, 2);
  Daily({}, callable());
  EXPECT_FALSE(calendar_->ScheduleAt(Wall(), callable()).ok());
  EXPECT_EQ(destroyed, 3);
  EXPECT_EQ(calendar_->size(), 1U);
  timers_->Stop();
  EXPECT_EQ(destroyed, 4);
  EXPECT_FALSE(calendar_->ScheduleAt(Wall(), callable()).ok());
  EXPECT_EQ(destroyed, 5);
}

TEST_F(CalendarTest, TheDestructorDropsEntriesAndRefusesTheirSuccessors) {
  absl::Status status;
  Daily({}, WithDestructor(Nothing, [&, calendar = &*calendar_] {
          status = calendar->ScheduleAt(Wall(), [] {}).status();
        }));
  calendar_.reset();
  EXPECT_THAT(status, IsError(StatusCode::kFailedPrecondition, "destroyed"));
  EXPECT_EQ(pending(), 0U);
}

TEST_F(CalendarTest, ACallbackMayCancelItselfAndAnotherThatIsDue) {
  Id other{};
  const Id id = Daily({9, 1}, [&] {
    const Id self = calendar_->CurrentEntry();
    EXPECT_EQ(calendar_->NextRun(self), Utc("2026-06-02T09:01"));
    EXPECT_EQ(calendar_->CancelAndWait(self), CancelResult::kRunning);
    EXPECT_EQ(calendar_->Cancel(other), CancelResult::kCancelled);
  });
  other = Daily({9, 1}, Record());
  timers_->Advance(2min);
  EXPECT_THAT(runs_, IsEmpty());
  EXPECT_EQ(calendar_->Cancel(id), CancelResult::kNotFound);
  EXPECT_EQ(pending(), 0U);
}

TEST_F(CalendarTest, ACallbackMayDestroyTheCalendar) {
  const auto payload = std::make_shared<int>();
  Daily({9, 1}, [&, payload] {
    calendar_.reset();
    ++*payload;
  });
  Daily({9, 1}, Record());
  timers_->Advance(2min);
  EXPECT_EQ(*payload, 1);
  EXPECT_EQ(payload.use_count(), 1);
  EXPECT_THAT(runs_, IsEmpty());
}

TEST(CalendarOwnerTest, ACallableMayBeTheLastOwnerOfItsCalendar) {
  enum End { kRun, kCancel, kStop };
  for (const End end : {kRun, kCancel, kStop}) {
    const auto timers = NewManual();
    auto owner = std::make_shared<Calendar>(*timers, absl::Now);
    const std::weak_ptr<Calendar> weak = owner;
    Calendar& calendar = *owner;
    const Id id = calendar.ScheduleAt(absl::UnixEpoch(), [owner = std::move(owner)] {}).value();
    if (end == kRun) timers->Advance(0s);
    if (end == kCancel) calendar.CancelAndWait(id);
    if (end == kStop) timers->Stop();
    EXPECT_TRUE(weak.expired());
    EXPECT_EQ(timers->GetStats().pending, 0U);
  }
}

TEST_F(CalendarTest, CancelAndWaitAndTheDestructorWaitForARun) {
  for (const bool destroy : {false, true}) {
    Start({});
    Gate gate;
    const auto payload = std::make_shared<int>();
    const Id id = Daily({9, 0, 1}, [&, payload] { gate.Pass(); });
    std::thread driver([&] { timers_->Advance(1s); });
    gate.entered.Wait();
    EXPECT_EQ(calendar_->CurrentEntry(), Id{});
    ExpectWaitsFor(gate, [&] {
      if (destroy) calendar_.reset();
      if (!destroy) calendar_->CancelAndWait(id);
      EXPECT_EQ(payload.use_count(), 1);
    });
    driver.join();
  }
}

TEST_F(CalendarTest, ReportsRefusals) {
  Start(WithMaxPending(2));
  const auto schedule = [&] { return calendar_->ScheduleAt(Wall(), Record()).status(); };
  EXPECT_THAT(calendar_->ScheduleAt(Wall(), nullptr).status(),
              IsError(StatusCode::kInvalidArgument, "empty"));
  const std::function<void()> empty;
  EXPECT_THAT(calendar_->ScheduleAt(Wall(), empty).status(),
              IsError(StatusCode::kInvalidArgument, "empty"));
  EXPECT_THAT(calendar_->ScheduleEvery(*Recurrence::Daily({}, kUtc), empty).status(),
              IsError(StatusCode::kInvalidArgument, "empty"));
  const TimerId other = timers_->ScheduleAfter(1h, [] {});
  EXPECT_THAT(schedule(), IsError(StatusCode::kResourceExhausted, "max_pending"));
  EXPECT_EQ(pending(), 1U);
  const TimerId another = timers_->ScheduleAfter(1h, [] {});
  EXPECT_THAT(schedule(), IsError(StatusCode::kResourceExhausted, "max_pending"));
  timers_->Cancel(another);
  timers_->Cancel(other);
  EXPECT_TRUE(schedule().ok());
  timers_->Stop();
  EXPECT_THAT(schedule(), IsError(StatusCode::kFailedPrecondition, "stopped"));
  EXPECT_EQ(calendar_->size(), 0U);
}

TEST_F(CalendarTest, ADiscardedJobIsOfferedAgain) {
  Start(held_.Options());
  At("2026-06-01T09:00:01", Record());
  timers_->Advance(1s);
  held_.Discard();
  timers_->Advance(1s);
  held_.Run();
  EXPECT_THAT(runs_, ElementsAre(Utc("2026-06-01T09:00:02")));
}

TEST_F(CalendarTest, StaleForeignAndInventedIdsMatchNothing) {
  const Id stale = At("2030-01-01", Nothing);
  calendar_->Cancel(stale);
  At("2030-01-01", Nothing);
  Calendar other(*timers_);
  const Id foreign = other.ScheduleAt(absl::InfiniteFuture(), Nothing).value();
  const Id timer{timers_->ScheduleAfter(1h, Nothing).value()};
  for (const Id id : {stale, foreign, timer, Id{}, Id{~uint64_t{0}}}) {
    EXPECT_EQ(calendar_->NextRun(id), std::nullopt);
    EXPECT_EQ(calendar_->CancelAndWait(id), CancelResult::kNotFound);
  }
  EXPECT_EQ(pending(), 4U);
}

TEST_F(CalendarTest, AForkedChildIsRefused) {
  const Id id = Daily({}, Record());
  EXPECT_TRUE(HoldsInForkedChild([&] {
    return absl::IsFailedPrecondition(calendar_->ScheduleAt(Wall(), Record()).status()) &&
           calendar_->Cancel(id) == CancelResult::kNotFound && !calendar_->NextRun(id) &&
           calendar_->size() == 0;
  }));
}

// The order must hold on real time too, where the scheduler gives equal deadlines none.
TEST(CalendarThreadTest, EntriesWithOneTimeRunInTheOrderOfScheduling) {
  constexpr int kCount = 2000;
  const auto timers = NewPollable();
  Calendar calendar(*timers);
  const absl::Time time = absl::Now() + absl::Milliseconds(20);
  std::vector<int> ran, expected(kCount);
  std::iota(expected.begin(), expected.end(), 0);
  for (const int i : expected) {
    ASSERT_TRUE(calendar.ScheduleAt(time, [&ran, i] { ran.push_back(i); }).ok());
  }
  Await([&] {
    timers->RunDue();
    return calendar.size() == 0;
  });
  EXPECT_EQ(ran, expected);
}

// A VirtualThread counts as real time, so it shows the nanoseconds that break ties.
TEST(CalendarThreadTest, ChurnKeepsTheOrderOfTiesAndPutsNoEntryOffForLong) {
  VirtualThread timers;
  Calendar calendar(timers, [&] {
    return absl::UnixEpoch() + absl::FromChrono(timers.Now().time_since_epoch());
  });
  std::vector<int> ran;
  Id doomed{};
  for (int i = 0; i <= 20'000; ++i) {
    const Id id =
        calendar.ScheduleAt(absl::FromUnixSeconds(5), [&, i] { ran.push_back(i); }).value();
    calendar.Cancel(std::exchange(doomed, i % 5000 == 0 ? Id{} : id));
  }
  timers.RunFor(5s + 4ns);
  timers.RunFor(0s);
  EXPECT_THAT(ran, ElementsAre(0, 5000, 10'000, 15'000, 20'000));
}

// A thread races virtual time ahead and keeps stepping the wall clock, so each entry is always
// running or about to, and the calendar is always following a step.
TEST(CalendarThreadTest, NoEntryOverlapsItselfOrOutlivesAWaitForIt) {
  ThreadPool pool(4);
  const auto timers = NewManual(WithExecutor(pool.executor()));
  std::atomic<int64_t> minutes{0};
  const auto leap = [&] { return absl::UnixEpoch() + absl::Minutes(minutes.load()); };
  std::atomic<bool> done{false};
  std::thread driver([&] {
    for (int turn = 0; !done; ++turn) {
      minutes += turn % 3 == 0 ? -2 : 3;
      timers->Advance(1min);
      std::this_thread::yield();
    }
  });
  const Recurrence every_minute = Recurrence::Cron("* * * * *", kUtc).value();
  struct Job {
    Id id{};
    std::atomic<bool> running{false};
    std::atomic<int> runs{0};
    std::atomic<bool> destroyed{false};
  };
  for (int round = 0; round < 30; ++round) {
    Job jobs[8];
    std::optional<Calendar> calendar(std::in_place, *timers, leap);
    for (Job& job : jobs) {
      const auto run = [&] {
        EXPECT_FALSE(job.running.exchange(true));
        ++job.runs;
        std::this_thread::yield();
        job.running = false;
      };
      job.id = *calendar->ScheduleEvery(every_minute,
                                        WithDestructor(run, [&] { job.destroyed = true; }));
    }
    RunThreads(4, [&](int i) {
      Await([&] { return jobs[i].runs > 2; });
      EXPECT_NE(calendar->CancelAndWait(jobs[i].id), CancelResult::kNotFound);
      EXPECT_TRUE(jobs[i].destroyed);
    });
    calendar.reset();
    for (const Job& job : jobs) EXPECT_TRUE(job.destroyed && !job.running);
  }
  done = true;
  driver.join();
}

TEST(CalendarThreadTest, EntriesOverlapOnAnExecutorAndOneMayWaitForAnother) {
  ThreadPool pool(2);
  const auto timers = NewThread(WithExecutor(pool.executor()));
  Calendar calendar(*timers);
  Gate gate;
  const Id slow = calendar.ScheduleAt(absl::UnixEpoch(), [&] { gate.Pass(); }).value();
  gate.entered.Wait();
  Latch done;
  const auto wait = [&] {
    EXPECT_EQ(calendar.CurrentOccurrence(), absl::InfinitePast());
    EXPECT_EQ(calendar.Cancel(slow), CancelResult::kRunning);
    gate.open.CountDown();
    calendar.CancelAndWait(slow);
    EXPECT_TRUE(gate.passed);
    done.CountDown();
  };
  ASSERT_TRUE(calendar.ScheduleAt(absl::InfinitePast(), wait).ok());
  done.Wait();
  timers->Stop();
}

TEST(CalendarThreadTest, ASpareThreadRunsAnEntryWhileAnotherIsStuck) {
  const auto timers = NewThread({}, WithSpares(1));
  Gate gate;
  Calendar calendar(*timers);
  const Id stuck = calendar.ScheduleAt(absl::UnixEpoch(), [&] { gate.Pass(); }).value();
  gate.entered.Wait();
  const auto release = [&] {
    EXPECT_NE(calendar.CurrentEntry(), stuck);
    gate.open.CountDown();
  };
  ASSERT_TRUE(calendar.ScheduleAt(absl::Now() + absl::Milliseconds(1), release).ok());
  calendar.CancelAndWait(stuck);
  EXPECT_TRUE(gate.passed);
}

// Every job gets a thread, so a cancelled watcher can be in its run beside its successor.
TEST(CalendarThreadTest, EachEntryRunsOrIsCancelledAndIsNeverEarly) {
  std::vector<std::future<void>> jobs;
  SchedulerOptions options;
  options.executor = [&](Callback job) {
    jobs.push_back(std::async(std::launch::async, std::move(job)));
  };
  const auto timers = NewThread(options);
  Calendar calendar(*timers);
  RunThreads(4, [&](int seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937 random(static_cast<unsigned>(seed));
    for (int round = 0; round < 100; ++round) {
      const auto time = std::chrono::system_clock::now() + 1us * (random() % 100);
      Latch started;
      int runs = 0;
      const auto run = [&] {
        EXPECT_GE(std::chrono::system_clock::now(), time);
        started.CountDown();
        ++runs;
      };
      const Id id = calendar.ScheduleAt(absl::FromChrono(time), run).value();
      round % 4 == 0 ? started.Wait() : std::this_thread::sleep_for(1us * (random() % 150));
      const bool cancelled = calendar.CancelAndWait(id) == CancelResult::kCancelled;
      ASSERT_EQ(runs, cancelled ? 0 : 1);
    }
  });
}

}  // namespace
}  // namespace timer_thread
