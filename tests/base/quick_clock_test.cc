// The cheap clock, on a simulated machine that slews, migrates and jumps, and on the real one.

#include "timer_thread/internal/base/quick_clock.h"

#include <sched.h>

#include <cmath>
#include <random>

#include "tests/support/support.h"

namespace timer_thread::internal {
namespace {

using quick_clock::kMostLate;
using quick_clock::kShortestDelay;
using quick_clock::kWindow;

// The kernel's slowest and fastest clock, from docs/clock.md.
constexpr double kSlowest = 0.39;
constexpr double kFastest = 1.61;

struct World {
  void Pass(Nanos time) {
    unslewed += time;
    clock += static_cast<double>(time) * slew;
  }
  Nanos now() const { return static_cast<Nanos>(clock); }

  Nanos unslewed = 0;
  double clock = 0;
  double slew = 1;
  double ticks_per_nano = 2.5;
  int64_t counter_offset = 0;
  Nanos read_early_by = 0;
  bool ticks_drive_clock = true;
  std::function<void()> after_read = [] {};
  int counter_reads = 0;
  int clock_reads = 0;
  int checks = 0;
};
World world;

struct Simulated {
  template <class T>
  static T Read(T value) {
    world.Pass(10);
    world.after_read();
    return value;
  }
  static uint64_t Ticks() {
    ++world.counter_reads;
    const auto time = static_cast<double>(world.unslewed - std::exchange(world.read_early_by, 0));
    return Read(
        static_cast<uint64_t>(std::llround(time * world.ticks_per_nano) + world.counter_offset));
  }
  static bool TicksDriveClock() {
    ++world.checks;
    return world.ticks_drive_clock;
  }
  static Nanos Now() {
    ++world.clock_reads;
    return Read(world.now());
  }
  static Nanos Unslewed() { return Read(world.unslewed); }
};
using WindowTicks = quick_clock::WindowTicks<Simulated>;

class QuickClockTest : public testing::Test {
 protected:
  QuickClockTest() { Boot(); }

  // A new machine, whose clock is far enough on for the last one's measurement to be stale.
  void Boot() {
    const double clock = world.clock + 2 * kSecond;
    world = {};
    world.clock = clock;
    anchor_ = {};
    last_ = 0;
  }

  // Asks as the engine does, and checks the whole contract.
  testing::AssertionResult Ask() {
    const Nanos before = world.now();
    Nanos deadline = 0;
    uint64_t ticks = 0;
    if (!TryReadTicks<Simulated>(anchor_, kShortestDelay, ticks) ||
        !TryQuickDeadline(anchor_, kShortestDelay, ticks, deadline)) {
      deadline = QuickDeadline<Simulated>(anchor_, kShortestDelay);
    }
    const Nanos time = deadline - kShortestDelay;
    if (time < before) return testing::AssertionFailure() << "early by " << before - time;
    if (time > world.now() + kShortestDelay / 1000) {
      return testing::AssertionFailure() << "late by " << time - world.now();
    }
    if (time <= std::exchange(last_, time)) return testing::AssertionFailure() << "out of order";
    return testing::AssertionSuccess();
  }

  testing::AssertionResult AskOften(int times) {
    for (int i = 0; i < times; ++i) {
      if (testing::AssertionResult result = Ask(); !result) return result;
    }
    return testing::AssertionSuccess();
  }

  ClockAnchor anchor_;
  Nanos last_ = 0;
};

TEST_F(QuickClockTest, SeldomReadsTheClockAtAnyRateOfTheCounter) {
  for (const double ticks_per_nano : {0.024, 1.0, 5.0}) {
    Boot();
    world.ticks_per_nano = ticks_per_nano;
    ASSERT_TRUE(AskOften(20'000));
    EXPECT_LT(world.clock_reads, 20);
    EXPECT_EQ(world.checks, 1);
  }
}

TEST_F(QuickClockTest, AddsNothingToShortDelaysOrToCallsThatAreFarApart) {
  ASSERT_TRUE(AskOften(10));
  for (const Nanos delay : {-kSecond, Nanos{0}, kShortestDelay - 1}) {
    const Nanos expected = world.now() + delay;
    EXPECT_EQ(QuickDeadline<Simulated>(anchor_, delay), expected);
  }
  for (int i = 0; i < 3; ++i) {
    world.Pass(kMillisecond);
    EXPECT_LE(QuickDeadline<Simulated>(anchor_, kSecond) - kSecond, world.clock + 20);
  }
}

TEST_F(QuickClockTest, Saturates) {
  ASSERT_TRUE(AskOften(10));
  uint64_t ticks = 0;
  EXPECT_FALSE(TryReadTicks<Simulated>(anchor_, kNever - 1, ticks));
  EXPECT_EQ(QuickDeadline<Simulated>(anchor_, kNever - 1), kNever);
  EXPECT_EQ(QuickDeadline<Simulated>(anchor_, kNever), kNever);
  EXPECT_LT(QuickDeadline<Simulated>(anchor_, kLongAgo), 0);
}

TEST_F(QuickClockTest, HoldsWhenTheSlewTurnsAndTheCounterIsReadEarly) {
  world.slew = kSlowest;
  ASSERT_TRUE(AskOften(10));
  world.slew = kFastest;
  constexpr Nanos kEarly = 39 * kMicrosecond;  // 63 us on the slewed clock.
  for (Nanos pause = 0; pause < 2 * kWindow; pause += 100) {
    world.Pass(kMillisecond);
    ASSERT_TRUE(Ask());
    world.Pass(pause + kEarly);
    world.read_early_by = kEarly;
    ASSERT_TRUE(Ask()) << pause;
  }
}

TEST_F(QuickClockTest, HoldsUnderSlewMigrationPreemptionAndJumps) {
  const unsigned seed = std::random_device()();
  SCOPED_TRACE(testing::Message() << "seed " << seed);
  std::mt19937 random(seed);
  const auto between = [&](int64_t low, int64_t high) {
    return std::uniform_int_distribution<int64_t>(low, high)(random);
  };
  ASSERT_TRUE(AskOften(10));
  int64_t jumps = 0;
  world.after_read = [&] {
    switch (between(0, 200)) {
      case 0:
        world.slew = between(0, 1) == 0 ? kSlowest : kFastest;
        break;
      case 1:  // To a core whose counter is up to 2 us off.
        world.counter_offset = jumps + between(-5000, 5000);
        break;
      case 2:
        world.Pass(between(0, 200 * kMicrosecond));
        break;
      case 3:  // By far more than a preemption could make up for, and never back to an old value.
        jumps = (between(0, 1) == 0 ? 1 : -1) * (std::abs(jumps) + kSecond);
        world.counter_offset = jumps;
        break;
      default:
        break;
    }
  };
  ASSERT_TRUE(AskOften(200'000));
  EXPECT_LT(world.clock_reads, 20'000);
}

TEST_F(QuickClockTest, OneAccidentDoesNotSpoilTheMeasurement) {
  const std::function<void()> accidents[] = {[] { world.Pass(kMillisecond); },
                                             [] { world.counter_offset += 1'000'000; },
                                             [] { world.counter_offset -= 1'000'000; }};
  for (const auto& accident : accidents) {
    for (int at = 0; at < 1300; at += 7) {
      Boot();
      world.after_read = [&, reads = 0]() mutable {
        if (reads++ == at) accident();
      };
      ASSERT_TRUE(WindowTicks::RefreshIfDue(world.now()));
      const double exact = kWindow * world.ticks_per_nano;
      ASSERT_LE(WindowTicks::Get(), exact) << at;
      ASSERT_GE(WindowTicks::Get(), 0.98 * exact) << at;
    }
  }
}

TEST_F(QuickClockTest, LeavesTheCounterAloneWithinASecondOfTheKernel) {
  ASSERT_TRUE(AskOften(10));
  world.ticks_drive_clock = false;
  world.Pass(kSecond - 100 * kMicrosecond);
  ASSERT_TRUE(AskOften(20'000));
  world.counter_reads = 0;
  ASSERT_TRUE(AskOften(20'000));
  EXPECT_EQ(world.counter_reads, 0);
  EXPECT_LE(last_, world.now());
}

TEST_F(QuickClockTest, FollowsAChildIntoAnEarlierTimeNamespace) {
  world.clock += 100 * kSecond;
  ASSERT_TRUE(AskOften(10));
  world.Pass(kMillisecond);
  world.clock -= 50 * kSecond;
  last_ = 0;
  EXPECT_TRUE(AskOften(10));
  EXPECT_EQ(world.checks, 2);
}

TEST_F(QuickClockTest, RunClockStaysCloseAndNeverDecreases) {
  for (const double slew : {0.95, 1.0, 1.05}) {
    Boot();
    world.slew = slew;
    BasicRunClock<Simulated> clock;
    Nanos last = 0;
    for (int i = 1; i <= 30'000; ++i) {
      world.Pass(i % 5000 == 0 ? kMillisecond : 50);
      if (i % 7000 == 0) world.counter_offset += i % 14'000 == 0 ? kSecond : -3 * kSecond;
      if (i % 900 == 0) {
        const Nanos expected = world.now();
        ASSERT_EQ(clock.Exact(), expected);
        last = std::max(last, expected);
      }
      const Nanos now = clock.Now();
      ASSERT_GE(now, std::exchange(last, now));
      ASSERT_LE(std::abs(now - world.now()), kMicrosecond);
    }
    EXPECT_LT(world.clock_reads, 600);
  }
}

TEST(RealQuickClockTest, IsNeverEarlyOnAThreadThatMovesBetweenCores) {
  RunThreads(2, [](int) {
    cpu_set_t allowed;
    ASSERT_EQ(sched_getaffinity(0, sizeof(allowed), &allowed), 0);
    ClockAnchor anchor;
    Nanos last = 0;
    for (int round = 0, cpu = 0; round < 20; ++round) {
      do cpu = (cpu + 1) % CPU_SETSIZE;
      while (!CPU_ISSET(cpu, &allowed));
      cpu_set_t one = {};
      CPU_SET(cpu, &one);
      ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
      for (int i = 0; i < 2000; ++i) {
        const Nanos before = MonotonicNow();
        const Nanos time = QuickDeadline(anchor, kSecond) - kSecond;
        ASSERT_GE(time, before);
        ASSERT_LE(time, MonotonicNow() + kMostLate);
        ASSERT_GT(time, std::exchange(last, time));
      }
    }
  });
}

TEST(RealQuickClockTest, UsesTheCounterWhereTheKernelDoes) {
  if (!CounterDrivesClock()) GTEST_SKIP() << "The kernel's clock is not this processor's counter.";
  ClockAnchor anchor;
  Await([&] {
    Nanos deadline = 0;
    QuickDeadline(anchor, kSecond);
    uint64_t ticks = 0;
    return TryReadTicks(anchor, kSecond, ticks) &&
           TryQuickDeadline(anchor, kSecond, ticks, deadline);
  });
  EXPECT_GT(anchor.window_ticks, 0);
}

}  // namespace
}  // namespace timer_thread::internal
