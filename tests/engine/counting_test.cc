// max_pending stays exact while the counting of timers starts and stops.

#include "timer_thread/internal/engine/counting.h"

#include "tests/support/support.h"

namespace timer_thread {
namespace {

std::vector<TimerId> FillUp(Scheduler& timers) {
  std::vector<TimerId> ids;
  while (const TimerId id = timers.ScheduleAfter(1h, kNothing)) ids.push_back(id);
  return ids;
}

class CountingTest : public testing::TestWithParam<size_t> {};

// Below, at and above one block, and the limit from which a small pool grows no more.
INSTANTIATE_TEST_SUITE_P(, CountingTest, testing::Values(63, 64, 65, 1000, 131'072, 140'000),
                         testing::PrintToStringParamName());

TEST_P(CountingTest, TimersFromBeforeTheStartCountUntilTheyEnd) {
  const size_t limit = GetParam();
  Probe probe;
  const auto timers = NewPollable(WithMaxPending(limit));
  constexpr size_t kEach = 10;
  std::vector<TimerId> cancelled;
  for (size_t i = 0; i < kEach; ++i) {
    cancelled.push_back(timers->ScheduleAfter(1h, kNothing));
    cancelled.push_back(timers->ScheduleAfter(1h, probe.MakeCallback()));
    cancelled.push_back(timers->ScheduleEvery(1h, kNothing));
    timers->ScheduleAfter(0s, kNothing);
    timers->ScheduleAfter(0s, probe.MakeCallback());
  }
  EXPECT_EQ(FillUp(*timers).size(), limit - 5 * kEach);
  EXPECT_EQ(timers->RunDue(), 2 * kEach);
  EXPECT_EQ(FillUp(*timers).size(), 2 * kEach);
  for (const TimerId id : cancelled) timers->Cancel(id);
  EXPECT_EQ(FillUp(*timers).size(), 3 * kEach);
  EXPECT_EQ(timers->GetStats().pending, limit);
}

TEST(CountingStagesTest, StartsWhileOtherThreadsScheduleAndCancel) {
  constexpr int kThreads = 4;
  constexpr size_t kLimit = 512;
  for (int round = 0; round < Scaled(400); ++round) {
    Probe probe;
    const auto timers = NewThread(WithMaxPending(kLimit));
    std::atomic<size_t> held{0};
    std::atomic<int> made{0};
    RunThreads(kThreads, [&](int) {
      for (;;) {
        timers->Cancel(timers->ScheduleAfter(1h, kNothing));
        ++made;
        if (!timers->ScheduleAfter(1h, probe.MakeCallback())) return;
        ++held;
      }
    });
    ASSERT_EQ(static_cast<size_t>(made - probe.destroyed), held);
    ASSERT_EQ(held + FillUp(*timers).size(), kLimit);
  }
}

TEST(CountingStagesTest, IsOffWhileThePoolIsSmallAndAgainAfterATrim) {
  constexpr size_t kLimit = size_t{4} * internal::kTasksPerBlock;
  internal::Pool pool(/*first_generation=*/1, /*ranked=*/false);
  internal::Quota quota(kLimit, /*shards=*/1);
  internal::Counting counting(kLimit);
  const auto is_off = [&] {
    EXPECT_TRUE(quota.Take() && counting.FollowPool(pool, quota));
    quota.Return();
    return counting.off();
  };
  ASSERT_TRUE(pool.Grow().possible);
  pool.Revive(0);
  pool.Revive(1);
  for (int peak = 0; peak < 3; ++peak) {
    EXPECT_TRUE(is_off());
    pool.Revive(2);
    EXPECT_FALSE(is_off());
    pool.Release(/*slab=*/0, /*empty=*/uint64_t{1} << 2, /*dormant=*/0);
  }
}

TEST(CountingStagesTest, AStartThatRanOutOfPlacesEndsOnceThePoolIsSmall) {
  constexpr size_t kLimit = size_t{4} * internal::kTasksPerBlock;
  internal::Pool pool(/*first_generation=*/1, /*ranked=*/false);
  internal::Quota quota(kLimit, /*shards=*/1);
  internal::Counting counting(kLimit);
  ASSERT_TRUE(pool.Grow().possible);
  for (uint32_t block = 0; block < 3; ++block) pool.Revive(block);
  pool.task(0).Arm(/*deadline=*/0, {}, internal::CallableWords::Of([] {}), /*counted=*/false);
  for (size_t i = 0; i < kLimit; ++i) ASSERT_TRUE(quota.Take());
  ASSERT_FALSE(counting.FollowPool(pool, quota));
  EXPECT_FALSE(counting.off());

  pool.Release(/*slab=*/0, /*empty=*/uint64_t{1} << 2, /*dormant=*/0);
  EXPECT_TRUE(counting.FollowPool(pool, quota));
  EXPECT_TRUE(counting.off());
}

}  // namespace
}  // namespace timer_thread
