// Races between real threads. Where state is not atomic, ThreadSanitizer checks the promised
// visibility as well.

#include <sys/prctl.h>

#include <array>
#include <random>

#include "tests/support/support.h"

namespace timer_thread {
namespace {

using std::chrono::microseconds;

std::mt19937 RandomFor(int thread) { return std::mt19937(static_cast<uint32_t>(thread)); }

TEST(RaceTest, NoWakeupIsLost) {
  const auto timers = NewThread();
  timers->ScheduleAfter(1h, kNothing);
  RunThreads(4, [&](int thread) {
    std::mt19937 random = RandomFor(thread);
    for (int i = 0; i < Scaled(100'000) / 4; ++i) {
      const TimePoint deadline = Clock::now() + microseconds(random() % 201);
      Latch fired;
      timers->ScheduleAt(deadline, [&] {
        EXPECT_GE(Clock::now(), deadline);
        fired.CountDown();
      });
      fired.Wait();
    }
  });
  timers->Stop();
  EXPECT_THAT(timers->GetStats(), HasOutcomes({Scaled(100'000), 0, 1, 0}));
}

// Among several producers, one's wake-up can make up for the loss of another's.
TEST(RaceTest, NoWakeupOfALoneProducerIsLost) {
  for (const Driver driver : {Driver::kThread, Driver::kPollable}) {
    Driven timers(driver);
    std::atomic<bool> done{false};
    std::thread loop([&] { timers.RunUntil([&] { return done.load(); }); });
    std::mt19937 random(1);
    for (int i = 0; i < Scaled(10'000); ++i) {
      Latch fired;
      timers->ScheduleAfter(std::chrono::nanoseconds(random() % 5000), [&] { fired.CountDown(); });
      fired.Wait();
    }
    done = true;
    loop.join();
  }
}

TEST(RaceTest, ATimerThatCancelsItselfBeforeItsIdIsKnownRunsOnce) {
  constexpr int kEach = Scaled(20'000);
  Probe probe;
  const auto timers = NewThread();
  const auto cancel_self = [&] {
    return [&, count = probe.MakeCallback()]() mutable {
      EXPECT_EQ(timers->Cancel(timers->CurrentTimer()), CancelResult::kRunning);
      count();
    };
  };
  for (int i = 0; i < kEach; ++i) {
    timers->ScheduleAfter(0s, cancel_self());
    timers->ScheduleEvery(1ns, cancel_self());
  }
  Await([&] { return probe.destroyed == 2 * kEach; });
  timers->Stop();
  EXPECT_EQ(probe.runs, 2 * kEach);
  EXPECT_THAT(timers->GetStats(), HasOutcomes({kEach, kEach, 0, 0}));
}

TEST(RaceTest, StateCanBeFreedAfterCancelAndWait) {
  const auto timers = NewThread();
  std::mt19937 random(1);
  for (int round = 0; round < 30; ++round) {
    auto in_run = std::make_unique<bool>(false);
    const TimerId id = timers->ScheduleEvery(1ms, [in_run = in_run.get()] {
      *in_run = true;
      std::this_thread::sleep_for(5ms);
      *in_run = false;
    });
    std::this_thread::sleep_for(microseconds(random() % 8000));
    EXPECT_NE(timers->CancelAndWait(id), CancelResult::kNotFound);
    EXPECT_FALSE(*in_run);
  }
}

TEST(RaceTest, RescheduleAgainstExpirySaysWhichWon) {
  const auto timers = NewThread();
  RunThreads(4, [&](int thread) {
    prctl(PR_SET_TIMERSLACK, 1UL);
    std::mt19937 random = RandomFor(thread);
    for (int round = 0; round < 250; ++round) {
      int runs = 0;
      const TimerId id = timers->ScheduleAfter(1ms, [&runs] { ++runs; });
      std::this_thread::sleep_for(microseconds(500 + random() % 1001));
      const bool moved = timers->RescheduleAfter(id, 1h);
      if (moved) std::this_thread::sleep_for(600us);  // Past the old deadline.
      ASSERT_EQ(timers->CancelAndWait(id) == CancelResult::kCancelled, moved);
      ASSERT_EQ(runs, moved ? 0 : 1);
    }
  });
}

TEST(RaceTest, OfTwoCancelsAndTheExpiryOneWins) {
  struct Timer {
    TimerId id;
    int runs = 0;
    std::atomic<int> cancels{0};
  };
  const auto timers = NewThread();
  for (int round = 0; round < Scaled(200); ++round) {
    std::array<Timer, 500> all;
    const TimePoint deadline = Clock::now() + 500us;
    for (Timer& timer : all) timer.id = timers->ScheduleAt(deadline, [&timer] { ++timer.runs; });
    RunThreads(2, [&](int) {
      std::this_thread::sleep_until(deadline - 50us);
      for (Timer& timer : all) {
        const CancelResult result = timers->Cancel(timer.id);
        if (result == CancelResult::kCancelled) ++timer.cancels;
        if (result == CancelResult::kRunning) continue;
        ASSERT_LE(timer.runs + timer.cancels, 1);
      }
    });
    for (Timer& timer : all) {
      timers->CancelAndWait(timer.id);
      ASSERT_EQ(timer.runs + timer.cancels, 1);
    }
  }
}

TEST(RaceTest, OfTwoCancelsOfATimerThatIsBeingMovedOneWins) {
  constexpr int kTimers = Scaled(200'000);
  const auto timers = NewThread();
  std::atomic<TimerId> latest{TimerId()};
  std::atomic<bool> done{false};
  std::atomic<int> wins{0};
  const auto cancel = [&](TimerId id) {
    if (timers->Cancel(id) == CancelResult::kCancelled) ++wins;
  };
  RunThreads(2, [&](int thread) {
    while (thread == 1 && !done) {
      timers->RescheduleAfter(latest, 2h);
      cancel(latest);
    }
    if (thread == 1) return;
    for (int i = 0; i < kTimers; ++i) cancel(latest.exchange(timers->ScheduleAfter(1h, kNothing)));
    cancel(latest);
    done = true;
  });
  EXPECT_EQ(wins, kTimers);
  EXPECT_THAT(timers->GetStats(), HasOutcomes({0, kTimers, 0, 0}));
}

TEST(RaceTest, CallbacksSeeWhatPrecededThemAndRunOneAtATime) {
  constexpr int kEach = Scaled(20'000);
  for (const size_t num_buckets : {size_t{1}, size_t{3}, size_t{1024}}) {
    const auto timers = NewThread({num_buckets});
    int sum = 0;
    Latch fired(4 * kEach);
    RunThreads(4, [&](int) {
      for (int i = 0; i < kEach; ++i) {
        timers->ScheduleAfter(0s, [&, one = std::make_unique<int>(1)] {
          sum += *one;
          fired.CountDown();
        });
      }
    });
    fired.Wait();
    EXPECT_EQ(sum, 4 * kEach);
  }
}

TEST(RaceTest, BusyProducersAndRearmingHoldOffNeitherATimerNorStop) {
  const auto timers = NewThread(WithMaxPending(100'000));
  std::function<void()> rearm = [&] { timers->ScheduleAt(TimePoint(), rearm); };
  Latch fired;
  timers->ScheduleEvery(1ns, kNothing, MissedTicks::kCatchUp);
  timers->ScheduleAfter(20ms, [&] { fired.CountDown(); });
  rearm();
  RunThreads(4, [&](int thread) {
    if (thread == 0) {
      fired.Wait();
      return timers->Stop();
    }
    while (!absl::IsFailedPrecondition(timers->ScheduleAt(TimePoint(), kNothing).status())) {
    }
  });
  EXPECT_EQ(timers->GetStats().pending, 0U);
}

TEST(RaceTest, ShutdownNeverHangs) {
  constexpr int kRounds = kSlow ? 1000 : 100'000;  // There, a thread is slow to start.
  RunThreads(2, [](int thread) {
    std::mt19937 random = RandomFor(thread);
    for (int round = 0; round < kRounds / 2; ++round) {
      Probe probe;
      const auto timers = NewThread();
      const bool scheduled = random() % 2 == 0;
      if (scheduled) timers->ScheduleAfter(microseconds(random() % 51), probe.MakeCallback());
      SpinFor(microseconds(random() % 51));
      timers->Stop();
      ASSERT_EQ(probe.destroyed, scheduled ? 1 : 0);
    }
  });
}

TEST(RaceTest, NoTimerVanishesAtStop) {
  for (int round = 0; round < 20; ++round) {
    Probe probe;
    std::atomic<int> accepted{0};
    std::atomic<uint64_t> plain{0};
    std::atomic<uint64_t> cancelled{0};
    const auto timers = NewThread();
    RunThreads(5, [&](int thread) {
      if (thread == 4) {
        Await([&] { return accepted > 100 * round; });
        timers->Stop();
        EXPECT_EQ(timers->GetStats().pending, 0U);
        return;
      }
      std::mt19937 random = RandomFor(thread);
      while (const TimerId id =
                 timers->ScheduleAfter(microseconds(random() % 1000), probe.MakeCallback())) {
        ++accepted;
        if (timers->ScheduleAfter(1h, kNothing)) ++plain;
        if (random() % 2 == 0 && timers->Cancel(id) == CancelResult::kCancelled) ++cancelled;
      }
    });
    const auto fired = static_cast<uint64_t>(probe.runs);
    const uint64_t dropped = static_cast<uint64_t>(accepted) + plain - fired - cancelled;
    ASSERT_THAT(timers->GetStats(), HasOutcomes({fired, cancelled, dropped, 0}));
    ASSERT_EQ(probe.destroyed, accepted + 4);  // Each producer had one refused.
  }
}

}  // namespace
}  // namespace timer_thread
