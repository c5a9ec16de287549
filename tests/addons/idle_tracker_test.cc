#include "timer_thread/idle_tracker.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>
#include <random>
#include <thread>
#include <vector>

#include "tests/addons/support.h"
#include "timer_thread/internal/addons/idle_wheel.h"

namespace timer_thread {
namespace {

using ::absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Handle = IdleTracker::Handle;

// A limit of 10 s and a tick of 1 s, on virtual time.
class IdleTrackerTest : public testing::Test {
 protected:
  IdleTrackerTest() { Start({}); }

  void Start(SchedulerOptions options) {
    tracker_.reset();
    timers_ = NewManual(std::move(options));
    tracker_ = IdleTracker::Create(*timers_, 10s, 1s, [this](uint64_t key) {
                 idle_.push_back(key);
                 if (on_idle_) on_idle_(key);
               }).value();
  }

  Handle Add(uint64_t key) { return tracker_->Add(key).value(); }
  uint64_t pending() const { return timers_->GetStats().pending; }

  HeldJobs held_;
  std::vector<uint64_t> idle_;
  std::function<void(uint64_t)> on_idle_;
  std::unique_ptr<ManualScheduler> timers_;
  std::unique_ptr<IdleTracker> tracker_;
};

TEST_F(IdleTrackerTest, RefusesBadArgumentsByName) {
  const auto expect_refused = [&](Delay limit, Delay tick, const char* part) {
    EXPECT_THAT(IdleTracker::Create(*timers_, limit, tick, [](uint64_t) {}).status(),
                IsError(StatusCode::kInvalidArgument, part));
  };
  const std::chrono::duration<double> nan(NAN);
  for (const Delay bad : {Delay(0s), Delay(-1s), Delay(nan), Delay(std::chrono::hours::max())}) {
    expect_refused(bad, 1s, "limit must");
    expect_refused(10s, bad, "tick must");
  }
  expect_refused(1s, 10s, "tick must");
  expect_refused(100s + 1ns, 1ms, "100001 ticks");
  EXPECT_TRUE(IdleTracker::Create(*timers_, 100s, 1ms, [](uint64_t) {}).ok());
  EXPECT_THAT(IdleTracker::Create(*timers_, 10s, 1s, nullptr).status(),
              IsError(StatusCode::kInvalidArgument, "on_idle"));
}

TEST_F(IdleTrackerTest, ABusyConnectionIsReportedOnceAfterItFallsSilent) {
  const Handle handle = Add(7);
  for (int second = 1; second <= 60; ++second) {
    timers_->Advance(1s);
    ASSERT_TRUE(tracker_->Touch(handle));
  }
  timers_->Advance(10s - 1ns);
  EXPECT_THAT(idle_, IsEmpty());
  timers_->Advance(1s + 1ns);
  EXPECT_THAT(idle_, ElementsAre(7));
  timers_->Advance(1h);
  EXPECT_THAT(idle_, ElementsAre(7));
  EXPECT_FALSE(tracker_->Touch(handle));
}

TEST_F(IdleTrackerTest, ATouchDuringAStallIsNotReportedEarly) {
  const Handle touched = Add(1);
  Add(2);
  timers_->Advance(2s);
  timers_->ScheduleAfter(1ms, [&] {
    timers_->Advance(1h);  // No tick runs meanwhile.
    EXPECT_TRUE(tracker_->Touch(touched));
    Add(3);
  });
  timers_->Advance(1ms);
  timers_->Advance(10s - 1ns);
  EXPECT_THAT(idle_, ElementsAre(2));
  timers_->Advance(1s);
  EXPECT_EQ(idle_.size(), 3U);
}

TEST_F(IdleTrackerTest, HoldsOneTimerAndNoneWhileEmpty) {
  EXPECT_EQ(pending(), 0U);
  const Handle first = Add(1);
  const Handle second = Add(2);
  timers_->Advance(5s);
  EXPECT_EQ(timers_->GetStats().scheduled, 1U);
  EXPECT_EQ(tracker_->Remove(first), CancelResult::kCancelled);
  EXPECT_EQ(pending(), 1U);
  EXPECT_EQ(tracker_->RemoveAndWait(second), CancelResult::kCancelled);
  EXPECT_EQ(pending(), 0U);

  Add(3);
  timers_->Advance(11s);
  EXPECT_THAT(idle_, ElementsAre(3));
  EXPECT_EQ(pending(), 0U);

  Add(4);
  tracker_.reset();
  EXPECT_EQ(pending(), 0U);
}

TEST_F(IdleTrackerTest, StaleForeignAndInventedHandlesMatchNothing) {
  const Handle removed = Add(1);
  const Handle stale = Add(2);
  tracker_->Remove(stale);
  Add(3);  // Takes the same slot.
  tracker_->Remove(removed);
  const Handle of_free_slot{static_cast<uint64_t>(removed) + (uint64_t{1} << 32)};
  const auto other = IdleTracker::Create(*timers_, 10s, 1s, [](uint64_t) {}).value();
  other->Add(0).value();
  const Handle foreign = other->Add(0).value();

  timers_->Advance(5s);
  for (const Handle handle : {stale, of_free_slot, foreign, Handle{}, Handle{~uint64_t{0}}}) {
    EXPECT_FALSE(tracker_->Touch(handle));
    EXPECT_EQ(tracker_->RemoveAndWait(handle), CancelResult::kNotFound);
  }
  timers_->Advance(6s);
  EXPECT_THAT(idle_, ElementsAre(3));
}

TEST_F(IdleTrackerTest, TheCallbackMayTouchRemoveAndAdd) {
  const Handle handles[] = {Add(0), Add(1), Add(2)};
  on_idle_ = [&](uint64_t key) {
    if (idle_.size() > 1) return;
    EXPECT_FALSE(tracker_->Touch(handles[key]));
    EXPECT_EQ(tracker_->RemoveAndWait(handles[key]), CancelResult::kRunning);
    EXPECT_TRUE(tracker_->Touch(handles[(key + 1) % 3]));  // Due in this very tick.
    EXPECT_EQ(tracker_->Remove(handles[(key + 2) % 3]), CancelResult::kCancelled);
    Add(3);
  };
  timers_->Advance(21s - 1ns);
  EXPECT_EQ(idle_.size(), 1U);
  timers_->Advance(1s + 1ns);
  EXPECT_THAT(idle_, testing::UnorderedElementsAre(idle_[0], (idle_[0] + 1) % 3, 3));
}

TEST_F(IdleTrackerTest, TheCallbackMayEmptyAndRefillTheTracker) {
  on_idle_ = [&](uint64_t key) {
    tracker_->Remove(Add(99));
    if (key < 3) Add(key + 1);
  };
  Add(1);
  timers_->Advance(33s);
  EXPECT_THAT(idle_, ElementsAre(1, 2, 3));
  EXPECT_EQ(timers_->GetStats().scheduled, 1U);
  EXPECT_EQ(pending(), 0U);
}

TEST_F(IdleTrackerTest, TheCallbackMayDestroyTheTracker) {
  Add(1);
  Add(1);
  on_idle_ = [&](uint64_t) { tracker_.reset(); };
  timers_->Advance(1h);
  EXPECT_THAT(idle_, ElementsAre(1));
  EXPECT_EQ(pending(), 0U);
}

TEST_F(IdleTrackerTest, RemoveAndWaitWaitsForTheReport) {
  Gate gate;
  on_idle_ = [&](uint64_t) { gate.Pass(); };
  const Handle handle = Add(1);
  std::thread driver([&] { timers_->Advance(11s); });
  gate.entered.Wait();
  EXPECT_FALSE(tracker_->Touch(handle));
  EXPECT_EQ(tracker_->Remove(handle), CancelResult::kRunning);
  ExpectWaitsFor(gate, [&] { tracker_->RemoveAndWait(handle); });
  EXPECT_EQ(tracker_->Remove(handle), CancelResult::kNotFound);
  driver.join();
}

TEST_F(IdleTrackerTest, TheDestructorWaitsForTheReportAndDestroysTheCallback) {
  Gate gate;
  auto payload = std::make_shared<int>();
  tracker_ = IdleTracker::Create(*timers_, 1s, 1s, [&, payload](uint64_t) { gate.Pass(); }).value();
  Add(1);
  std::thread driver([&] { timers_->Advance(2s); });
  gate.entered.Wait();
  ExpectWaitsFor(gate, [&] { tracker_.reset(); });
  EXPECT_EQ(payload.use_count(), 1);
  driver.join();
}

TEST_F(IdleTrackerTest, AddReportsARefusalOfTheTimerAndRecovers) {
  Start(WithMaxPending(1));
  const TimerId other = timers_->ScheduleAfter(1h, [] {});
  EXPECT_THAT(tracker_->Add(1).status(), IsError(StatusCode::kResourceExhausted, "max_pending"));
  EXPECT_EQ(tracker_->size(), 0U);
  timers_->Cancel(other);
  Add(2);
  timers_->Advance(11s);
  EXPECT_THAT(idle_, ElementsAre(2));
}

TEST_F(IdleTrackerTest, AfterStopAddIsRefusedAndNothingIsReported) {
  const Handle handle = Add(1);
  timers_->Stop();
  EXPECT_THAT(tracker_->Add(2).status(), IsError(StatusCode::kFailedPrecondition, "stopped"));
  timers_->Advance(1h);
  EXPECT_THAT(idle_, IsEmpty());
  EXPECT_EQ(tracker_->Remove(handle), CancelResult::kCancelled);
}

TEST_F(IdleTrackerTest, AStopFromTheCallbackTakesEffectAtOnce) {
  Add(1);
  Add(2);
  on_idle_ = [&](uint64_t /*key*/) {
    EXPECT_FALSE(timers_->IsStopped());
    timers_->Stop();
    EXPECT_TRUE(timers_->IsStopped());
    EXPECT_THAT(tracker_->Add(3).status(), IsError(StatusCode::kFailedPrecondition, "stopped"));
  };
  timers_->Advance(1h);
  EXPECT_EQ(idle_.size(), 1U);
}

TEST_F(IdleTrackerTest, SurvivesDiscardedJobs) {
  Start(held_.Options());
  Add(1);
  for (int second = 1; second <= 20 && idle_.empty(); ++second) {
    timers_->Advance(1s);
    ASSERT_EQ(held_.jobs.size(), 1U);
    second % 2 == 1 ? held_.Discard() : held_.Run();
  }
  EXPECT_THAT(idle_, ElementsAre(1));
  EXPECT_EQ(timers_->Now(), TimePoint(12s));
}

TEST_F(IdleTrackerTest, AddsDoNotHoldOffAQueuedJobWhichMayOutliveTheTracker) {
  Start(held_.Options());
  Add(1);
  timers_->Advance(1s);
  Add(2);
  held_.Run();
  EXPECT_EQ(timers_->GetStats().periodic_runs, 1U);
  timers_->Advance(1h);
  tracker_.reset();
  held_.Run();
  EXPECT_THAT(idle_, IsEmpty());
}

TEST_F(IdleTrackerTest, AForkedChildIsRefused) {
  const Handle handle = Add(1);
  EXPECT_TRUE(HoldsInForkedChild([&] {
    const bool inert = absl::IsFailedPrecondition(tracker_->Add(2).status()) &&
                       tracker_->Remove(handle) == CancelResult::kNotFound &&
                       tracker_->size() == 0 && tracker_->memory_bytes() == 0;
    tracker_.reset();
    return inert;
  }));
  timers_->Advance(11s);
  EXPECT_THAT(idle_, ElementsAre(1));
}

TEST_F(IdleTrackerTest, AMillionConnectionsTakeAtMost48BytesEach) {
  constexpr size_t kCount = Scaled(1'000'000);
  for (size_t key = 1; key <= kCount; ++key) {
    Add(key);
    if (key % 10'000 == 0) {
      ASSERT_LE(tracker_->memory_bytes(), 48 * key);
    }
  }
  EXPECT_EQ(tracker_->size(), kCount);
  EXPECT_GE(tracker_->memory_bytes(), kCount * sizeof(internal::IdleSlot));
}

TEST_F(IdleTrackerTest, ChurnReusesMemory) {
  tracker_->Remove(Add(0));
  const size_t bytes = tracker_->memory_bytes();
  for (int i = 0; i < 10'000; ++i) tracker_->Remove(Add(0));
  EXPECT_EQ(tracker_->memory_bytes(), bytes);
}

// A run looks at up to 1,024 connections, so the runs of a tick show how many it looked at.
TEST_F(IdleTrackerTest, NoTickLooksAtAllOfABurstOfBusyConnections) {
  std::vector<Handle> handles(20 * 1024 - 5);
  for (Handle& handle : handles) handle = Add(0);
  for (int second = 0; second < 35; ++second) {
    if (second % 3 == 0) {
      for (const Handle handle : handles) tracker_->Touch(handle);
    }
    const uint64_t runs = timers_->GetStats().periodic_runs;
    timers_->Advance(1s);
    ASSERT_LE(timers_->GetStats().periodic_runs - runs, 4U) << "at second " << second;
  }
  EXPECT_THAT(idle_, IsEmpty());
}

TEST_F(IdleTrackerTest, AMassExpiryLetsOtherTimersRun) {
  for (uint64_t key = 0; key < 5000; ++key) Add(key);
  size_t reported_before = 0;
  on_idle_ = [&](uint64_t) {
    if (idle_.size() == 1) timers_->ScheduleAfter(0s, [&] { reported_before = idle_.size(); });
  };
  timers_->Advance(11s);
  EXPECT_EQ(idle_.size(), 5000U);
  EXPECT_THAT(reported_before, testing::AllOf(testing::Gt(0U), testing::Le(2048U)));
}

// The backlog lasts for more ticks than the wheel has lists.
TEST_F(IdleTrackerTest, ASlowCallbackMakesNothingEarly) {
  const Handle busy = Add(1);
  for (int i = 0; i < 20'000; ++i) Add(0);
  TimePoint touched;
  on_idle_ = [&](uint64_t key) {
    timers_->Advance(1ms);
    if (tracker_->Touch(busy)) touched = timers_->Now();
    if (key == 1) {
      EXPECT_GE(timers_->Now() - touched, 10s);
    }
  };
  timers_->Advance(5s);
  tracker_->Touch(busy);
  timers_->Advance(1min);
  EXPECT_EQ(idle_.size(), 20'001U);
  EXPECT_EQ(idle_.back(), 1U);
}

TEST(IdleTrackerModelTest, RandomUseIsNeverEarlyAndAtMostOneTickLate) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937 random(seed);
    const std::chrono::milliseconds tick(1 + random() % 20);
    const auto limit = tick + std::chrono::milliseconds(random() % 200);
    const auto timers = NewManual();
    std::vector<Handle> handles;
    std::map<uint64_t, TimePoint> touched;  // By key, which is the place in `handles`.
    const auto tracker = IdleTracker::Create(*timers, limit, tick, [&](uint64_t key) {
                           ASSERT_EQ(touched.count(key), 1U);
                           EXPECT_GE(timers->Now() - touched[key], limit);
                           EXPECT_LE(timers->Now() - touched[key], limit + tick);
                           touched.erase(key);
                         }).value();

    for (int step = 0; step < 2000; ++step) {
      const auto action = random() % 10;
      if (action == 0 || handles.empty()) {
        touched[handles.size()] = timers->Now();
        handles.push_back(tracker->Add(handles.size()).value());
        continue;
      }
      const size_t key = handles.size() - 1 - random() % std::min<size_t>(handles.size(), 12);
      if (action == 1) {
        ASSERT_EQ(tracker->Remove(handles[key]) == CancelResult::kCancelled,
                  touched.erase(key) == 1);
      } else if (action < 5) {
        timers->Advance(limit * (random() % 1000) / 4000.0);
      } else {
        ASSERT_EQ(tracker->Touch(handles[key]), touched.count(key) == 1);
        if (touched.count(key) == 1) touched[key] = timers->Now();
      }
      ASSERT_EQ(tracker->size(), touched.size());
    }
    timers->Advance(limit + tick);
    EXPECT_THAT(touched, IsEmpty());
  }
}

// Each round touches at about the moment of expiry. The tracker keeps turning empty, so its timer
// is also cancelled and made again while it runs.
TEST(IdleTrackerThreadTest, ATouchThatRacesExpirySaysWhichWon) {
  constexpr auto kLimit = 200us;
  const auto timers = NewThread();
  std::promise<TimePoint> reports[3];
  const auto tracker = IdleTracker::Create(*timers, kLimit, 50us, [&](uint64_t key) {
                         reports[key].set_value(Clock::now());
                       }).value();
  const auto race = [&](unsigned key) {
    std::mt19937 random(key);
    for (int round = 0; round < 300; ++round) {
      reports[key] = {};
      std::future<TimePoint> report = reports[key].get_future();
      TimePoint active = Clock::now();
      const Handle handle = tracker->Add(key).value();
      std::this_thread::sleep_for(100us + 1us * (random() % 200));
      const TimePoint before_touch = Clock::now();
      if (tracker->Touch(handle)) active = before_touch;
      if (round % 2 == 0) report.wait();
      const bool removed = tracker->RemoveAndWait(handle) == CancelResult::kCancelled;
      ASSERT_EQ(report.wait_for(0s) == std::future_status::ready, !removed);
      if (!removed) {
        ASSERT_GE(report.get() - active, kLimit);
      }
    }
  };
  std::thread others[] = {std::thread(race, 1), std::thread(race, 2)};
  race(0);
  for (std::thread& thread : others) thread.join();
}

TEST(IdleTrackerThreadTest, TouchesAreSafeWhileTheTableGrows) {
  const auto timers = NewThread();
  const auto tracker = IdleTracker::Create(*timers, 1h, 1s, [](uint64_t) {}).value();
  std::atomic<Handle> latest{tracker->Add(0).value()};
  std::atomic<bool> done{false};
  std::thread toucher([&] {
    while (!done) ASSERT_TRUE(tracker->Touch(latest));
  });
  for (int i = 0; i < 50'000; ++i) latest = tracker->Add(0).value();
  done = true;
  toucher.join();
}

TEST(IdleTrackerThreadTest, TheCallbackMayDestroyTheTrackerAndTheScheduler) {
  auto timers = NewThread();
  std::unique_ptr<IdleTracker> tracker;
  Latch added;
  std::promise<void> destroyed;
  const std::future<void> done = destroyed.get_future();
  auto on_idle = [&, broken_when_destroyed = std::move(destroyed)](uint64_t) {
    added.Wait();
    tracker.reset();
    timers.reset();
  };
  tracker = IdleTracker::Create(*timers, 1ms, 1ms, std::move(on_idle)).value();
  ASSERT_TRUE(tracker->Add(1).ok());
  added.CountDown();
  done.wait();
  EXPECT_EQ(timers, nullptr);
}

TEST(IdleWheelTest, AWornOutSlotIsNotUsedAgain) {
  internal::IdleWheel wheel(/*epochs=*/2, internal::IdleWheel::kWornOut - 4);
  for (const uint32_t slots : {1U, 1U, 2U, 2U, 3U}) {
    EXPECT_TRUE(wheel.Remove(wheel.Add(0)));
    EXPECT_EQ(wheel.slot_count(), slots);
  }
}

}  // namespace
}  // namespace timer_thread
