// What a forked child may do with the schedulers that it inherits, and with new ones.

#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "tests/support/support.h"

namespace timer_thread {
namespace {

// ThreadSanitizer ends a child of several threads if it starts one.
#ifdef ABSL_HAVE_THREAD_SANITIZER
constexpr bool kChildMayStartThreads = false;
#else
constexpr bool kChildMayStartThreads = true;
#endif

pid_t Fork() {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) alarm(kPatience.count());
  return child;
}

[[noreturn]] void ExitChild() {
  const int code = testing::Test::HasFailure() ? 1 : 0;
  std::fflush(nullptr);
  if (kSanitized) _exit(code);  // A child leaks what it inherits, on purpose.
  std::exit(code);
}

void ExpectSuccess(pid_t child) {
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

void InChild(const std::function<void()>& body) {
  const pid_t child = Fork();
  if (child != 0) return ExpectSuccess(child);
  body();
  ExitChild();
}

void ExpectInherited(Scheduler& timers, TimerId old_id) {
  EXPECT_THAT(timers.ScheduleAfter(0s, kNothing).status(),
              IsError(absl::StatusCode::kFailedPrecondition, "fork"));
  EXPECT_FALSE(timers.ScheduleEvery(1ms, kNothing));
  EXPECT_FALSE(timers.RescheduleAfter(old_id, 0s));
  EXPECT_EQ(timers.Cancel(old_id), CancelResult::kNotFound);
  EXPECT_EQ(timers.CancelAndWait(old_id), CancelResult::kNotFound);
  EXPECT_THAT(timers.GetStats(), HasOutcomes({}));
  timers.Stop();
}

void ExpectWorks(Driven& timers) {
  Probe probe;
  EXPECT_TRUE(timers->ScheduleAfter(1ms, probe.MakeCallback()));
  timers.RunUntil([&] { return probe.destroyed == 1; });
  EXPECT_EQ(probe.runs, 1);
}

class ForkTest : public testing::TestWithParam<Driver> {};

INSTANTIATE_TEST_SUITE_P(, ForkTest, testing::ValuesIn(kAllDrivers),
                         testing::PrintToStringParamName());

TEST_P(ForkTest, AmongBusyProducersTheChildIsRefusedAndStartsAfresh) {
  Probe probe;
  Driven timers(GetParam(), SchedulerOptions{/*num_buckets=*/1});  // So it is nearly always locked.
  const TimerId old_id = timers->ScheduleAfter(1h, probe.MakeCallback());
  ExpectWorks(timers);
  // The sanitizers' allocators are not safe across fork, so all threads are past their start.
  Latch producing(4);
  std::atomic<bool> done{false};
  RunThreads(5, [&](int thread) {
    if (thread < 4) {
      producing.CountDown();
      while (!done) timers->Cancel(timers->ScheduleAfter(2h, kNothing));
      return;
    }
    producing.Wait();
    for (int round = 0; round < 5; ++round) {
      InChild([&] {
        ExpectInherited(*timers, old_id);
        timers.Destroy();
        EXPECT_EQ(probe.destroyed, 0);
        Driven fresh(kChildMayStartThreads ? GetParam() : Driver::kPollable);
        ExpectWorks(fresh);
      });
    }
    done = true;
  });
  ExpectWorks(timers);
  EXPECT_EQ(timers->Cancel(old_id), CancelResult::kCancelled);
}

TEST_P(ForkTest, TheChildDoesNotWaitForACallbackThatWasRunning) {
  Gate gate;
  Driven timers(GetParam());
  const TimerId id = timers->ScheduleAfter(0s, [&] { gate.Pass(); });
  Latch started;
  std::thread driver([&] {
    started.CountDown();
    timers.RunUntil([&] { return gate.passed.load(); });
  });
  started.Wait();
  gate.entered.Wait();
  InChild([&] {
    ExpectInherited(*timers, id);
    if (auto* manual = dynamic_cast<ManualScheduler*>(&*timers)) manual->Advance(1s);
    timers.Destroy();
  });
  gate.open.CountDown();
  driver.join();
}

TEST_P(ForkTest, AfterACallbackForksTheRestOfThePassRunsOnlyInTheParent) {
  if (kSanitized && GetParam() == Driver::kThread) {
    GTEST_SKIP() << "the child exits when its copy of the thread ends, and its leaks are reported";
  }
  Probe probe;
  std::atomic<pid_t> child{-1};
  Driven timers(GetParam());
  timers->ScheduleAfter(0s, [&] {
    timers->ScheduleAfter(-1s, [&] { child = Fork(); });
    timers->ScheduleAfter(0s, [&] {
      if (child == 0) std::abort();
      ++probe.runs;
    });
  });
  timers.RunUntil([&] { return child == 0 || probe.runs == 1; });
  if (child == 0) ExitChild();
  ExpectSuccess(child);
}

TEST(InheritedTest, TheChildLeavesTheParentsTimerfdAlone) {
  auto due = NewPollable();
  auto waiting = NewPollable();
  const TimerId due_id = due->ScheduleAfter(0s, kNothing);
  const TimerId waiting_id = waiting->ScheduleAfter(1h, kNothing);
  waiting->RunDue();  // Sets its timerfd.
  ASSERT_TRUE(IsReadable(due->fd(), kPatience));
  InChild([&] {
    EXPECT_EQ(due->RunDue(), 0U);
    EXPECT_EQ(waiting->RunDue(), 0U);
    EXPECT_EQ(due->NextTimeoutMs(), -1);
    ExpectInherited(*due, due_id);
    ExpectInherited(*waiting, waiting_id);
    due.reset();
    waiting.reset();
  });
  EXPECT_TRUE(IsReadable(due->fd()));
  EXPECT_EQ(due->RunDue(), 1U);
  itimerspec left = {};
  ASSERT_EQ(timerfd_gettime(waiting->fd(), &left), 0);
  EXPECT_GT(left.it_value.tv_sec, 3000);
}

TEST(InheritedTest, JobsDoNothingInTheChild) {
  Probe probe;
  std::vector<Callback> jobs;
  const auto timers =
      NewPollable(WithExecutor([&](Callback job) { jobs.push_back(std::move(job)); }));
  for (int i = 0; i < 2; ++i) timers->ScheduleAfter(0s, probe.MakeCallback());
  ASSERT_EQ(timers->RunDue(), 2U);
  InChild([&] {
    jobs[0]();
    jobs.clear();
    EXPECT_EQ(probe.runs + probe.destroyed, 0);
  });
  for (Callback& job : jobs) job();
  EXPECT_EQ(probe.runs, 2);
}

TEST(InheritedTest, GlobalStartsAgainInEachGeneration) {
  if (!kChildMayStartThreads) GTEST_SKIP() << "ThreadSanitizer allows no thread in the child";
  std::function<void(int)> use_and_fork = [&](int generations) {
    TimerThread& global = TimerThread::Global();
    Latch fired;
    const TimerId id = global.ScheduleAfter(1h, kNothing);
    global.ScheduleAfter(1ms, [&] { fired.CountDown(); });
    fired.Wait();
    if (generations == 0) return;
    InChild([&] {
      ExpectInherited(global, id);
      use_and_fork(generations - 1);
    });
    EXPECT_EQ(&TimerThread::Global(), &global);
    EXPECT_EQ(global.Cancel(id), CancelResult::kCancelled);
  };
  use_and_fork(2);
}

}  // namespace
}  // namespace timer_thread
