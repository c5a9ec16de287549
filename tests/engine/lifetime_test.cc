// How timers and schedulers end: CancelAndWait, Stop and destruction, called from everywhere.

#include <utility>

#include "tests/support/support.h"

namespace timer_thread {
namespace {

// Opens `gate` only after `threads` calls of `wait` have had the time to return too soon.
void ExpectWaitsFor(Gate& gate, int threads, const std::function<void()>& wait) {
  gate.entered.Wait();
  RunThreads(threads + 1, [&](int i) {
    if (i == threads) {
      Linger();
      gate.open.CountDown();
    } else {
      wait();
      EXPECT_TRUE(gate.passed);
    }
  });
}

class LifetimeTest : public testing::TestWithParam<Driver> {
 protected:
  // Calls each method that a destructor may call. With one bucket, a held lock would hang it.
  Callback ReenteringCallback() {
    return WithDestructor(Nothing, [this] {
      const TimerId id = timers_->ScheduleAfter(1h, kNothing);
      EXPECT_EQ(timers_->RescheduleAfter(id, 2h), static_cast<bool>(id));
      EXPECT_EQ(timers_->CancelAndWait(id),
                id ? CancelResult::kCancelled : CancelResult::kNotFound);
      EXPECT_GT(timers_->GetStats().memory_bytes, 0U);
      ++probe_.destroyed;
    });
  }

  Probe probe_;
  Driven timers_{GetParam(), SchedulerOptions{/*num_buckets=*/1}};
};

INSTANTIATE_TEST_SUITE_P(, LifetimeTest, testing::ValuesIn(kAllDrivers),
                         testing::PrintToStringParamName());

TEST_P(LifetimeTest, StopDropsThePendingAndRefusesTheNew) {
  const TimerId id = timers_->ScheduleAfter(1h, probe_.MakeCallback());
  timers_->ScheduleEvery(1h, probe_.MakeCallback());
  timers_->Stop();
  EXPECT_EQ(probe_.destroyed, 2);
  EXPECT_THAT(timers_->ScheduleAfter(0s, probe_.MakeCallback()).status(),
              IsError(absl::StatusCode::kFailedPrecondition, "stopped"));
  EXPECT_FALSE(timers_->RescheduleAfter(id, 0s));
  EXPECT_EQ(timers_->CancelAndWait(id), CancelResult::kNotFound);
  timers_->Stop();
  EXPECT_EQ(probe_.runs, 0);
  EXPECT_EQ(probe_.destroyed, 3);
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({0, 0, 2, 0}));
}

TEST_P(LifetimeTest, TheDestructorDropsThePending) {
  for (int i = 0; i < 1000; ++i) timers_->ScheduleAfter(1h, probe_.MakeCallback());
  timers_.Destroy();
  EXPECT_EQ(probe_.runs, 0);
  EXPECT_EQ(probe_.destroyed, 1000);
}

TEST_P(LifetimeTest, ACallablesDestructorMayUseTheSchedulerHoweverItEnds) {
  EXPECT_EQ(timers_->Cancel(timers_->ScheduleAfter(1h, ReenteringCallback())),
            CancelResult::kCancelled);
  EXPECT_EQ(probe_.destroyed, 1);
  timers_->ScheduleAfter(0s, ReenteringCallback());
  timers_->ScheduleEvery(
      1ms, [this, reentering = ReenteringCallback()] { timers_->Cancel(timers_->CurrentTimer()); });
  timers_.RunUntil([&] { return probe_.destroyed == 3; });
  timers_->ScheduleAfter(1h, ReenteringCallback());
  timers_->Stop();
  EXPECT_FALSE(timers_->ScheduleAfter(1h, ReenteringCallback()));
  EXPECT_EQ(probe_.destroyed, 5);
}

TEST_P(LifetimeTest, ADestructorDoesNotWaitForItself) {
  TimerId id;
  const auto arm = [&] {
    id = timers_->ScheduleAfter(1h, WithDestructor(Nothing, [&] {
                                  EXPECT_EQ(timers_->CancelAndWait(id), CancelResult::kNotFound);
                                  ++probe_.destroyed;
                                }));
    return id;
  };
  timers_->CancelAndWait(arm());
  timers_->RescheduleAfter(arm(), 0s);
  timers_.RunUntil([&] { return probe_.destroyed == 2; });
  arm();
  timers_->Stop();
  EXPECT_EQ(probe_.destroyed, 3);
}

TEST_P(LifetimeTest, ACallbackMayStopAndTheRestOfItsPassIsDropped) {
  std::atomic<bool> stopped{false};
  timers_->ScheduleAfter(0s, [&] {
    timers_->ScheduleEvery(timers_->Now() - 2ms, 1ms, [&] {
      timers_->Stop();
      EXPECT_EQ(probe_.destroyed, 100);
      stopped = true;
    });
    for (int i = 0; i < 100; ++i) timers_->ScheduleAfter(0s, probe_.MakeCallback());
  });
  timers_.RunUntil([&] { return stopped.load(); });
  timers_->Stop();
  EXPECT_EQ(probe_.runs, 0);
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({1, 0, 101, 0}));
}

TEST_P(LifetimeTest, ACallablesDestructorMayStop) {
  enum Ending { kFired, kCancelled, kDropped };
  for (const Ending ending : {kFired, kCancelled, kDropped}) {
    Probe others;
    std::atomic<bool> stopped{false};
    Driven timers(GetParam());
    timers->ScheduleAfter(1h, others.MakeCallback());
    const TimerId id = timers->ScheduleAfter(1h, WithDestructor(Nothing, [&] {
                                               timers->Stop();
                                               stopped = true;
                                             }));
    timers->ScheduleAfter(1h, others.MakeCallback());
    if (ending == kFired) timers->RescheduleAfter(id, 0s);
    if (ending == kCancelled) timers->Cancel(id);
    if (ending == kDropped) timers->Stop();
    timers.RunUntil([&] { return stopped.load(); });
    EXPECT_EQ(others.destroyed, 2) << ending;
  }
}

TEST_P(LifetimeTest, ADroppedCallableMayOwnItsScheduler) {
  Scheduler& timers = *timers_;
  timers.ScheduleAfter(1h, WithDestructor(Nothing, [this] { timers_.Destroy(); }));
  timers.ScheduleAfter(1h, probe_.MakeCallback());
  timers.Stop();
  EXPECT_EQ(probe_.destroyed, 1);
}

TEST_P(LifetimeTest, ACancelledCallableMayBeTheLastOwnerOfItsScheduler) {
  enum How { kCancel, kCancelAndWait, kFromAnotherDestructor };
  for (int round = 0; round < 60; ++round) {
    Probe pending;
    auto owner = std::make_shared<Driven>(GetParam());
    const std::weak_ptr<Driven> watcher = owner;
    Scheduler& timers = **owner;
    timers.ScheduleAfter(1h, pending.MakeCallback());
    TimerId id = timers.ScheduleAfter(1h, [owner = std::move(owner)] {});
    if (round % 3 == kFromAnotherDestructor) {
      id = timers.ScheduleAfter(1h, WithDestructor(Nothing, [&timers, id] { timers.Cancel(id); }));
    }
    EXPECT_EQ(round % 3 == kCancelAndWait ? timers.CancelAndWait(id) : timers.Cancel(id),
              CancelResult::kCancelled);
    EXPECT_TRUE(watcher.expired());
    EXPECT_EQ(pending.destroyed, 1);
  }
}

TEST_P(LifetimeTest, EveryStopWaitsForTheRunningCallback) {
  Gate gate;
  timers_->ScheduleEvery(1ms, [&] { gate.Pass(); });
  std::thread driver([&] { timers_.RunUntil([&] { return gate.passed.load(); }); });
  ExpectWaitsFor(gate, 3, [&] { timers_->Stop(); });
  driver.join();
  EXPECT_EQ(timers_->GetStats().pending, 0U);
}

TEST_P(LifetimeTest, EveryStopWaitsForADestructorOnAnotherThread) {
  Gate gate;
  timers_->ScheduleAfter(1h, WithDestructor(Nothing, [&] { gate.Pass(); }));
  std::thread first([&] { timers_->Stop(); });
  ExpectWaitsFor(gate, 2, [&] { timers_->Stop(); });
  first.join();
}

TEST(CancelTest, DoesNotWaitForARunAndMakesItTheLast) {
  Gate gate;
  Probe probe;
  const auto timers = NewThread();
  const TimerId id = timers->ScheduleEvery(1ms, [&, count = probe.MakeCallback()]() mutable {
    count();
    gate.Pass();
  });
  gate.entered.Wait();
  EXPECT_TRUE(timers->RescheduleAfter(id, 0s));
  EXPECT_EQ(timers->Cancel(id), CancelResult::kRunning);
  EXPECT_EQ(timers->Cancel(id), CancelResult::kRunning);
  EXPECT_FALSE(timers->RescheduleAfter(id, 0s));
  EXPECT_EQ(probe.destroyed, 0);
  gate.open.CountDown();
  Await([&] { return probe.destroyed == 1; });
  timers->Stop();
  EXPECT_EQ(probe.runs, 1);
  EXPECT_THAT(timers->GetStats(), HasOutcomes({0, 1, 0, 0}));
}

TEST(CancelAndWaitTest, EveryCallerWaitsForTheRunAndTheDestructor) {
  for (const bool periodic : {false, true}) {
    Gate gate;
    bool destroyed = false;
    const auto timers = NewThread();
    Callback callback = WithDestructor([&] { gate.Pass(); },
                                       [&] {
                                         Linger();
                                         destroyed = true;
                                       });
    const TimerId id = periodic ? timers->ScheduleEvery(1ms, std::move(callback))
                                : timers->ScheduleAfter(0s, std::move(callback));
    gate.entered.Wait();
    EXPECT_EQ(timers->Cancel(id), CancelResult::kRunning);
    ExpectWaitsFor(gate, 3, [&] {
      EXPECT_NE(timers->CancelAndWait(id), CancelResult::kCancelled);
      EXPECT_TRUE(destroyed);
    });
  }
}

TEST(CancelAndWaitTest, WaitsForADestructorInAnotherThreadsCancel) {
  Gate gate;
  const auto timers = NewManual();
  const TimerId id = timers->ScheduleAfter(1h, WithDestructor(Nothing, [&] { gate.Pass(); }));
  std::thread first([&] { EXPECT_EQ(timers->Cancel(id), CancelResult::kCancelled); });
  gate.entered.Wait();
  EXPECT_EQ(timers->Cancel(id), CancelResult::kNotFound);
  ExpectWaitsFor(gate, 1, [&] { EXPECT_EQ(timers->CancelAndWait(id), CancelResult::kNotFound); });
  first.join();
}

TEST(CancelAndWaitTest, ACallbackOfAnotherSchedulerWaits) {
  Gate gate;
  const auto timers = NewThread();
  const TimerId id = timers->ScheduleAfter(0s, [&] { gate.Pass(); });
  ExpectWaitsFor(gate, 2, [&] {
    const auto other = NewManual();
    other->ScheduleAfter(0s, [&] { timers->CancelAndWait(id); });
    other->Advance(0s);
  });
}

TEST(DestructionTest, WaitsForTheRunningCallback) {
  Gate gate;
  auto timers = NewThread();
  timers->ScheduleAfter(0s, [&] { gate.Pass(); });
  ExpectWaitsFor(gate, 1, [&] { timers.reset(); });
}

// Counts `latch` down when the timer thread ends.
ThreadOptions ReportingExit(Latch& latch) {
  ThreadOptions options;
  options.on_start = [&latch] {
    static thread_local const Callback at_exit =
        WithDestructor(Nothing, [&latch] { latch.CountDown(); });
  };
  return options;
}

TEST(DestructionTest, ATimerThreadMayBeDestroyedFromItsOwnThread) {
  enum Place { kOneShot, kPeriodic, kDestructor, kExecutor, kSlowHook };
  // Many rounds, because it may happen before Schedule has returned.
  for (int round = 0; round < 250; ++round) {
    const auto place = static_cast<Place>(round % 5);
    std::unique_ptr<TimerThread> timers;
    const auto destroy = [&timers] { timers.reset(); };
    SchedulerOptions options;
    if (place == kExecutor) options.executor = [&](Callback) { destroy(); };
    if (place == kSlowHook) options.on_slow_run = [&](const RunningCallback&) { destroy(); };
    options.slow_callback_threshold = 0s;
    Latch ended;
    timers = NewThread(options, ReportingExit(ended));

    Probe pending;
    timers->ScheduleAfter(1h, pending.MakeCallback());
    if (place == kOneShot) {
      timers->ScheduleAfter(0s, destroy);
    } else if (place == kPeriodic) {
      timers->ScheduleEvery(1ns, destroy);
    } else if (place == kDestructor) {
      timers->ScheduleAfter(0s, WithDestructor(Nothing, destroy));
    } else {
      timers->RescheduleAfter(timers->ScheduleAfter(1h, [] { SpinFor(1us); }), 0s);
    }
    ended.Wait();
    ASSERT_EQ(timers, nullptr) << place;
    ASSERT_EQ(pending.destroyed, 1) << place;
  }
}

// A thread that joined itself would never be reaped, which ThreadSanitizer reports.
TEST(DestructionTest, TheExecutorMayBeTheLastOwnerOfItsTimerThread) {
  std::unique_ptr<TimerThread> timers;
  Latch stopped;
  Latch ended;
  auto owner = std::make_shared<Callback>(WithDestructor(Nothing, [&] {
    stopped.Wait();
    timers.reset();
  }));
  timers = NewThread(WithExecutor([owner = std::move(owner)](Callback) {}), ReportingExit(ended));
  timers->Stop();
  stopped.CountDown();
  ended.Wait();
  EXPECT_EQ(timers, nullptr);
}

TEST(DestructionTest, ARunningCallableMayBeTheLastOwnerOfAManualScheduler) {
  for (const bool from_callback : {false, true}) {
    std::shared_ptr<ManualScheduler> owner = NewManual();
    const std::weak_ptr<ManualScheduler> watcher = owner;
    ManualScheduler& timers = *owner;
    Probe behind;
    timers.ScheduleAfter(2ms, behind.MakeCallback());
    timers.ScheduleAfter(1ms, [owner = std::move(owner), from_callback]() mutable {
      if (from_callback) owner.reset();
    });
    timers.Advance(1s);
    EXPECT_TRUE(watcher.expired());
    EXPECT_TRUE(behind.runs == 0 && behind.destroyed == 1);
  }
}

TEST(DestructionTest, ARunningCallableMayBeTheLastOwnerOfAPollableScheduler) {
  for (const bool from_callback : {false, true}) {
    std::shared_ptr<PollableScheduler> owner = NewPollable();
    const std::weak_ptr<PollableScheduler> watcher = owner;
    PollableScheduler& timers = *owner;
    Probe behind;
    timers.ScheduleAfter(-1s, behind.MakeCallback());
    timers.ScheduleAfter(-2s, [owner = std::move(owner), from_callback]() mutable {
      if (from_callback) owner.reset();
    });
    EXPECT_EQ(timers.RunDue(), 1U);
    EXPECT_TRUE(watcher.expired());
    EXPECT_TRUE(behind.runs == 0 && behind.destroyed == 1);
  }
}

}  // namespace
}  // namespace timer_thread
