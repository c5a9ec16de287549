// DeadlineAfter, DeadlineFrom, DeadlineOf and TimeLeft.

#include <cmath>

#include "absl/time/time.h"
#include "tests/support/support.h"

namespace timer_thread {
namespace {

using std::chrono::system_clock;

// The longest timeout that gRPC's wire format can carry: 11,000 years.
constexpr auto kLongestGrpcTimeout = 99'999'999h;

TEST(DeadlineAfterTest, IsNowPlusTheDelayRoundedLate) {
  const auto timers = NewManual();
  timers->Advance(5s);
  EXPECT_EQ(timers->DeadlineAfter(2s), TimePoint(7s));
  EXPECT_EQ(timers->DeadlineAfter(absl::Seconds(-7)), TimePoint(-2s));
  EXPECT_EQ(timers->DeadlineAfter(absl::Nanoseconds(0.25)), TimePoint(5s + 1ns));
  EXPECT_EQ(timers->DeadlineAfter(std::chrono::duration<int, std::pico>(1)), TimePoint(5s + 1ns));
}

TEST(DeadlineAfterTest, Saturates) {
  const auto timers = NewManual();
  timers->Advance(5s);
  for (const Delay far :
       {Delay(kLongestGrpcTimeout), Delay(std::chrono::nanoseconds::max() - 4s),
        Delay(std::chrono::hours::max()), Delay(absl::InfiniteDuration()), Delay(1s * HUGE_VAL)}) {
    EXPECT_EQ(timers->DeadlineAfter(far), TimePoint::max());
  }
  EXPECT_EQ(timers->DeadlineAfter(std::chrono::nanoseconds::max() - 6s), TimePoint::max() - 1s);
  EXPECT_LT(timers->DeadlineAfter(std::chrono::hours::min()), TimePoint());
}

TEST(DeadlineAfterTest, NanIsTheEarliestTime) {
  EXPECT_EQ(NewManual()->DeadlineAfter(1s * NAN), TimePoint::min());
}

TEST(DeadlineAfterTest, AFarDeadlineNeverFiresAlsoAfterCrossingTheWire) {
  for (const Driver driver : kAllDrivers) {
    SCOPED_TRACE(testing::PrintToString(driver));
    Probe far;
    Probe near;
    Driven timers(driver);
    const TimePoint deadline = timers->DeadlineAfter(kLongestGrpcTimeout);
    const std::chrono::nanoseconds budget = deadline - timers->Now();
    const TimerId caller = timers->ScheduleAt(deadline, far.MakeCallback());
    const TimerId callee = timers->ScheduleAt(timers->DeadlineAfter(budget), far.MakeCallback());
    timers->ScheduleAt(timers->DeadlineAfter(1ms), near.MakeCallback());
    timers.RunUntil([&] { return near.runs == 1; });
    EXPECT_EQ(timers->Cancel(caller), CancelResult::kCancelled);
    EXPECT_EQ(timers->Cancel(callee), CancelResult::kCancelled);
    EXPECT_EQ(far.runs, 0);
  }
}

TEST(TimeLeftTest, SaturatesAtBothEnds) {
  const auto timers = NewManual();
  timers->Advance(5s);
  EXPECT_EQ(timers->TimeLeft(TimePoint(7s)), 2s);
  EXPECT_EQ(timers->TimeLeft(TimePoint(5s)), 0s);
  EXPECT_EQ(timers->TimeLeft(TimePoint(4s)), 0s);
  EXPECT_EQ(timers->TimeLeft(timers->DeadlineFrom(absl::InfinitePast())), 0s);
  EXPECT_EQ(timers->TimeLeft(TimePoint::min()), 0s);
  EXPECT_EQ(timers->TimeLeft(TimePoint() + 1s * NAN), 0s);
  EXPECT_EQ(timers->TimeLeft(TimePoint::max()), std::chrono::nanoseconds::max());
  EXPECT_EQ(timers->DeadlineAfter(timers->TimeLeft(TimePoint::max())), TimePoint::max());
}

TEST(DeadlineFromTest, KeepsTheDistanceFromTheWallClock) {
  const auto timers = NewManual();
  timers->Advance(5s);
  for (const auto distance : {1h, -1h}) {
    const system_clock::time_point before = system_clock::now();
    const TimePoint from_chrono = timers->DeadlineFrom(before + distance);
    const TimePoint from_absl = timers->DeadlineFrom(absl::FromChrono(before + distance));
    const auto taken = system_clock::now() - before;
    for (const TimePoint deadline : {from_chrono, from_absl}) {
      EXPECT_LE(deadline, TimePoint(5s + distance));
      EXPECT_GE(deadline, TimePoint(5s + distance - taken));
    }
  }
}

TEST(DeadlineFromTest, ATimerForItIsNotEarlyByTheWallClock) {
  const auto timers = NewThread();
  for (int i = 0; i < 50; ++i) {
    Latch fired;
    const system_clock::time_point time = system_clock::now() + 10us * i;
    timers->ScheduleAt(timers->DeadlineFrom(time), [&] {
      EXPECT_GE(system_clock::now(), time);
      fired.CountDown();
    });
    fired.Wait();
  }
}

TEST(DeadlineFromTest, TheFarFutureIsNeverAndTheFarPastIsDue) {
  const auto timers = NewManual();
  EXPECT_EQ(timers->DeadlineFrom(absl::InfiniteFuture()), TimePoint::max());
  EXPECT_EQ(timers->DeadlineFrom(absl::UnixEpoch() + absl::Hours(99'999'999)), TimePoint::max());
  EXPECT_EQ(timers->DeadlineFrom(system_clock::time_point::max()), TimePoint::max());

  Probe probe;
  timers->ScheduleAt(timers->DeadlineFrom(absl::InfinitePast()), probe.MakeCallback());
  timers->ScheduleAt(timers->DeadlineFrom(system_clock::time_point::min()), probe.MakeCallback());
  timers->Advance(0s);
  EXPECT_EQ(probe.runs, 2);
}

TEST(DeadlineOfTest, FollowsAOneShotTimerUntilItStarts) {
  const auto timers = NewManual();
  EXPECT_FALSE(timers->DeadlineOf({}));
  const TimerId id =
      timers->ScheduleAfter(1s, [&] { EXPECT_FALSE(timers->DeadlineOf(timers->CurrentTimer())); });
  EXPECT_EQ(timers->DeadlineOf(id), TimePoint(1s));
  timers->RescheduleAt(id, TimePoint::max());
  EXPECT_EQ(timers->DeadlineOf(id), TimePoint::max());
  timers->RescheduleAfter(id, -1s);
  EXPECT_EQ(timers->DeadlineOf(id), TimePoint(-1s));
  timers->Advance(0s);
  EXPECT_FALSE(timers->DeadlineOf(id));
  EXPECT_EQ(timers->GetStats().fired, 1U);
}

TEST(DeadlineOfTest, IsTheNextTickOfAPeriodicTimer) {
  const auto timers = NewManual();
  std::vector<std::optional<TimePoint>> seen;
  const TimerId id = timers->ScheduleEvery(1s, [&] {
    const TimerId self = timers->CurrentTimer();
    if (seen.size() == 1) timers->RescheduleAfter(self, 5s);
    if (seen.size() == 2) timers->Cancel(self);
    seen.push_back(timers->DeadlineOf(self));
  });
  timers->Advance(1500ms);
  EXPECT_EQ(timers->DeadlineOf(id), TimePoint(2s));
  timers->Advance(1min);
  EXPECT_THAT(seen, testing::ElementsAre(TimePoint(2s), TimePoint(7s), std::nullopt));
}

}  // namespace
}  // namespace timer_thread
