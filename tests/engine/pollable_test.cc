// PollableScheduler, in real event loops.

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <climits>
#include <fstream>
#include <iterator>
#include <string>

#include "tests/support/replace_timerfd.h"
#include "tests/support/support.h"

namespace {
std::atomic<int> timerfd_settings{0};
}  // namespace

// Takes the place of the C library's function, to count the calls.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int timerfd_settime(int fd, int flags, const itimerspec* value,
                               itimerspec* old) noexcept(kTimerfdIsNoexcept) {
  timerfd_settings.fetch_add(1, std::memory_order_relaxed);  // Must not hide a race.
  return static_cast<int>(syscall(SYS_timerfd_settime, fd, flags, value, old));
}

namespace timer_thread {
namespace {

class PollableTest : public testing::Test {
 protected:
  Probe probe_;
  std::unique_ptr<PollableScheduler> timers_ = NewPollable();
};

// The parameter is true for edge-triggered.
class EpollTest : public PollableTest, public testing::WithParamInterface<bool> {
 protected:
  EpollTest() {
    epoll_event event = {};
    event.events = GetParam() ? EPOLLIN | EPOLLET : EPOLLIN;
    EXPECT_EQ(epoll_ctl(epoll_, EPOLL_CTL_ADD, timers_->fd(), &event), 0);
  }
  ~EpollTest() override { close(epoll_); }

  bool Wait(std::chrono::milliseconds timeout) const {
    epoll_event event = {};
    return epoll_wait(epoll_, &event, 1, static_cast<int>(timeout.count())) == 1;
  }

  // One pass for each event, so that a lost edge is a failure.
  void LoopUntilRuns(int runs) {
    while (probe_.runs < runs) {
      ASSERT_TRUE(Wait(kPatience));
      timers_->RunDue();
    }
  }

  const int epoll_ = epoll_create1(EPOLL_CLOEXEC);
};

INSTANTIATE_TEST_SUITE_P(, EpollTest, testing::Bool(),
                         [](const testing::TestParamInfo<bool>& edge) {
                           return edge.param ? "Edge" : "Level";
                         });

TEST_P(EpollTest, APastDeadlineMakesItReadableAndThenItIsQuiet) {
  EXPECT_FALSE(Wait(2ms));
  const TimePoint now = Clock::now();
  for (const TimePoint deadline : {now, now - 1s, TimePoint(), TimePoint::min()}) {
    const int runs = probe_.runs;
    timers_->ScheduleAt(deadline, probe_.MakeCallback());
    ASSERT_TRUE(Wait(kPatience));
    EXPECT_EQ(timers_->RunDue(), 1U);
    EXPECT_EQ(probe_.runs, runs + 1);
    EXPECT_FALSE(Wait(2ms));
  }
}

TEST_P(EpollTest, ServesTimersFromOtherThreads) {
  timers_->ScheduleAfter(1h, kNothing);
  RunThreads(4, [&](int thread) {
    if (thread == 0) return LoopUntilRuns(3 * 300);
    for (int i = 0; i < 300; ++i) {
      const TimePoint deadline = Clock::now() + i * 1us;
      Latch fired;
      const TimerId id = timers_->ScheduleAfter(2h, [&] {
        EXPECT_GE(Clock::now(), deadline);
        ++probe_.runs;
        fired.CountDown();
      });
      timers_->Cancel(timers_->ScheduleAfter(1s, kNothing));
      EXPECT_TRUE(timers_->RescheduleAt(id, deadline));
      fired.Wait();
    }
  });
}

TEST_P(EpollTest, WorkLeftByAPassGivesANewEvent) {
  std::function<void()> rearm = [&] {
    ++probe_.runs;
    timers_->ScheduleAt(TimePoint(), rearm);
  };
  timers_->ScheduleAfter(0s, rearm);
  for (int pass = 1; pass <= 100; ++pass) {
    ASSERT_TRUE(Wait(kPatience));
    ASSERT_EQ(timers_->RunDue(), 1U);
    ASSERT_EQ(probe_.runs, pass);
  }
}

TEST_P(EpollTest, ADrainOfManyStepsKeepsTheLoopGoing) {
  const TimePoint start = Clock::now() + 30ms;
  for (int i = 0; i < 20'000; ++i) timers_->ScheduleAt(start + i * 1us, probe_.MakeCallback());
  LoopUntilRuns(20'000);
}

TEST_P(EpollTest, ACancelledTimerCostsOneEmptyPass) {
  timers_->Cancel(timers_->ScheduleAfter(1ms, kNothing));
  std::this_thread::sleep_for(1ms);
  ASSERT_TRUE(Wait(kPatience));
  EXPECT_EQ(timers_->RunDue(), 0U);
  EXPECT_FALSE(Wait(10ms));
  EXPECT_EQ(timers_->NextDeadline(), std::nullopt);
  EXPECT_EQ(timers_->GetStats().wakeups, 1U);
}

TEST_P(EpollTest, IsQuietAfterStop) {
  timers_->ScheduleAfter(0s, probe_.MakeCallback());
  ASSERT_TRUE(IsReadable(timers_->fd(), kPatience));
  timers_->Stop();
  EXPECT_FALSE(Wait(2ms));
  EXPECT_EQ(timers_->RunDue(), 0U);
  EXPECT_FALSE(Wait(2ms));
  EXPECT_EQ(timers_->NextTimeoutMs(), -1);
}

TEST_F(PollableTest, NextDeadlineIsNeverLate) {
  EXPECT_EQ(timers_->NextDeadline(), std::nullopt);
  timers_->ScheduleAt(TimePoint::max(), kNothing);
  EXPECT_EQ(timers_->NextTimeoutMs(), -1);
  timers_->ScheduleAt(TimePoint::max() - 1ns, kNothing);
  EXPECT_EQ(timers_->NextTimeoutMs(), INT_MAX);

  const TimePoint deadline = Clock::now() + 1h;
  timers_->ScheduleAt(deadline, kNothing);
  timers_->RunDue();
  EXPECT_THAT(timers_->NextDeadline(), testing::Optional(testing::Le(deadline)));

  timers_->ScheduleAt(TimePoint::min(), [&] {
    EXPECT_EQ(timers_->NextTimeoutMs(), 0);
    ++probe_.runs;
  });
  EXPECT_EQ(timers_->NextTimeoutMs(), 0);
  timers_->RunDue();
  EXPECT_EQ(probe_.runs, 1);
}

TEST_F(PollableTest, NextTimeoutMsRoundsUp) {
  timers_->ScheduleAfter(1h + 500us, kNothing);
  const TimePoint deadline = timers_->NextDeadline().value();
  const TimePoint before = Clock::now();
  const std::chrono::milliseconds timeout(timers_->NextTimeoutMs());
  EXPECT_GE(Clock::now() + timeout, deadline);
  EXPECT_LT(before + timeout, deadline + 1ms);
}

TEST_F(PollableTest, ALoopOnTimeoutsAloneRunsEverythingWithoutSpinning) {
  for (int i = 1; i <= 10; ++i) timers_->ScheduleAfter(i * 2500us, probe_.MakeCallback());
  int passes = 0;
  for (int timeout = 0; (timeout = timers_->NextTimeoutMs()) != -1; ++passes) {
    std::this_thread::sleep_for(timeout * 1ms);
    timers_->RunDue();
  }
  EXPECT_EQ(probe_.runs, 10);
  EXPECT_LE(passes, 10);
}

TEST_F(PollableTest, OnlyTheNearestTimerSetsTheTimerfd) {
  const int before = timerfd_settings;
  timers_->ScheduleAfter(1h, kNothing);
  EXPECT_EQ(timerfd_settings, before + 1);
  for (int i = 0; i < 10'000; ++i) {
    const TimerId id = timers_->ScheduleAfter(3h - i * 1ms, kNothing);
    timers_->RescheduleAfter(id, 2h);
    if (i % 2 == 0) timers_->Cancel(id);
  }
  EXPECT_EQ(timerfd_settings, before + 1);
  EXPECT_EQ(timers_->RunDue(), 0U);
  EXPECT_FALSE(IsReadable(timers_->fd()));
  timers_->ScheduleAfter(2h, kNothing);
  EXPECT_EQ(timerfd_settings, before + 2);
  timers_->ScheduleAfter(30min, kNothing);
  EXPECT_EQ(timerfd_settings, before + 3);
}

TEST_F(PollableTest, RunDueDuringAPassReturnsAtOnce) {
  timers_->ScheduleAfter(-1s, [&] {
    EXPECT_EQ(timers_->RunDue(), 0U);
    RunThreads(1, [&](int) { EXPECT_EQ(timers_->RunDue(), 0U); });
    EXPECT_EQ(probe_.runs, 0);
  });
  timers_->ScheduleAfter(0s, probe_.MakeCallback());
  EXPECT_EQ(timers_->RunDue(), 2U);
}

TEST_F(PollableTest, TheDescriptorIsMonotonicAndClosedOnExec) {
  std::ifstream file("/proc/self/fdinfo/" + std::to_string(timers_->fd()));
  EXPECT_THAT(std::string(std::istreambuf_iterator<char>(file), {}),
              testing::HasSubstr("clockid: " + std::to_string(CLOCK_MONOTONIC) + "\n"));
  EXPECT_EQ(fcntl(timers_->fd(), F_GETFD), FD_CLOEXEC);
}

TEST_F(PollableTest, TheDestructorClosesTheDescriptorOnceAlthoughAJobLivesOn) {
  Callback held;
  timers_ = NewPollable(WithExecutor([&](Callback job) { held = std::move(job); }));
  timers_->ScheduleEvery(TimePoint(), 1ms, kNothing);
  EXPECT_EQ(timers_->RunDue(), 1U);
  const int fd = timers_->fd();
  timers_.reset();
  EXPECT_EQ(fcntl(fd, F_GETFD), -1);

  ASSERT_EQ(dup2(STDERR_FILENO, fd), fd);
  held = nullptr;
  EXPECT_EQ(close(fd), 0);
}

TEST_F(PollableTest, RunningOutOfDescriptorsIsAStatus) {
  timers_.reset();  // UBSan needs a descriptor the first time that it checks each type.
  rlimit previous = {};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &previous), 0);
  const rlimit none = {0, previous.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  const absl::Status status = PollableScheduler::Create().status();
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &previous), 0);
  EXPECT_THAT(status, IsError(absl::StatusCode::kResourceExhausted, "timerfd"));
}

}  // namespace
}  // namespace timer_thread
