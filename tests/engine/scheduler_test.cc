// The contract of Scheduler on virtual time and one thread. All that could depend on the queue runs
// on each of the five; times are whole milliseconds there, so that the wheels are exact too.

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <random>
#include <set>
#include <string>

#include "tests/support/support.h"

namespace timer_thread {
namespace {

using std::chrono::hours;
using std::chrono::milliseconds;
using std::chrono::nanoseconds;
using testing::ElementsAre;
using testing::IsEmpty;

constexpr std::chrono::duration<double> kNan(NAN);

class SchedulerTest : public testing::Test {
 protected:
  explicit SchedulerTest(QueueKind kind = QueueKind::kHeap) : timers_(NewManual(WithQueue(kind))) {}

  Callback Record() { return RecordTime(*timers_, times_); }

  std::vector<int64_t> times_;
  Probe probe_;
  const std::unique_ptr<ManualScheduler> timers_;
};

class AnyQueueTest : public SchedulerTest, public testing::WithParamInterface<QueueKind> {
 protected:
  AnyQueueTest() : SchedulerTest(GetParam()) {}
};

INSTANTIATE_TEST_SUITE_P(, AnyQueueTest, testing::ValuesIn(kAllQueues),
                         testing::PrintToStringParamName());

TEST_P(AnyQueueTest, FiresOnceAtItsDeadlineAndNoEarlier) {
  const TimerId id = timers_->ScheduleAfter(10ms, probe_.MakeCallback());
  EXPECT_TRUE(id.status().ok());
  timers_->Advance(10ms - 1ns);
  EXPECT_EQ(probe_.runs, 0);
  EXPECT_EQ(probe_.destroyed, 0);
  timers_->Advance(1ns);
  EXPECT_EQ(probe_.runs, 1);
  EXPECT_EQ(probe_.destroyed, 1);
  timers_->Advance(1h);
  EXPECT_EQ(probe_.runs, 1);
  EXPECT_EQ(timers_->Cancel(id), CancelResult::kNotFound);
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({1, 0, 0, 0}));
}

TEST_P(AnyQueueTest, NeverStaysPending) {
  timers_->Advance(1s);
  const TimerId ids[] = {
      timers_->ScheduleAfter(nanoseconds::max(), Record()),
      timers_->ScheduleAfter(hours::max(), Record()),
      timers_->ScheduleAt(TimePoint::max(), Record()),
      timers_->ScheduleAfter(absl::InfiniteDuration(), Record()),
      timers_->ScheduleEvery(hours::max(), Record()),
      timers_->ScheduleAfter(1ms, Record()),
  };
  EXPECT_TRUE(timers_->RescheduleAfter(ids[5], hours::max()));
  timers_->Advance(hours::max());
  timers_->Jump(hours::max());
  EXPECT_THAT(times_, IsEmpty());
  for (const TimerId id : ids) EXPECT_EQ(timers_->Cancel(id), CancelResult::kCancelled);
}

TEST_P(AnyQueueTest, APastDeadlineIsDueAtOnceButNotInsideSchedule) {
  timers_->Advance(5500us);
  timers_->ScheduleAfter(0s, Record());
  timers_->ScheduleAfter(-1s, Record());
  timers_->ScheduleAfter(hours::min(), Record());
  timers_->ScheduleAt(TimePoint(), Record());
  timers_->ScheduleAt(TimePoint::min(), Record());
  EXPECT_THAT(times_, IsEmpty());
  timers_->Advance(0s);
  EXPECT_THAT(times_, ElementsAre(5, 5, 5, 5, 5));
}

TEST_F(SchedulerTest, BadRequestsAreRefusedWithTheirCause) {
  const auto expect_refused = [](TimerId id, const char* cause) {
    EXPECT_FALSE(id);
    EXPECT_EQ(id.value(), 0U);
    EXPECT_THAT(id.status(), IsError(absl::StatusCode::kInvalidArgument, cause));
  };
  expect_refused(timers_->ScheduleAfter(1s, nullptr), "empty");
  expect_refused(timers_->ScheduleAt(TimePoint(), static_cast<void (*)()>(nullptr)), "empty");
  expect_refused(timers_->ScheduleEvery(1s, Callback()), "empty");
  expect_refused(timers_->ScheduleAfter(kNan, probe_.MakeCallback()), "NaN");
  expect_refused(timers_->ScheduleAt(TimePoint() + kNan, probe_.MakeCallback()), "NaN");
  expect_refused(timers_->ScheduleEvery(TimePoint() + kNan, 1s, probe_.MakeCallback()), "NaN");
  expect_refused(timers_->ScheduleEvery(0s, probe_.MakeCallback()), "period");
  expect_refused(timers_->ScheduleEvery(TimePoint(), -1s, probe_.MakeCallback()), "period");
  expect_refused(timers_->ScheduleEvery(kNan, probe_.MakeCallback()), "period");
  expect_refused(timers_->ScheduleAfter(kNan, kNothing), "NaN");
  expect_refused(timers_->ScheduleAt(TimePoint() + kNan, kNothing), "NaN");
  for (const int missed : {-1, 3}) {
    expect_refused(
        timers_->ScheduleEvery(1s, probe_.MakeCallback(), static_cast<MissedTicks>(missed)),
        "MissedTicks");
  }
  timers_->Advance(1h);
  EXPECT_EQ(probe_.runs, 0);
  EXPECT_EQ(probe_.destroyed, 8);
  EXPECT_EQ(timers_->GetStats().refused, 13U);
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({}));
}

TEST_F(SchedulerTest, TakesLargeAndMoveOnlyCallables) {
  int sum = 0;
  std::array<int, 100> large = {};
  large.back() = 1;
  timers_->ScheduleAfter(1ms, [large, &sum] { sum += large.back(); });
  timers_->ScheduleAfter(1ms, [owned = std::make_unique<int>(2), &sum] { sum += *owned; });
  timers_->Advance(1ms);
  EXPECT_EQ(sum, 3);
}

TEST_F(SchedulerTest, PlainCallablesKeepEveryByte) {
  static std::vector<uint64_t> seen;
  seen.clear();
  const std::array<uintptr_t, 2> words = {static_cast<uintptr_t>(0x0123'4567'89AB'CDEF),
                                          ~uintptr_t{0}};
  const auto both_words = [words] { seen.insert(seen.end(), words.begin(), words.end()); };
  timers_->ScheduleAfter(1ms, [] { seen.push_back(0); });
  timers_->ScheduleAfter(2ms, [byte = uint8_t{0xA5}] { return seen.emplace_back(byte); });
  timers_->ScheduleAt(TimePoint(3ms), both_words);
  timers_->ScheduleAfter(4ms, [count = uint64_t{6}]() mutable { seen.push_back(++count); });
  timers_->ScheduleAfter(5ms, std::cref(both_words));
  timers_->Advance(5ms);
  EXPECT_THAT(seen, ElementsAre(0, 0xA5, words[0], words[1], 7, words[0], words[1]));
}

TEST_F(SchedulerTest, APlainCallableMayHideItsAddress) {
  struct Shy {
    void operator()() const { ++*runs; }
    void operator&() const = delete;
    int* runs;
  };
  int runs = 0;
  timers_->ScheduleAfter(0s, Shy{&runs});
  timers_->Advance(0s);
  EXPECT_EQ(runs, 1);
}

TEST_F(SchedulerTest, APlainCallableHasOneOutcomeLikeAnyOther) {
  const auto schedule = [this](Delay delay) {
    return timers_->ScheduleAfter(delay, [this] { ++probe_.runs; });
  };
  const auto expect_cancelled_once = [this](TimerId id) {
    EXPECT_EQ(timers_->Cancel(id), CancelResult::kCancelled);
    EXPECT_EQ(timers_->Cancel(id), CancelResult::kNotFound);
  };
  const TimerId fired = schedule(-1ms);
  const TimerId queued = schedule(2ms);
  timers_->Advance(1ms);
  expect_cancelled_once(queued);
  expect_cancelled_once(schedule(1ms));
  EXPECT_EQ(timers_->Cancel(fired), CancelResult::kNotFound);
  timers_->Advance(1s);

  const TimerId dropped = schedule(1ms);
  timers_->Stop();
  EXPECT_EQ(timers_->Cancel(dropped), CancelResult::kNotFound);
  EXPECT_THAT(schedule(1ms).status(), IsError(absl::StatusCode::kFailedPrecondition, "stopped"));
  EXPECT_EQ(probe_.runs, 1);
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({1, 2, 1, 0}));
}

TEST_P(AnyQueueTest, OverdueTimersRunInDeadlineOrder) {
  std::mt19937 random(1);
  std::vector<milliseconds> order;
  const auto schedule_some = [&] {
    for (int i = 0; i < 500; ++i) {
      const milliseconds deadline(random() % 5000);
      timers_->ScheduleAt(TimePoint(deadline), [&order, deadline] { order.push_back(deadline); });
    }
  };
  // The first lot is partly in the queue by the time that the second arrives, some of it overdue.
  schedule_some();
  timers_->Advance(100ms);
  order.clear();
  schedule_some();
  timers_->Jump(5s);
  EXPECT_TRUE(std::is_sorted(order.begin(), order.end()));
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({1000, 0, 0, 0}));
}

TEST_P(AnyQueueTest, WhatIsArmedDuringAPassWaitsForTheNext) {
  std::string order;
  timers_->ScheduleAfter(1ms, [&] {
    timers_->ScheduleAt(TimePoint(), [&] { order += 'c'; });
    order += 'a';
  });
  timers_->ScheduleAfter(2ms, [&] { order += 'b'; });
  timers_->Jump(2ms);
  EXPECT_EQ(order, "abc");
}

TEST_F(SchedulerTest, CancelDestroysTheCallableBeforeItReturns) {
  const auto payload = std::make_shared<int>();
  const TimerId id = timers_->ScheduleAfter(1s, [payload] { ADD_FAILURE(); });
  EXPECT_EQ(payload.use_count(), 2);
  EXPECT_EQ(timers_->Cancel(id), CancelResult::kCancelled);
  EXPECT_EQ(payload.use_count(), 1);
  EXPECT_EQ(timers_->Cancel(id), CancelResult::kNotFound);
  EXPECT_EQ(timers_->CancelAndWait(id), CancelResult::kNotFound);
  timers_->Advance(1h);
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({0, 1, 0, 0}));
}

TEST_P(AnyQueueTest, OfTwoDueTimersThatCancelEachOtherOneRuns) {
  std::array<TimerId, 2> ids;
  std::vector<CancelResult> results;
  for (size_t i = 0; i < 2; ++i) {
    ids[i] =
        timers_->ScheduleAfter(5ms, [&, i] { results.push_back(timers_->Cancel(ids[1 - i])); });
  }
  timers_->Advance(1s);
  EXPECT_THAT(results, ElementsAre(CancelResult::kCancelled));
}

TEST_P(AnyQueueTest, OfTwoDueTimersThatMoveEachOtherOneRunsLater) {
  std::array<TimerId, 2> ids;
  for (size_t i = 0; i < 2; ++i) {
    ids[i] = timers_->ScheduleAfter(5ms, [&, i] {
      EXPECT_EQ(timers_->RescheduleAfter(ids[1 - i], 7ms), times_.empty());
      Record()();
    });
  }
  timers_->Advance(1s);
  EXPECT_THAT(times_, ElementsAre(5, 12));
}

TEST_F(SchedulerTest, ACallbackSeesItselfAsRunning) {
  TimerId id;
  const auto run = [&] {
    EXPECT_EQ(timers_->CurrentTimer(), id);
    EXPECT_EQ(timers_->Cancel(id), CancelResult::kRunning);
    EXPECT_EQ(timers_->CancelAndWait(id), CancelResult::kRunning);
    EXPECT_FALSE(timers_->RescheduleAfter(id, 1ms));
    ++probe_.runs;
  };
  id = timers_->ScheduleAfter(1ms, run);
  timers_->Advance(1s);
  id = timers_->ScheduleEvery(1ms, run);
  timers_->Advance(1s);
  EXPECT_EQ(probe_.runs, 2);
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({1, 1, 0, 0}));
}

TEST_F(SchedulerTest, CurrentTimerBelongsToOneSchedulerAndOneThread) {
  const auto inner = NewManual();
  TimerId outer_id;
  TimerId inner_id;
  inner_id = inner->ScheduleAfter(1ms, [&] {
    EXPECT_EQ(inner->CurrentTimer(), inner_id);
    EXPECT_EQ(timers_->CurrentTimer(), outer_id);
    ++probe_.runs;
  });
  outer_id = timers_->ScheduleAfter(1ms, [&] {
    EXPECT_FALSE(inner->CurrentTimer());
    RunThreads(1, [&](int) { EXPECT_FALSE(timers_->CurrentTimer()); });
    inner->Advance(1ms);
  });
  timers_->Advance(1ms);
  EXPECT_EQ(probe_.runs, 1);
  EXPECT_FALSE(timers_->CurrentTimer());
}

TEST_F(SchedulerTest, IdsAreNeverReusedAndStaleOnesMatchNothing) {
  std::set<TimerId> stale = {TimerId()};
  for (int i = 0; i < 2000; ++i) {
    const TimerId id = timers_->ScheduleAfter(1ms, kNothing);
    ASSERT_TRUE(stale.insert(id).second);
    if (i % 2 == 0) timers_->Cancel(TimerId::FromValue(id.value()));
    timers_->Advance(1ms);
  }
  for (int i = 0; i < 1000; ++i) timers_->ScheduleAfter(1h, kNothing);  // In the same tasks.
  for (const TimerId id : stale) {
    ASSERT_FALSE(timers_->RescheduleAfter(id, 0s));
    ASSERT_EQ(timers_->CancelAndWait(id), CancelResult::kNotFound);
  }
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({1000, 1000, 0, 1000}));
}

TEST_P(AnyQueueTest, RescheduleMovesATimerEitherWay) {
  const TimerId later = timers_->ScheduleAfter(10ms, Record());
  const TimerId earlier = timers_->ScheduleAfter(1h, Record());
  const TimerId never = timers_->ScheduleAfter(hours::max(), Record());
  timers_->Advance(9ms);
  EXPECT_TRUE(timers_->RescheduleAfter(later, 91ms));
  EXPECT_TRUE(timers_->RescheduleAt(earlier, TimePoint(20ms)));
  EXPECT_TRUE(timers_->RescheduleAt(never, TimePoint()));
  EXPECT_FALSE(timers_->RescheduleAfter(later, kNan));
  EXPECT_FALSE(timers_->RescheduleAt(later, TimePoint() + kNan));
  timers_->Advance(2h);
  EXPECT_THAT(times_, ElementsAre(9, 20, 100));
  EXPECT_FALSE(timers_->RescheduleAfter(later, 1s));
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({3, 0, 0, 0}));
}

TEST_P(AnyQueueTest, ATimerMovedAwayAndBackFiresOnce) {
  const TimerId id = timers_->ScheduleEvery(10ms, Record());
  timers_->Advance(9ms);
  for (const milliseconds deadline : {11ms, 10ms, 10ms}) {
    EXPECT_TRUE(timers_->RescheduleAt(id, TimePoint(deadline)));
    timers_->Advance(0s);
  }
  timers_->Advance(12ms);
  EXPECT_THAT(times_, ElementsAre(10, 20));
}

TEST_P(AnyQueueTest, APeriodicTimerTakesItsPhaseFromReschedule) {
  const TimerId id = timers_->ScheduleEvery(10ms, [&] {
    Record()();
    if (times_.size() != 3) return;
    EXPECT_TRUE(timers_->RescheduleAfter(timers_->CurrentTimer(), 24ms));
  });
  timers_->Advance(12ms);
  EXPECT_TRUE(timers_->RescheduleAfter(id, 1ms));
  timers_->Advance(50ms);
  EXPECT_THAT(times_, ElementsAre(10, 13, 23, 47, 57));
  EXPECT_EQ(timers_->Cancel(id), CancelResult::kCancelled);
}

TEST_P(AnyQueueTest, APeriodicTimerDoesNotDriftByItsOwnRunTime) {
  for (const MissedTicks missed :
       {MissedTicks::kSkip, MissedTicks::kDelay, MissedTicks::kCatchUp}) {
    const auto timers = NewManual(WithQueue(GetParam()));
    std::vector<int64_t> times;
    const auto run = [&] {
      times.push_back(NowMs(*timers));
      timers->Advance(3ms);
    };
    timers->ScheduleEvery(TimePoint(5ms), 10ms, run, missed);
    timers->Advance(40ms);
    EXPECT_THAT(times, ElementsAre(5, 15, 25, 35));
  }
}

TEST_P(AnyQueueTest, AStallIsHandledAsMissedTicksSays) {
  struct Case {
    MissedTicks missed;
    size_t runs;
    int64_t next_ms;
  };
  for (const Case& c : {Case{MissedTicks::kSkip, 1, 3605'000},
                        {MissedTicks::kDelay, 1, 3607'000},
                        {MissedTicks::kCatchUp, 720, 3605'000}}) {
    const auto timers = NewManual(WithQueue(GetParam()));
    std::vector<int64_t> times;
    timers->ScheduleEvery(5s, RecordTime(*timers, times), c.missed);
    timers->Jump(3602s);
    EXPECT_EQ(times.size(), c.runs);
    times.clear();
    timers->Advance(10s);
    EXPECT_THAT(times, ElementsAre(c.next_ms, c.next_ms + 5000));
  }
}

TEST_F(SchedulerTest, ATickThatIsDueJustAsTheRunReturnsIsMissed) {
  timers_->ScheduleEvery(10ms, [&] {
    Record()();
    timers_->Advance(10ms);
  });
  timers_->Advance(55ms);
  EXPECT_THAT(times_, ElementsAre(10, 30, 50));
}

TEST_F(SchedulerTest, PeriodicArithmeticSaturates) {
  timers_->Advance(1s);
  timers_->ScheduleEvery(TimePoint::min(), 1s, Record());
  timers_->ScheduleEvery(TimePoint(), hours::max(), probe_.MakeCallback());
  timers_->Advance(2s);
  EXPECT_THAT(times_, ElementsAre(1000, 1145, 2145));  // -(2^63 - 1) ns is 145 ms past a second.
  EXPECT_EQ(probe_.runs, 1);
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({0, 0, 0, 2}));
}

// Every one-shot and periodic timer, against a map of what should be pending.
TEST_P(AnyQueueTest, RandomCallsAgreeWithAModel) {
  struct Expected {
    TimePoint next;
    milliseconds period;
  };
  for (uint32_t seed = 1; seed <= 3; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937 random(seed);
    std::map<TimerId, Expected> model;
    std::vector<TimerId> ids;
    const auto timers = NewManual(WithQueue(GetParam()));
    const auto random_delay = [&] { return milliseconds(random() % (2U << random() % 20)); };
    const auto run = [&] {
      const auto found = model.find(timers->CurrentTimer());
      ASSERT_TRUE(found != model.end());
      EXPECT_EQ(timers->Now(), found->second.next);
      found->second.next += found->second.period;
      if (found->second.period == 0ms) model.erase(found);
    };
    for (int step = 0; step < 4000 && !HasFailure(); ++step) {
      const TimePoint when = timers->Now() + random_delay();
      const TimerId id = ids.empty() ? TimerId() : ids[random() % ids.size()];
      const auto choice = random() % 16;
      if (choice < 8) {
        const milliseconds period = choice == 0 ? 200ms + random_delay() : 0ms;
        ids.push_back(choice == 0 ? timers->ScheduleEvery(when, period, run)
                                  : timers->ScheduleAt(when, run));
        model[ids.back()] = {when, period};
      } else if (choice < 11) {
        ASSERT_EQ(timers->Cancel(id) == CancelResult::kCancelled, model.erase(id) == 1);
      } else if (choice < 14) {
        ASSERT_EQ(timers->RescheduleAt(id, when), model.count(id) == 1);
        if (model.count(id) == 1) model[id].next = when;
      } else {
        timers->Advance(milliseconds(random() % 50));
        const TimePoint now = timers->Now();
        ASSERT_TRUE(std::all_of(model.begin(), model.end(),
                                [now](const auto& timer) { return timer.second.next > now; }));
      }
    }
    EXPECT_EQ(timers->GetStats().pending, model.size());
  }
}

TEST_F(SchedulerTest, AnEmptyStdFunctionIsRefused) {
  const std::function<void()> empty;
  for (const TimerId id :
       {timers_->ScheduleAfter(1ms, empty), timers_->ScheduleAt(TimePoint(), empty),
        timers_->ScheduleEvery(1ms, empty), timers_->ScheduleEvery(TimePoint(), 1ms, empty),
        timers_->ScheduleAfter(1ms, std::function<int()>())}) {
    EXPECT_THAT(id.status(), IsError(absl::StatusCode::kInvalidArgument, "empty"));
  }
}

}  // namespace
}  // namespace timer_thread
