// Every queue under every driver, and what is particular to ManualScheduler and TimerThread.

#include <pthread.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <csignal>
#include <new>
#include <string>
#include <tuple>

#include "tests/support/support.h"

namespace timer_thread {
namespace {

using testing::ElementsAre;

class PairTest : public testing::TestWithParam<std::tuple<Driver, QueueKind>> {
 protected:
  Probe probe_;
  Driven timers_{std::get<0>(GetParam()), WithQueue(std::get<1>(GetParam()))};
};

INSTANTIATE_TEST_SUITE_P(, PairTest,
                         testing::Combine(testing::ValuesIn(kAllDrivers),
                                          testing::ValuesIn(kAllQueues)),
                         [](const testing::TestParamInfo<PairTest::ParamType>& pair) {
                           return testing::PrintToString(std::get<0>(pair.param)) +
                                  testing::PrintToString(std::get<1>(pair.param));
                         });

TEST_P(PairTest, EachTimerHasOneOutcomeAndNoneIsEarly) {
  const auto not_before = [this](TimePoint deadline) {
    return [this, deadline, count = probe_.MakeCallback()]() mutable {
      EXPECT_GE(timers_->Now(), deadline);
      count();
    };
  };
  const TimePoint start = timers_->Now();
  for (int i = 0; i < 300; ++i) {
    const TimePoint deadline = start + (i * 37 % 300 - 20) * 101us;
    if (i % 3 == 0) {
      timers_->ScheduleAt(deadline, not_before(deadline));
    } else if (i % 3 == 1) {
      EXPECT_TRUE(
          timers_->RescheduleAt(timers_->ScheduleAfter(1h, not_before(deadline)), deadline));
    } else {
      timers_->Cancel(timers_->ScheduleAfter(1h, probe_.MakeCallback()));
    }
  }
  timers_->ScheduleAfter(1h, probe_.MakeCallback());
  timers_->ScheduleAt(TimePoint::max(), probe_.MakeCallback());

  std::atomic<int> ticks{0};
  const auto tick = [&] {
    EXPECT_GE(timers_->Now(), start + ticks.load() * 1500us);
    if (ticks == 9) timers_->Cancel(timers_->CurrentTimer());
    ++ticks;
  };
  timers_->ScheduleEvery(start, 1500us, tick, MissedTicks::kCatchUp);

  timers_.RunUntil([&] { return probe_.runs >= 200 && ticks >= 10; });
  timers_->Stop();
  EXPECT_EQ(probe_.runs, 200);
  EXPECT_EQ(probe_.destroyed, 302);
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({200, 101, 2, 0}));
  EXPECT_EQ(timers_->GetStats().periodic_runs, 10U);
}

TEST_P(PairTest, TimersArmedTogetherRunInOrder) {
  std::vector<int> order;
  // From a callback, so that no pass sees only some of them.
  timers_->ScheduleAfter(0s, [&] {
    const TimePoint start = timers_->Now();
    for (int i = 0; i < 200; ++i) {
      const int ms = i * 7 % 20 - 5;
      timers_->ScheduleAt(start + ms * 1ms, [&, ms] {
        order.push_back(ms);
        ++probe_.runs;
      });
    }
  });
  timers_.RunUntil([&] { return probe_.runs == 200; });
  EXPECT_TRUE(std::is_sorted(order.begin(), order.end()));
}

TEST(ManualTest, TimeStartsAtZeroAndNeverGoesBack) {
  const auto timers = NewManual();
  EXPECT_EQ(timers->Now(), TimePoint());
  timers->Advance(2s);
  timers->Jump(absl::Seconds(1));
  timers->Advance(-1s);
  timers->Jump(std::chrono::duration<double>(NAN));
  EXPECT_EQ(timers->Now(), TimePoint(3s));
  timers->Stop();
  timers->Advance(1s);
  EXPECT_EQ(timers->Now(), TimePoint(4s));
}

TEST(ManualTest, AdvanceStopsAtEachDeadlineAndJumpDoesNot) {
  const auto timers = NewManual();
  std::vector<int64_t> times;
  for (const auto delay : {30ms, 10ms, 150ms, 120ms}) {
    timers->ScheduleAfter(delay, RecordTime(*timers, times));
  }
  timers->ScheduleAfter(15ms, [&] { timers->ScheduleAfter(5ms, RecordTime(*timers, times)); });
  timers->Advance(100ms);
  timers->Jump(100ms);
  EXPECT_THAT(times, ElementsAre(10, 20, 30, 200, 200));
}

TEST(ManualTest, ACallbackThatTakesTimeDelaysTheOthers) {
  for (const auto outer : {10ms, 100ms, 1000ms}) {
    const auto timers = NewManual();
    std::vector<int64_t> times;
    timers->ScheduleAfter(10ms, [&] {
      timers->Advance(500ms);
      EXPECT_THAT(times, ElementsAre());
    });
    timers->ScheduleAfter(200ms, RecordTime(*timers, times));
    timers->Advance(outer);
    EXPECT_THAT(times, ElementsAre(510));
    EXPECT_EQ(timers->Now(), TimePoint(std::max(outer, 510ms)));
  }
}

TEST(ManualTest, AdvanceReturnsAlthoughAPeriodicTimerCanNeverCatchUp) {
  const auto timers = NewManual();
  int runs = 0;
  const auto slow = [&] {
    if (++runs < 1000) timers->Advance(25ms);
  };
  timers->ScheduleEvery(10ms, slow, MissedTicks::kCatchUp);
  timers->Advance(50ms);
  EXPECT_EQ(runs, 6);  // Five ticks, and the last pass.
}

TEST(ManualTest, ZeroDelayRearmingIsBoundedAndStarvesNobody) {
  const auto timers = NewManual();
  int runs = 0;
  std::function<void()> rearm = [&] {
    ++runs;
    timers->ScheduleAfter(0s, [&rearm] { rearm(); });
  };
  std::vector<int64_t> times;
  timers->ScheduleAfter(0s, rearm);
  timers->ScheduleAfter(5ms, RecordTime(*timers, times));
  timers->Advance(10ms);
  EXPECT_EQ(runs, ManualScheduler::kMaxPassesPerInstant + 1);
  EXPECT_THAT(times, ElementsAre(10));
}

TEST(ManualTest, CatchingUpIsNotBounded) {
  const auto timers = NewManual();
  int runs = 0;
  timers->ScheduleEvery(
      1ms, [&] { ++runs; }, MissedTicks::kCatchUp);
  timers->Jump(1ms * (ManualScheduler::kMaxPassesPerInstant + 10));
  EXPECT_EQ(runs, ManualScheduler::kMaxPassesPerInstant + 10);
}

TEST(ManualTest, ThreadsTakeTurnsToAdvance) {
  const auto timers = NewManual();
  int runs = 0;
  timers->ScheduleEvery(1ms, [&] { ++runs; });
  RunThreads(4, [&](int) {
    for (int i = 0; i < 500; ++i) timers->Advance(1ms);
  });
  EXPECT_EQ(timers->Now(), TimePoint(2s));
  EXPECT_EQ(runs, 2000);
}

void ExpectFiresAtLeastThisLate(Scheduler& timers, std::chrono::nanoseconds lateness) {
  const TimePoint deadline = Clock::now() + 20ms;
  Latch fired;
  timers.ScheduleAt(deadline, [&] {
    EXPECT_GE(Clock::now(), deadline + lateness);
    fired.CountDown();
  });
  fired.Wait();
}

TEST(TimerThreadTest, NowIsTheSteadyClock) {
  const auto timers = NewThread();
  const TimePoint before = std::chrono::steady_clock::now();
  const TimePoint now = timers->Now();
  EXPECT_LE(before, now);
  EXPECT_LE(now, std::chrono::steady_clock::now());
}

TEST(TimerThreadTest, OnStartRunsFirstOnTheThreadAndCreateDoesNotWait) {
  Gate gate;
  ThreadOptions options;
  pthread_t started_on{};
  options.on_start = [&] {
    started_on = pthread_self();
    gate.Pass();
  };
  const auto timers = NewThread({}, options);
  Latch fired;
  timers->ScheduleAfter(0s, [&] {
    EXPECT_TRUE(gate.passed);
    EXPECT_TRUE(pthread_equal(pthread_self(), started_on));
    fired.CountDown();
  });
  Linger();
  gate.open.CountDown();
  fired.Wait();
  EXPECT_TRUE(pthread_equal(timers->native_handle(), started_on));
}

TEST(TimerThreadTest, StopWaitsForOnStart) {
  std::atomic<bool> finished{false};
  ThreadOptions options;
  options.on_start = [&] {
    Linger();
    finished = true;
  };
  const auto timers = NewThread({}, options);
  timers->Stop();
  EXPECT_TRUE(finished);
}

TEST(TimerThreadTest, TheThreadHasItsNameAndNoKernelSlack) {
  const auto name_seen = [](ThreadOptions options) {
    std::array<char, 16> name = {};
    options.on_start = [&name] {
      pthread_getname_np(pthread_self(), name.data(), name.size());
      EXPECT_EQ(prctl(PR_GET_TIMERSLACK), 1);
    };
    NewThread({}, std::move(options)).reset();
    return std::string(name.data());
  };
  EXPECT_EQ(name_seen({}), "timer_thread");
  EXPECT_EQ(name_seen({"a name that is too long"}), "a name that is ");
}

TEST(TimerThreadTest, SpinningIsNeverEarlyAndCanBeInterrupted) {
  for (const Delay spin : std::initializer_list<Delay>{100us, 5ms, std::chrono::hours::max()}) {
    ThreadOptions options;
    options.spin_before_deadline = spin;
    const auto timers = NewThread({}, options);
    timers->ScheduleAfter(1h, kNothing);
    ExpectFiresAtLeastThisLate(*timers, 0s);
  }
}

TEST(TimerThreadTest, AThreadThatSpinsAllTheWayDoesNotSleep) {
  ThreadOptions options;
  options.spin_before_deadline = 2h;
  Gate gate;
  options.on_start = [&] { gate.Pass(); };
  const auto timers = NewThread({}, options);
  timers->ScheduleAfter(1h, kNothing);
  gate.open.CountDown();
  ExpectFiresAtLeastThisLate(*timers, 0s);
  EXPECT_EQ(timers->GetStats().wakeups, 0U);
}

TEST(TimerThreadTest, SlackServesManyDeadlinesWithOneWakeup) {
  ThreadOptions options;
  options.slack = 60ms;
  Gate gate;
  options.on_start = [&] { gate.Pass(); };
  const auto timers = NewThread({}, options);
  const TimePoint start = Clock::now();
  Latch fired(40);
  for (int i = 1; i <= 40; ++i) {
    timers->ScheduleAt(start + i * 1ms, [&, i] {
      EXPECT_GE(Clock::now(), start + i * 1ms);
      fired.CountDown();
    });
  }
  gate.open.CountDown();
  fired.Wait();
  EXPECT_LE(timers->GetStats().wakeups, 1U);
}

TEST(TimerThreadTest, SlackDoesNotDelayStop) {
  ThreadOptions options;
  options.slack = 1h;
  const auto timers = NewThread({}, options);
  timers->ScheduleAfter(1h, kNothing);
  Linger();
  timers->Stop();
  EXPECT_THAT(timers->GetStats(), HasOutcomes({0, 0, 1, 0}));
}

TEST(TimerThreadTest, AnIdleThreadStaysAsleep) {
  const auto timers = NewThread();
  Linger();
  EXPECT_EQ(timers->GetStats().wakeups, 0U);
  timers->ScheduleAfter(1h, kNothing);
  for (int i = 0; i < 1000; ++i) timers->Cancel(timers->ScheduleAfter(2h, kNothing));
  Linger();
  EXPECT_LE(timers->GetStats().wakeups, 1U);  // To learn of the first timer.
}

TEST(TimerThreadTest, SignalsNeitherHastenNorHoldOffATimer) {
  struct sigaction handler = {};
  struct sigaction previous = {};
  handler.sa_handler = [](int) {};
  ASSERT_EQ(sigaction(SIGUSR1, &handler, &previous), 0);
  auto timers = NewThread();
  const TimePoint deadline = Clock::now() + 30ms;
  std::atomic<bool> fired{false};
  timers->ScheduleAt(deadline, [&] {
    EXPECT_GE(Clock::now(), deadline);
    fired = true;
  });
  Await([&] {
    pthread_kill(timers->native_handle(), SIGUSR1);
    return fired.load();
  });
  timers.reset();
  sigaction(SIGUSR1, &previous, nullptr);
}

TEST(GlobalTest, IsOneSchedulerThatIgnoresStop) {
  std::array<TimerThread*, 8> seen = {};
  Latch ready(seen.size());
  RunThreads(seen.size(), [&](int i) {
    ready.CountDown();
    ready.Wait();
    seen[static_cast<size_t>(i)] = &TimerThread::Global();
  });
  Scheduler& global = TimerThread::Global();
  EXPECT_THAT(seen, testing::Each(&global));

  // Still pending at exit, which must neither hang nor count as a leak.
  const TimerId pending = global.ScheduleAfter(1h, [payload = std::make_shared<int>()] {});
  global.Stop();
  EXPECT_TRUE(global.RescheduleAfter(pending, 2h));
  ExpectFiresAtLeastThisLate(global, 0s);
}

// No thread can get a stack while one of these exists.
class NoNewThreads {
 public:
  NoNewThreads() {
    pthread_getattr_default_np(&previous_);
    pthread_attr_t huge;
    pthread_attr_init(&huge);
    pthread_attr_setstacksize(&huge, ~size_t{0} - (size_t{1} << 24));
    EXPECT_EQ(pthread_setattr_default_np(&huge), 0);
    pthread_attr_destroy(&huge);
  }
  ~NoNewThreads() {
    pthread_setattr_default_np(&previous_);
    pthread_attr_destroy(&previous_);
  }

 private:
  pthread_attr_t previous_;
};

TEST(TimerThreadTest, FailureToCreateTheThreadIsAStatus) {
  const auto payload = std::make_shared<int>();
  const NoNewThreads no_new_threads;
  const absl::Status status = TimerThread::Create(WithExecutor([payload](Callback) {})).status();
  EXPECT_THAT(status, IsError(absl::StatusCode::kResourceExhausted, "cannot start the timer"));
  EXPECT_EQ(payload.use_count(), 1);
}

TEST(GlobalDeathTest, AbortsWithTheCauseIfItCannotStart) {
  testing::FLAGS_gtest_death_test_style = "threadsafe";
  EXPECT_DEATH((NoNewThreads(), TimerThread::Global()), "Global.*cannot start the timer thread");
}

#ifdef __cpp_exceptions
TEST(CallbackDeathTest, AnEscapingExceptionEndsTheProcess) {
  testing::FLAGS_gtest_death_test_style = "threadsafe";
  for (const Driver driver : kAllDrivers) {
    const auto throw_from_a_callback = [driver] {
      Driven timers(driver);
      // The library catches its own bad_alloc, and must not take this one for that.
      timers->ScheduleAfter(0s, [] { throw std::bad_alloc(); });
      timers.RunUntil([] { return false; });
    };
    EXPECT_DEATH(throw_from_a_callback(), "bad_alloc");
  }
}

TEST(CallbackDeathTest, SoDoesOneFromTheExecutor) {
  testing::FLAGS_gtest_death_test_style = "threadsafe";
  const auto timers = NewManual(WithExecutor([](Callback /*job*/) { throw std::bad_alloc(); }));
  timers->ScheduleAfter(0s, kNothing);
  EXPECT_DEATH(timers->Advance(0s), "bad_alloc");
}
#endif

}  // namespace
}  // namespace timer_thread
