// The promises of scheduler.h where callbacks overlap, with many more threads than cores and with
// unusual options. Where state is not atomic, ThreadSanitizer checks the promised visibility too.

#include <algorithm>
#include <random>

#include "tests/support/features.h"

namespace timer_thread {
namespace {

struct Team {
  size_t spares;
  int pool_threads;
  size_t buckets;
  QueueKind queue;
};

void PrintTo(const Team& team, std::ostream* out) {
  *out << team.spares << "Spares" << team.pool_threads << "InPool";
}

class ContractTest : public testing::TestWithParam<Team> {
 protected:
  static constexpr int kCallers = 16;

  // A scheduler that its own callable has destroyed may still be in a call of the executor.
  void TearDown() override {
    Await([&] { return executors_ == 0; });
  }

  std::unique_ptr<TimerThread> Create(SchedulerOptions options = {}) {
    options.num_buckets = GetParam().buckets;
    options.queue = GetParam().queue;
    options.wheel_tick = 70us;
    if (GetParam().pool_threads != 0) {
      ++executors_;
      const std::shared_ptr<void> token(nullptr, [this](void*) { --executors_; });
      options.executor = [this, post = pool_.executor(), token](Callback job) {
        ++executor_calls_;
        post(std::move(job));
      };
    }
    return NewThread(std::move(options), WithSpares(GetParam().spares));
  }

  // Some callbacks block for long enough that a spare takes over.
  void SometimesBlock() {
    if (++calls_ % 64 == 0) std::this_thread::sleep_for(500us);
  }

  std::atomic<int> calls_{0};
  std::atomic<int> executors_{0};
  std::atomic<int> executor_calls_{0};
  ThreadPool pool_{GetParam().pool_threads};
};

INSTANTIATE_TEST_SUITE_P(, ContractTest,
                         testing::Values(Team{1, 0, 1, QueueKind::kHeap},
                                         Team{32, 0, 1024, QueueKind::kHierarchicalWheel},
                                         Team{3, 8, 3, QueueKind::kTree},
                                         Team{0, 24, 7, QueueKind::kHashedWheel}),
                         testing::PrintToStringParamName());

TEST_P(ContractTest, NoTimerIsEarlyAndOneOfManyCancelsOrTheExpiryWins) {
  struct Timer {
    TimerId id;
    int runs = 0;
    int destroyed = 0;
    std::atomic<int> cancels{0};
  };
  const auto timers = Create();
  std::vector<Timer> all(Scaled(20'000));
  Latch armed(kCallers);
  RunThreads(kCallers, [&](int seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937 random(static_cast<uint32_t>(seed));
    for (auto i = static_cast<size_t>(seed); i < all.size(); i += kCallers) {
      Timer& timer = all[i];
      const TimePoint deadline = timers->DeadlineAfter(random() % 30'000 * 1us);
      const auto run = [this, &timer, deadline] {
        EXPECT_GE(Clock::now(), deadline);
        SometimesBlock();
        ++timer.runs;
      };
      timer.id = timers->ScheduleAt(deadline, WithDestructor(run, [&timer] { ++timer.destroyed; }));
    }
    armed.CountDown();
    armed.Wait();
    for (size_t i = 0; i < all.size(); i += 2) {
      if (timers->CancelAndWait(all[i].id) == CancelResult::kCancelled) ++all[i].cancels;
      ASSERT_EQ(all[i].destroyed, 1);
    }
  });
  Await([&] { return timers->GetStats().pending == 0; });
  timers->Stop();
  uint64_t fired = 0;
  for (const Timer& timer : all) {
    ASSERT_EQ(timer.runs + timer.cancels, 1);
    ASSERT_EQ(timer.destroyed, 1);
    fired += static_cast<uint64_t>(timer.runs);
  }
  EXPECT_THAT(timers->GetStats(), HasOutcomes({fired, all.size() - fired, 0, 0}));
}

TEST_P(ContractTest, RunsOfAPeriodicTimerNeverOverlapHoweverItIsMoved) {
  struct Timer {
    TimerId id;
    std::atomic<bool> running{false};
    uint64_t runs = 0;
  };
  const auto timers = Create();
  std::vector<Timer> all(12);
  int missed = 0;
  for (Timer& timer : all) {
    const auto run = [this, &timer] {
      EXPECT_FALSE(timer.running.exchange(true, std::memory_order_relaxed));
      SometimesBlock();
      ++timer.runs;
      timer.running.store(false, std::memory_order_relaxed);
    };
    timer.id = timers->ScheduleEvery(30us, run, static_cast<MissedTicks>(missed++ % 3));
  }
  RunThreads(kCallers, [&](int seed) {
    std::mt19937 random(static_cast<uint32_t>(seed));
    Await([&] {
      const auto delay = static_cast<int>(random() % 200) * 1us - 100us;
      EXPECT_TRUE(timers->RescheduleAfter(all[random() % all.size()].id, delay)) << "seed " << seed;
      return calls_ > 2000;
    });
  });
  uint64_t runs = 0;
  for (const Timer& timer : all) {
    Await([&] { return timers->Cancel(timer.id) != CancelResult::kRunning; });
    runs += timer.runs;
  }
  timers->Stop();
  EXPECT_EQ(timers->GetStats().periodic_runs, runs);
  EXPECT_THAT(timers->GetStats(), HasOutcomes({0, all.size(), 0, 0}));
}

TEST_P(ContractTest, AStreamOfOverdueTimersStarvesNeitherATimerNorStopAndEveryStopIsFinal) {
  for (int round = 0; round < 3; ++round) {
    std::atomic<int> callables{0};
    std::atomic<int> running{0};
    Latch fired;
    const auto timers = Create(WithMaxPending(3000));
    const auto run = [&] {
      ++running;
      SometimesBlock();
      --running;
    };
    timers->ScheduleEvery(1ns, run, MissedTicks::kCatchUp);
    timers->ScheduleAfter(5ms, [&] { fired.CountDown(); });
    std::atomic<int> calls_at_stop{0};
    RunThreads(8, [&](int thread) {
      while (thread >= 4 && !timers->IsStopped()) {
        ++callables;
        timers->ScheduleAt(TimePoint::min(), WithDestructor(run, [&] { --callables; }));
        std::this_thread::yield();
      }
      if (thread >= 4) return;
      fired.Wait();
      timers->Stop();
      EXPECT_EQ(running, 0);
      EXPECT_EQ(timers->GetStats().pending, 0U);
      if (thread == 0) calls_at_stop = executor_calls_.load();
    });
    Linger();
    EXPECT_EQ(callables, 0);
    EXPECT_EQ(executor_calls_, calls_at_stop);
  }
}

TEST_P(ContractTest, NoCounterEverDecreases) {
  const auto timers = Create(WithMaxPending(500));
  timers->ScheduleEvery(50us, kNothing);
  std::atomic<bool> done{false};
  RunThreads(8, [&](int thread) {
    Stats before;
    Await([&] {
      for (int i = 0; i < 50; ++i) {
        timers->ScheduleAfter(0s, [this] { SometimesBlock(); });
        timers->Cancel(timers->ScheduleAfter(1us, kNothing));
      }
      if (thread == 0 && calls_ > 2000) timers->Stop();
      if (thread == 0) done = timers->IsStopped();
      const Stats after = timers->GetStats();
      for (const auto counter : {&Stats::scheduled, &Stats::fired, &Stats::cancelled,
                                 &Stats::dropped, &Stats::periodic_runs, &Stats::refused,
                                 &Stats::wakeups, &Stats::contended_locks, &Stats::takeovers}) {
        EXPECT_GE(after.*counter, before.*counter);
      }
      EXPECT_GE(after.busy_time, before.busy_time);
      EXPECT_GE(after.lateness.count(), before.lateness.count());
      before = after;
      return done.load();
    });
  });
  const Stats stats = timers->GetStats();
  EXPECT_EQ(stats.scheduled, stats.fired + stats.cancelled + stats.dropped);
}

TEST_P(ContractTest, ACallableMayBeTheLastOwnerWhileOtherCallbacksRun) {
  enum Ending { kFires, kCancelled, kDropped };
  for (const Ending ending : {kFires, kCancelled, kDropped}) {
    Gate gate;
    Latch gone(2);
    std::shared_ptr<Scheduler> owner(Create().release(), [&](const Scheduler* timers) {
      delete timers;
      gate.open.CountDown();
      gone.CountDown();
    });
    Scheduler& timers = *owner;
    timers.ScheduleAfter(0s, WithDestructor([&] { gate.Pass(); }, [&] { gone.CountDown(); }));
    gate.entered.Wait();
    const TimerId id = timers.ScheduleAfter(1h, [owner = std::move(owner)] {});
    if (ending == kFires) timers.RescheduleAfter(id, 0s);
    if (ending == kCancelled) timers.Cancel(id);
    if (ending == kDropped) timers.Stop();
    gone.Wait();
  }
}

// A periodic timer does not end by itself, so the scheduler is sure to be alive when the call
// starts.
TEST_P(ContractTest, TheLastOwnerMayBeRunningWhenCancelAndWaitOrStopEndsIt) {
  for (int round = 0; round < 10; ++round) {
    Latch running;
    std::atomic<bool> gone{false};
    std::shared_ptr<Scheduler> owner(Create().release(), [&](const Scheduler* timers) {
      delete timers;
      Linger();
      gone = true;
    });
    Scheduler& timers = *owner;
    const TimerId id = timers.ScheduleEvery(1us, [&, owner = std::move(owner)] {
      running.CountDown();
      std::this_thread::sleep_for(1ms);
    });
    running.Wait();
    round % 2 == 0 ? void(timers.CancelAndWait(id)) : timers.Stop();
    EXPECT_TRUE(gone);
  }
}

TEST(HungCallbacksTest, InTheMiddleOfAMassExpiryTheyCostTheOthersNeitherARunNorTheirOrder) {
  constexpr int kTimers = Scaled(200'000);
  Gate first;
  std::vector<Gate> gates(4);
  const ThreadOptions thread = WithSpares(gates.size() + 1);
  const auto timers = NewThread({}, thread);
  timers->ScheduleAfter(0s, [&] { first.Pass(); });
  first.entered.Wait();

  // A pass takes them in order, so at most one for each other thread can be overtaken.
  std::vector<std::atomic<int>> runs(kTimers);
  std::atomic<int> started{0};
  std::vector<Gate> all_threads(thread.spare_threads);
  for (Gate& gate : all_threads) timers->ScheduleAfter(0s, [&gate] { gate.Pass(); });
  for (Gate& gate : all_threads) gate.entered.Wait();
  for (int i = 0; i < kTimers; ++i) {
    const auto rank = static_cast<int>(int64_t{i} * 7919 % kTimers);
    timers->ScheduleAt(TimePoint(rank * 1ns), [&, rank] {
      EXPECT_GE(started++, rank - static_cast<int>(thread.spare_threads));
      ++runs[static_cast<size_t>(rank)];
      if (rank % (kTimers / 4) == 99) gates[static_cast<size_t>(rank / (kTimers / 4))].Pass();
    });
  }
  for (Gate& gate : all_threads) gate.open.CountDown();
  Await([&] { return started == kTimers; });
  first.open.CountDown();
  for (Gate& gate : gates) gate.open.CountDown();
  timers->Stop();
  EXPECT_EQ(std::count(runs.begin(), runs.end(), 1), kTimers);
}

}  // namespace
}  // namespace timer_thread
