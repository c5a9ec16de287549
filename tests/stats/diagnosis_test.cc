// What shows an operator that a scheduler is stuck, and in which callback.

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <string>
#include <utility>

#include "tests/support/process.h"
#include "tests/support/support.h"
#include "tests/support/virtual_thread.h"
#include "timer_thread/calendar.h"
#include "timer_thread/idle_tracker.h"

namespace timer_thread {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(OverdueTest, ShowsAStuckLoop) {
  VirtualThread timers;
  for (int i = 0; i < 1000; ++i) timers.ScheduleAfter(1s + 1ms * i, kNothing);
  timers.Cancel(timers.ScheduleAfter(1ms, kNothing));
  EXPECT_EQ(timers.GetStats().overdue, 0s);
  timers.Stall(2500ms);
  EXPECT_EQ(timers.GetStats().overdue, 1500ms);
  EXPECT_THAT(ToPrometheusText(timers.GetStats()),
              HasSubstr("timer_thread_overdue_seconds{scheduler=\"default\"} 1.500000000\n"));
  timers.RunFor(0s);
  EXPECT_EQ(timers.GetStats().overdue, 0s);
}

TEST(OverdueTest, ShowsAStuckExecutorUntilItsJobsStartOrAreCancelled) {
  std::vector<Callback> jobs;
  const auto timers =
      NewManual(WithExecutor([&](Callback job) { jobs.push_back(std::move(job)); }));
  timers->ScheduleAfter(1s, kNothing);
  const TimerId second = timers->ScheduleAfter(2s, kNothing);
  timers->Advance(2500ms);
  EXPECT_EQ(timers->GetStats().overdue, 1500ms);
  jobs.at(0)();
  EXPECT_EQ(timers->GetStats().overdue, 500ms);
  timers->Cancel(second);
  EXPECT_EQ(timers->GetStats().overdue, 0s);
}

TEST(OverdueTest, ShowsWhatWaitsBehindASlowCallback) {
  const auto timers = NewManual();
  std::chrono::nanoseconds seen(0);
  timers->ScheduleAfter(1s, [&] {
    timers->Advance(5s);
    seen = timers->GetStats().overdue;
  });
  timers->ScheduleAfter(2s, kNothing);
  timers->Advance(1s);
  EXPECT_EQ(seen, 4s);
}

TEST(BornLateTest, TimeBeforeTheArmingIsNotLateness) {
  const std::function<void(Scheduler&)> ways[] = {
      [](Scheduler& s) { s.ScheduleAt(s.Now() - 2s, kNothing); },
      [](Scheduler& s) { s.ScheduleAfter(-2s, kNothing); },
      [](Scheduler& s) { s.ScheduleAt(TimePoint::min(), kNothing); },
      [](Scheduler& s) { s.ScheduleEvery(s.Now() - 2s, 1h, kNothing); },
      [](Scheduler& s) { s.RescheduleAt(s.ScheduleAfter(1h, kNothing), s.Now() - 2s); },
      [](Scheduler& s) { s.RescheduleAfter(s.ScheduleEvery(1h, kNothing), -2s); },
  };
  for (const auto& arm : ways) {
    SCOPED_TRACE(&arm - ways);
    VirtualThread timers;
    timers.RunFor(10s);
    arm(timers);
    arm(timers);  // The first has already lowered the marks.
    EXPECT_EQ(timers.GetStats().overdue, 0s);
    timers.Stall(3ms);
    EXPECT_EQ(timers.GetStats().overdue, 3ms);
    timers.RunFor(0s);
    EXPECT_EQ(timers.GetStats().lateness.count(), 2U);
    EXPECT_EQ(timers.GetStats().lateness.max(), 3ms);
  }
}

TEST(BornLateTest, NorIsItForATimerThatACallbackArms) {
  const auto timers = NewManual();
  timers->ScheduleAfter(5s, [&] { timers->ScheduleAt(timers->Now() - 2s, kNothing); });
  timers->Advance(5s);
  EXPECT_EQ(timers->GetStats().lateness.count(), 2U);
  EXPECT_EQ(timers->GetStats().lateness.max(), 0s);
}

// It takes a second of virtual time, and notes the name that it runs under.
template <size_t kPadding>
struct SlowFlush {
  void operator()(uint64_t /*key*/ = 0) const {
    timers->Advance(1s);
    names->push_back(timers->GetStats().running.value_or(RunningCallback()).name);
  }

  ManualScheduler* timers;
  std::vector<std::string>* names;
  std::array<char, kPadding> padding = {};
};

class NameTest : public testing::Test {
 protected:
  SchedulerOptions Options() {
    SchedulerOptions options;
    options.on_slow_run = [this](const RunningCallback& run) { slow_.push_back(run.name); };
    return options;
  }

  void ExpectOneRunNamed(const char* name) {
    timers_->Advance(10s);
    EXPECT_THAT(std::exchange(running_, {}), ElementsAre(HasSubstr(name)));
    EXPECT_THAT(std::exchange(slow_, {}), ElementsAre(HasSubstr(name)));
  }

  std::vector<std::string> running_;
  std::vector<std::string> slow_;
  const std::unique_ptr<ManualScheduler> timers_ = NewManual(Options());
  const SlowFlush<1> flush_ = {timers_.get(), &running_};
};

TEST_F(NameTest, AnObjectOfAnySizeGoesByItsType) {
  timers_->ScheduleAfter(1ms, flush_);
  ExpectOneRunNamed("SlowFlush<1");
  timers_->ScheduleAfter(1ms, SlowFlush<100>{timers_.get(), &running_});
  ExpectOneRunNamed("SlowFlush<100");
}

TEST_F(NameTest, ALambdaSaysWhereItWasWritten) {
  timers_->ScheduleAfter(1ms, [this] { flush_(); });
  timers_->Advance(1s);
  // GCC names the function, and Clang the file.
  EXPECT_THAT(running_, ElementsAre(testing::ContainsRegex("ALambdaSays|diagnosis_test.cc")));
}

TEST_F(NameTest, AWrappedCallableGoesByItsWrapper) {
  timers_->ScheduleAfter(1ms, Callback(flush_));
  ExpectOneRunNamed("AnyInvocable<void");
  timers_->ScheduleAfter(1ms, std::function<void()>(flush_));
  ExpectOneRunNamed("function<void");
}

const SlowFlush<1>* flush_of_function = nullptr;
void FlushSlowly() { (*flush_of_function)(); }
void KickSlowly(uint64_t key) { (*flush_of_function)(key); }

TEST_F(NameTest, AFunctionGoesByItsSymbolEverywhere) {
  flush_of_function = &flush_;
  timers_->ScheduleAfter(1ms, FlushSlowly);
  ExpectOneRunNamed("FlushSlowly");
  Calendar calendar(*timers_, [] { return absl::UnixEpoch(); });
  ASSERT_TRUE(calendar.ScheduleAt(absl::UnixEpoch(), FlushSlowly).ok());
  ExpectOneRunNamed("FlushSlowly");
  const auto tracker = IdleTracker::Create(*timers_, 2s, 1s, KickSlowly).value();
  ASSERT_TRUE(tracker->Add(1).ok());
  ExpectOneRunNamed("KickSlowly");
}

template <class Padding>
struct LongNamed : SlowFlush<1> {};

TEST_F(NameTest, ALongNameIsCutAndLeavesNothingToTheNext) {
  timers_->ScheduleAfter(1ms, LongNamed<std::make_index_sequence<200>>{flush_});
  timers_->Advance(1s);
  timers_->ScheduleAfter(1ms, flush_);
  timers_->Advance(1s);
  EXPECT_THAT(slow_, ElementsAre(testing::AllOf(HasSubstr("LongNamed<"), testing::SizeIs(255)),
                                 testing::EndsWith("SlowFlush<1>")));
}

TEST_F(NameTest, APeriodicTimersDestructorIsNotBlamedOnTheNextRun) {
  timers_->ScheduleEvery(1ms, WithDestructor([&] { timers_->Cancel(timers_->CurrentTimer()); },
                                             [&] { timers_->Advance(1s); }));
  timers_->ScheduleAfter(1ms, kNothing);
  timers_->Advance(1ms);
  EXPECT_THAT(slow_, ElementsAre());
}

TEST(ThreadIdTest, IsThatOfTheThreadInTheCallback) {
  const auto expect_own_id = [](Scheduler& timers) {
    EXPECT_EQ(timers.GetStats().running.value().thread_id, syscall(SYS_gettid));
  };
  ThreadPool pool(2);
  for (const SchedulerOptions& options : {SchedulerOptions(), WithExecutor(pool.executor())}) {
    const auto timers = NewThread(options);
    RunOn(*timers, [&] { expect_own_id(*timers); });
  }
  const auto manual = NewManual();
  manual->ScheduleEvery(1s, [&] { expect_own_id(*manual); });
  manual->Advance(1s);
  RunThreads(1, [&](int) { manual->Advance(1s); });
  InForkedChild([&] {
    const auto fresh = NewManual();
    fresh->ScheduleAfter(0s, [&] { expect_own_id(*fresh); });
    fresh->Advance(0s);
  });
}

TEST_F(NameTest, ACalendarEntryGoesByItsCallback) {
  Calendar calendar(*timers_, [] { return absl::UnixEpoch(); });
  ASSERT_TRUE(calendar.ScheduleAt(absl::UnixEpoch(), kNothing).ok());
  ASSERT_TRUE(calendar.ScheduleAt(absl::UnixEpoch(), flush_).ok());
  ASSERT_TRUE(calendar.ScheduleAt(absl::UnixEpoch(), kNothing).ok());
  ExpectOneRunNamed("SlowFlush");
}

TEST_F(NameTest, AnIdleTrackerGoesByItsCallback) {
  const auto tracker = IdleTracker::Create(*timers_, 2s, 1s, flush_).value();
  ASSERT_TRUE(tracker->Add(1).ok());
  ExpectOneRunNamed("SlowFlush");
}

}  // namespace
}  // namespace timer_thread
