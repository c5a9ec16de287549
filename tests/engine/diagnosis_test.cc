// What shows an operator that a scheduler is stuck, and in which callback.

#include <array>
#include <string>
#include <utility>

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

TEST_F(NameTest, AWrappedCallableGoesByWhatIsInside) {
  timers_->ScheduleAfter(1ms, Callback(flush_));
  ExpectOneRunNamed("SlowFlush");
#ifdef __GLIBCXX__
  timers_->ScheduleAfter(1ms, std::function<void()>(flush_));
  ExpectOneRunNamed("SlowFlush");
#endif
}

TEST_F(NameTest, ACalendarGoesByItsSlowestEntry) {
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
