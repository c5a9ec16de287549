// When an IdleTracker reports, if its scheduler is late or its connections come in waves.

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <vector>

#include "tests/support/support.h"
#include "timer_thread/idle_tracker.h"

namespace timer_thread {
namespace {

using ::std::chrono::milliseconds;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::Ge;
using ::testing::IsEmpty;
using ::testing::Le;

class IdleTimingTest : public testing::Test {
 protected:
  void Restart(SchedulerOptions options = {}) {
    tracker_.reset();
    timers_ = NewManual(std::move(options));
    reports_.clear();
  }

  IdleTracker::AnyOnIdle Record() {
    return [this](uint64_t /*key*/) { reports_.push_back(NowMs(*timers_)); };
  }

  void Closing(Delay limit, Delay tick) {
    tracker_ = IdleTracker::Create(*timers_, limit, tick, Record()).value();
  }
  void Pinging(Delay limit, Delay tick) {
    tracker_ = IdleTracker::CreateRepeating(*timers_, limit, tick, Record()).value();
  }
  void Spreading(Delay limit, Delay tick, Delay spread) {
    tracker_ =
        IdleTracker::CreateRepeatingWithSpread(*timers_, limit, tick, spread, Record()).value();
  }

  IdleTracker::Handle Add() { return tracker_->Add(0).value(); }

  // Takes the reports so far, and returns the most that were made in one `span` of the clock.
  size_t TakeBusiest(milliseconds span) {
    std::map<int64_t, size_t> by_span;
    size_t most = 0;
    for (const int64_t time : reports_) most = std::max(most, ++by_span[time / span.count()]);
    reports_.clear();
    return most;
  }

  std::vector<int64_t> reports_;  // In milliseconds.
  std::unique_ptr<ManualScheduler> timers_ = NewManual();
  std::unique_ptr<IdleTracker> tracker_;
};

TEST_F(IdleTimingTest, AStallDoesNotDelayAPing) {
  Pinging(20s, 1s);
  Add();
  timers_->Advance(2s);
  timers_->Jump(15s);
  timers_->Advance(13s);
  EXPECT_THAT(reports_, ElementsAre(21'000));
}

TEST_F(IdleTimingTest, ThePingsThatAStallPassesMakeOneAtItsEnd) {
  Pinging(20s, 1s);
  Add();
  timers_->Advance(2s);
  timers_->Jump(98s);
  timers_->Advance(30s);
  EXPECT_THAT(reports_, ElementsAre(100'000, 121'000));
}

// The tracker cannot tell these two apart, and may report neither early.
TEST_F(IdleTimingTest, ATouchInTheTickOfAStallCountsFromItsEnd) {
  Pinging(20s, 1s);
  const IdleTracker::Handle before = Add();
  const IdleTracker::Handle during = Add();
  timers_->Advance(2500ms);
  tracker_->Touch(before);
  timers_->ScheduleAfter(0s, [&] {
    timers_->Advance(14'500ms);
    tracker_->Touch(during);
  });
  timers_->Advance(40s);
  EXPECT_THAT(reports_, ElementsAre(37'000, 37'000));
}

TEST_F(IdleTimingTest, ACpuQuotaDoesNotStretchTheLimit) {
  for (auto phase = 0ms; phase < 20ms; ++phase) {
    Restart();
    Closing(5s, 10ms);
    Add();
    for (auto runs = 20ms - phase; reports_.empty(); runs = 20ms) {
      timers_->Advance(runs);
      timers_->Jump(80ms);
    }
    EXPECT_THAT(reports_, ElementsAre(AllOf(Ge(5000), Le(5200)))) << "phase " << phase.count();
  }
}

TEST_F(IdleTimingTest, AStallIsLatenessOfOverAQuarterOfTheLimitAndOverATick) {
  const auto report_after = [&](milliseconds tick, milliseconds lateness) {
    Restart();
    Closing(20s, tick);
    Add();
    timers_->Advance(tick);
    timers_->Jump(tick + lateness);
    timers_->Advance(1min);
    return reports_.at(0);
  };
  EXPECT_EQ(report_after(1s, 5000ms), 21'000);
  EXPECT_EQ(report_after(1s, 5001ms), 21'000 + 6001);
  EXPECT_EQ(report_after(8s, 8000ms), 28'000);
  EXPECT_EQ(report_after(8s, 8001ms), 28'000 + 16'001);
}

TEST_F(IdleTimingTest, ASilentPeerGoesByTheFifthStallWhateverRunsBetween) {
  for (const milliseconds runs : {0ms, 5ms, 10ms, 20ms, 74ms, 75ms, 100ms}) {
    Restart();
    Closing(300ms, 10ms);
    Add();
    timers_->Jump(1min);
    EXPECT_THAT(reports_, IsEmpty());
    for (int stall = 2; stall <= 5; ++stall) {
      timers_->Advance(runs);
      timers_->Jump(1min);
    }
    EXPECT_EQ(reports_.size(), 1U) << runs.count();
  }
}

TEST(IdleLatenessTest, WhatTheOptionsAskForIsNoStall) {
  SchedulerOptions options = WithQueue(QueueKind::kHashedWheel);
  options.wheel_tick = 200ms;
  const auto timers = NewManual(options);
  std::vector<int64_t> reports;
  const auto tracker = IdleTracker::Create(*timers, 300ms, 10ms, [&](uint64_t /*key*/) {
                         reports.push_back(NowMs(*timers));
                       }).value();
  ASSERT_TRUE(tracker->Add(0).ok());
  timers->Advance(10s);
  EXPECT_THAT(reports, ElementsAre(AllOf(Ge(300), Le(310 + 2 * 200))));
}

// Each wake-up comes that long after its deadline.
TEST_F(IdleTimingTest, LatenessDelaysAReportByTwiceItselfOrToTheFifthStall) {
  for (const milliseconds slack : {5ms, 40ms, 75ms, 76ms, 300ms, 60'000ms}) {
    Restart();
    Closing(300ms, 10ms);
    Add();
    while (reports_.empty()) timers_->Jump(10ms + slack);
    const milliseconds latest = slack <= 75ms ? 310ms + 2 * slack : 5 * (10ms + slack);
    EXPECT_THAT(reports_, ElementsAre(AllOf(Ge(300), Le(latest.count())))) << slack.count();
  }
}

TEST_F(IdleTimingTest, TheTickOfAWheelDelaysAReportByTwiceItselfOrToTheFifthStall) {
  for (const QueueKind queue : {QueueKind::kHashedWheel, QueueKind::kHierarchicalWheel}) {
    for (const milliseconds wheel_tick : {7ms, 40ms, 75ms, 100ms, 1000ms}) {
      SchedulerOptions options = WithQueue(queue);
      options.wheel_tick = wheel_tick;
      Restart(options);
      Closing(300ms, 10ms);
      Add();
      timers_->Advance(1min);
      const milliseconds latest = wheel_tick <= 75ms ? 310ms + 2 * wheel_tick : 5 * wheel_tick;
      EXPECT_THAT(reports_, ElementsAre(AllOf(Ge(300), Le(latest.count())))) << wheel_tick.count();
    }
  }
}

TEST_F(IdleTimingTest, ASpreadIsZeroOrFromATickToTheLimit) {
  const auto create = [&](Delay spread) {
    return IdleTracker::CreateRepeatingWithSpread(*timers_, 10s, 1s, spread, Record()).status();
  };
  for (const Delay bad :
       {Delay(-1ns), Delay(999ms), Delay(10s + 1ns), Delay(std::chrono::duration<double>(NAN))}) {
    EXPECT_THAT(create(bad), IsError(absl::StatusCode::kInvalidArgument, "spread must"));
  }
  for (const Delay good : {Delay(0s), Delay(1s), Delay(10s)}) EXPECT_TRUE(create(good).ok());
}

TEST_F(IdleTimingTest, ASpreadBreaksUpAWaveOfArrivals) {
  constexpr int kCount = Scaled(100'000);
  Spreading(30s, 1s, 15s);
  for (int i = 0; i < kCount; ++i) Add();
  timers_->Advance(31s);
  EXPECT_EQ(reports_.size(), size_t{kCount});
  EXPECT_GE(reports_.front(), 15'000);
  timers_->Advance(10min);
  EXPECT_LE(reports_.size(), size_t{kCount} * 22);  // Hardly more pings than with no spread.
  EXPECT_LE(TakeBusiest(1s), size_t{kCount} / 15 + 1);
}

TEST_F(IdleTimingTest, ASpreadBreaksUpTheWavesOfABroadcastAndOfAStall) {
  Spreading(30s, 1s, 10s);
  std::vector<IdleTracker::Handle> handles;
  for (int i = 0; i < 3000; ++i) {
    handles.push_back(Add());
    timers_->Advance(10ms);
  }
  for (const IdleTracker::Handle handle : handles) tracker_->Touch(handle);
  reports_.clear();
  timers_->Advance(20s - 1ns);
  EXPECT_THAT(reports_, IsEmpty());
  timers_->Advance(11s + 1ns);
  EXPECT_EQ(reports_.size(), 3000U);
  EXPECT_LE(TakeBusiest(1s), 301U);

  timers_->Advance(5s);
  reports_.clear();
  timers_->Jump(1h);
  EXPECT_EQ(TakeBusiest(1s), 3000U);
  timers_->Advance(31s);
  EXPECT_EQ(reports_.size(), 3000U);
  EXPECT_LE(TakeBusiest(1s), 301U);
}

TEST_F(IdleTimingTest, ASpreadHoldsWhilePingedPeersAreRemoved) {
  constexpr size_t kCount = Scaled(100'000);
  // The wave begins with the sweep at different places.
  for (const milliseconds touch_at : {0ms, 13'000ms, 29'000ms}) {
    Restart();
    std::vector<IdleTracker::Handle> handles;
    const auto ping = [&](uint64_t key) {
      reports_.push_back(NowMs(*timers_));
      timers_->ScheduleAfter(2s, [&, key] { tracker_->Remove(handles[static_cast<size_t>(key)]); });
    };
    tracker_ = IdleTracker::CreateRepeatingWithSpread(*timers_, 60s, 100ms, 30s, ping).value();
    for (size_t key = 0; key < kCount; ++key) handles.push_back(tracker_->Add(key).value());
    timers_->Advance(touch_at);
    for (const IdleTracker::Handle handle : handles) tracker_->Touch(handle);
    timers_->Advance(63s);
    EXPECT_EQ(reports_.size(), kCount);
    EXPECT_LE(TakeBusiest(100ms), kCount / 300 + 1) << touch_at.count();
  }
}

TEST_F(IdleTimingTest, ASpreadHoldsWhenACrowdArrivesInTheMiddleOfAWave) {
  Spreading(60s, 100ms, 30s);
  std::vector<IdleTracker::Handle> handles(3000);
  for (IdleTracker::Handle& handle : handles) handle = Add();
  timers_->Advance(15s);
  for (const IdleTracker::Handle handle : handles) tracker_->Touch(handle);
  timers_->Advance(44s);
  for (int i = 0; i < 27'000; ++i) Add();
  timers_->Advance(2min);
  EXPECT_LE(TakeBusiest(100ms), 101U);
}

TEST_F(IdleTimingTest, ASpreadHoldsWhenEveryTickIsLate) {
  Spreading(30s, 100ms, 10s);
  for (int i = 0; i < 3000; ++i) Add();
  for (int second = 0; second < 31; ++second) timers_->Jump(1s);
  EXPECT_EQ(reports_.size(), 3000U);
  EXPECT_LE(TakeBusiest(1s), 301U);
}

TEST_F(IdleTimingTest, RandomUseIsAtMostASpreadEarlyAndATickLate) {
  for (unsigned seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937 random(seed);
    const milliseconds tick(1 + random() % 20);
    const milliseconds limit = tick + milliseconds(random() % 200);
    const milliseconds spread = seed % 6 == 0 ? 0ms : tick + (limit - tick) * (seed % 6 - 1) / 4;
    struct Connection {
      IdleTracker::Handle handle;
      TimePoint active;
    };
    std::map<uint64_t, Connection> connections;
    Restart();
    tracker_ =
        IdleTracker::CreateRepeatingWithSpread(*timers_, limit, tick, spread, [&](uint64_t key) {
          TimePoint& active = connections.at(key).active;
          EXPECT_GE(timers_->Now() - active, limit - spread);
          EXPECT_LE(timers_->Now() - active, limit + tick);
          active = timers_->Now();
        }).value();
    for (int step = 0; step < 1000; ++step) {
      const uint64_t key = random() % 40;
      const auto found = connections.find(key);
      const auto action = random() % 8;
      if (found == connections.end()) {
        connections[key] = {tracker_->Add(key).value(), timers_->Now()};
      } else if (action == 0) {
        ASSERT_EQ(tracker_->Remove(found->second.handle), CancelResult::kCancelled);
        connections.erase(found);
      } else if (action < 4) {
        timers_->Advance(limit * (random() % 1000) / 8000.0);
        ASSERT_LE(timers_->Now() - found->second.active, limit + tick);
      } else {
        ASSERT_TRUE(tracker_->Touch(found->second.handle));
        found->second.active = timers_->Now();
      }
    }
  }
}

}  // namespace
}  // namespace timer_thread
