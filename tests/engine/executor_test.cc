// SchedulerOptions::executor.

#include <random>
#include <utility>

#include "tests/support/support.h"

namespace timer_thread {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

// The executor keeps the jobs, and the test decides what becomes of them.
class HeldJobsTest : public testing::Test {
 protected:
  void RunJobs() {
    for (Callback& job : std::exchange(jobs_, {})) job();
  }

  Probe probe_;
  std::vector<int64_t> times_;
  std::vector<Callback> jobs_;
  std::unique_ptr<ManualScheduler> timers_ =
      NewManual(WithExecutor([this](Callback job) { jobs_.push_back(std::move(job)); }));
};

TEST_F(HeldJobsTest, JobsComeInDeadlineOrderAndRunOnce) {
  std::vector<int> order;
  for (const int ms : {3, 1, 4, 2})
    timers_->ScheduleAfter(ms * 1ms, [&, ms] { order.push_back(ms); });
  timers_->Jump(1s);
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({0, 0, 0, 4}));
  for (Callback& job : jobs_) job();
  RunJobs();
  EXPECT_THAT(order, ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({4, 0, 0, 0}));
}

TEST_F(HeldJobsTest, CancelWinsUntilTheJobStarts) {
  const TimerId id = timers_->ScheduleAfter(1ms, probe_.MakeCallback());
  timers_->Advance(1ms);
  ASSERT_EQ(jobs_.size(), 1U);
  EXPECT_EQ(timers_->CancelAndWait(id), CancelResult::kCancelled);
  EXPECT_EQ(probe_.destroyed, 1);
  RunJobs();
  EXPECT_EQ(probe_.runs, 0);
}

TEST_F(HeldJobsTest, ACancelledTimerGetsNoJob) {
  timers_->ScheduleAfter(1ms, kNothing);
  const TimerId id = timers_->ScheduleAfter(2ms, kNothing);
  timers_->Advance(1ms);
  timers_->Cancel(id);
  timers_->Jump(1s);
  EXPECT_EQ(jobs_.size(), 1U);
}

TEST_F(HeldJobsTest, RescheduleWinsUntilTheJobStarts) {
  const TimerId id = timers_->ScheduleAfter(1ms, RecordTime(*timers_, times_));
  for (int i = 0; i < 2; ++i) {
    timers_->Advance(1ms);
    EXPECT_TRUE(timers_->RescheduleAfter(id, 1ms));
  }
  timers_->Advance(1ms);
  ASSERT_EQ(jobs_.size(), 3U);
  jobs_[0]();
  jobs_[1] = nullptr;
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({0, 0, 0, 1}));
  jobs_[2]();
  EXPECT_THAT(times_, ElementsAre(3));
}

TEST_F(HeldJobsTest, AnOldJobDoesNotTouchTheNextTimerInItsTask) {
  const TimerId id = timers_->ScheduleAfter(0s, kNothing);
  const TimerId other = timers_->ScheduleAfter(0s, kNothing);
  timers_->Advance(0s);
  timers_->Cancel(id);
  timers_->Cancel(other);
  for (int i = 0; i < 500; ++i) timers_->Cancel(timers_->ScheduleAfter(1h, kNothing));
  for (int i = 0; i < 500; ++i) timers_->ScheduleAfter(0s, probe_.MakeCallback());
  timers_->Advance(0s);
  jobs_[0]();
  jobs_[1] = nullptr;
  EXPECT_EQ(probe_.destroyed, 0);
}

TEST_F(HeldJobsTest, StopWinsUntilTheJobStarts) {
  timers_->ScheduleAfter(1ms, probe_.MakeCallback());
  timers_->ScheduleEvery(1ms, probe_.MakeCallback());
  timers_->Advance(1ms);
  timers_->Stop();
  EXPECT_EQ(probe_.destroyed, 2);
  RunJobs();
  EXPECT_EQ(probe_.runs, 0);
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({0, 0, 2, 0}));
}

TEST_F(HeldJobsTest, JobsMayBeDiscardedInTheMiddleOfStop) {
  timers_->ScheduleAfter(1h, WithDestructor(Nothing, [this] { jobs_.clear(); }));
  timers_->ScheduleAfter(1ms, probe_.MakeCallback());
  timers_->ScheduleEvery(1ms, probe_.MakeCallback());
  timers_->Advance(1ms);
  timers_->Stop();
  EXPECT_EQ(probe_.destroyed, 2);
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({0, 0, 3, 0}));
}

TEST_F(HeldJobsTest, ADiscardedJobDropsAOneShotTimer) {
  const TimerId id = timers_->ScheduleAfter(1ms, probe_.MakeCallback());
  timers_->Advance(1ms);
  jobs_.clear();
  EXPECT_EQ(probe_.destroyed, 1);
  EXPECT_EQ(timers_->Cancel(id), CancelResult::kNotFound);
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({0, 0, 1, 0}));
}

TEST_F(HeldJobsTest, TheDestructorOfADiscardedCallableMayStop) {
  timers_->ScheduleAfter(1ms, WithDestructor(Nothing, [this] { timers_->Stop(); }));
  timers_->ScheduleAfter(1ms, probe_.MakeCallback());
  timers_->Advance(1ms);
  jobs_.clear();
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({0, 0, 2, 0}));
}

TEST_F(HeldJobsTest, APeriodicTimerHasOneJobAtATimeAndResumesAfterADiscard) {
  timers_->ScheduleEvery(10ms, RecordTime(*timers_, times_));
  timers_->Advance(35ms);
  EXPECT_EQ(jobs_.size(), 1U);
  jobs_.clear();
  timers_->Advance(4ms);
  EXPECT_THAT(jobs_, IsEmpty());
  timers_->Advance(1ms);
  RunJobs();
  EXPECT_THAT(times_, ElementsAre(40));
}

class ExecutorTest : public testing::TestWithParam<Driver> {};

INSTANTIATE_TEST_SUITE_P(, ExecutorTest, testing::ValuesIn(kAllDrivers),
                         testing::PrintToStringParamName());

TEST_P(ExecutorTest, AnInlineOneRunsOnTheDrivingThreadUnderNoLock) {
  std::atomic<bool> done{false};
  Scheduler* scheduler = nullptr;
  const std::thread::id test_thread = std::this_thread::get_id();
  SchedulerOptions options = WithExecutor([&](Callback job) {
    EXPECT_EQ(std::this_thread::get_id() == test_thread, GetParam() != Driver::kThread);
    EXPECT_FALSE(scheduler->CurrentTimer());
    scheduler->Cancel(scheduler->ScheduleAfter(1h, kNothing));
    job();
    scheduler->Stop();
    done = true;
  });
  options.num_buckets = 1;
  Driven timers(GetParam(), options);
  scheduler = &*timers;
  timers->ScheduleAfter(1ms, [&] { EXPECT_TRUE(timers->CurrentTimer()); });
  timers.RunUntil([&] { return done.load(); });
  EXPECT_THAT(timers->GetStats(), HasOutcomes({1, 1, 0, 0}));
}

TEST_P(ExecutorTest, OneThatDiscardsDropsOneShotsAndKeepsPeriodicTimers) {
  Probe probe;
  std::atomic<int> jobs{0};
  Driven timers(GetParam(), WithExecutor([&](Callback) { ++jobs; }));
  for (int i = 0; i < 5; ++i) timers->ScheduleAfter(0s, probe.MakeCallback());
  const TimerId periodic = timers->ScheduleEvery(1ms, probe.MakeCallback());
  timers.RunUntil([&] { return jobs >= 10; });
  EXPECT_EQ(timers->Cancel(periodic), CancelResult::kCancelled);
  timers->Stop();
  EXPECT_EQ(probe.runs, 0);
  EXPECT_EQ(probe.destroyed, 6);
  EXPECT_THAT(timers->GetStats(), HasOutcomes({0, 1, 5, 0}));
}

TEST_P(ExecutorTest, JobsMayOutliveTheScheduler) {
  Probe probe;
  std::vector<Callback> jobs;
  std::atomic<int> count{0};
  Driven timers(GetParam(), WithExecutor([&](Callback job) {
                  jobs.push_back(std::move(job));
                  ++count;
                }));
  for (int i = 0; i < 2; ++i) {
    timers->ScheduleAfter(0s, probe.MakeCallback());
    timers->ScheduleEvery(1ms, probe.MakeCallback());
  }
  timers.RunUntil([&] { return count == 4; });
  timers.Destroy();
  EXPECT_EQ(probe.destroyed, 4);
  jobs.front()();
  jobs.back()();
  jobs.clear();
  EXPECT_EQ(probe.runs, 0);
  EXPECT_EQ(probe.destroyed, 4);
}

TEST_P(ExecutorTest, APeriodicTimerNeverOverlapsItselfOnAPool) {
  ThreadPool pool(4);
  int runs = 0;
  std::atomic<bool> inside{false};
  std::atomic<bool> done{false};
  Driven timers(GetParam(), WithExecutor(pool.executor()));
  const auto run = [&] {
    EXPECT_FALSE(inside.exchange(true));
    if (runs % 2 == 0) timers->RescheduleAfter(timers->CurrentTimer(), 0s);
    std::this_thread::sleep_for(200us);
    if (++runs == 30) done = true;
    inside = false;
  };
  timers->ScheduleEvery(10us, run, MissedTicks::kCatchUp);
  timers.RunUntil([&] { return done.load(); });
  timers->Stop();
}

TEST(PoolTest, OneBlockedCallbackDoesNotStallTheNext) {
  ThreadPool pool(2);
  Gate a;
  Latch b_ran;
  const auto timers = NewThread(WithExecutor(pool.executor()));
  timers->ScheduleAfter(10ms, [&] { a.Pass(); });
  timers->ScheduleAfter(20ms, [&] { b_ran.CountDown(); });
  b_ran.Wait();
  a.entered.Wait();
  a.open.CountDown();
}

TEST(PoolTest, StopWaitsForCallbacksOnThePoolAndForTheExecutorItself) {
  for (const bool in_executor : {false, true}) {
    ThreadPool pool(1);
    Gate gate;
    const auto timers =
        NewThread(WithExecutor(in_executor ? [&](Callback) { gate.Pass(); } : pool.executor()));
    timers->ScheduleAfter(0s, [&] { gate.Pass(); });
    gate.entered.Wait();
    std::thread stopper([&] {
      timers->Stop();
      EXPECT_TRUE(gate.passed);
    });
    Linger();
    gate.open.CountDown();
    stopper.join();
  }
}

TEST(PoolTest, TwoCallbacksMayStopAtOnce) {
  ThreadPool pool(2);
  Latch running(2);
  Latch stopped(2);
  const auto timers = NewThread(WithExecutor(pool.executor()));
  for (int i = 0; i < 2; ++i) {
    timers->ScheduleAfter(0s, [&] {
      running.CountDown();
      running.Wait();
      timers->Stop();
      stopped.CountDown();
      stopped.Wait();
    });
  }
  stopped.Wait();
  timers->Stop();
  EXPECT_THAT(timers->GetStats(), HasOutcomes({2, 0, 0, 0}));
}

TEST(PoolTest, ACallbackOnThePoolMayDestroyTheTimerThread) {
  ThreadPool pool(2);
  for (int round = 0; round < 100; ++round) {
    Probe pending;
    Latch executor_destroyed;
    Latch destroyed;
    auto report = std::make_shared<Callback>(
        WithDestructor(Nothing, [&] { executor_destroyed.CountDown(); }));
    auto timers = NewThread(WithExecutor([submit = pool.executor(), report = std::move(report)](
                                             Callback job) { submit(std::move(job)); }));
    timers->ScheduleAfter(1h, pending.MakeCallback());
    timers->ScheduleEvery(1ns, [&] {
      timers.reset();
      destroyed.CountDown();
    });
    destroyed.Wait();
    executor_destroyed.Wait();
    ASSERT_EQ(pending.destroyed, 1);
  }
}

TEST(PoolTest, EachTimerHasOneOutcomeWhileJobsRaceCancelDiscardAndStop) {
  ThreadPool pool(3);
  for (uint32_t seed = 0; seed < 30; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937 random(seed);
    Probe probe;
    uint64_t cancelled = 0;
    const auto timers =
        NewThread(WithExecutor([submit = pool.executor(), n = 0](Callback job) mutable {
          submit(++n % 3 != 0 ? std::move(job) : [discarded = std::move(job)] {});
        }));
    std::vector<TimerId> ids;
    for (int i = 0; i < 1000; ++i) {
      ids.push_back(timers->ScheduleAfter(random() % 200 * 1us, probe.MakeCallback()));
      const TimerId victim = ids[random() % ids.size()];
      if (i % 3 == 0 && timers->Cancel(victim) == CancelResult::kCancelled) ++cancelled;
      if (i % 3 == 1) timers->RescheduleAfter(victim, 10us);
      if (i % 200 == 0) std::this_thread::yield();
    }
    timers->Stop();
    ASSERT_EQ(probe.destroyed, 1000);
    const auto fired = static_cast<uint64_t>(probe.runs);
    ASSERT_THAT(timers->GetStats(), HasOutcomes({fired, cancelled, 1000 - fired - cancelled, 0}));
  }
}

}  // namespace
}  // namespace timer_thread
