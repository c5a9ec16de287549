// Memory goes back after a peak, and upkeep comes in short steps.

#include <set>
#include <utility>

#include "tests/support/support.h"
#include "tests/support/virtual_thread.h"
#include "timer_thread/internal/store/geometry.h"
#include "timer_thread/internal/store/task_state.h"

namespace timer_thread {
namespace {

constexpr size_t kPeak = kSlow ? 150'000 : 400'000;

std::vector<TimerId> ScheduleMany(Scheduler& timers, size_t count, Delay delay) {
  std::vector<TimerId> ids(count);
  for (TimerId& id : ids) id = timers.ScheduleAfter(delay, kNothing);
  return ids;
}

void CancelAll(Scheduler& timers, const std::vector<TimerId>& ids) {
  for (const TimerId id : ids) timers.Cancel(id);
}

uint64_t BytesOf(const Scheduler& timers) { return timers.GetStats().memory_bytes; }

class TrimTest : public testing::TestWithParam<QueueKind> {
 protected:
  VirtualThread timers_{WithQueue(GetParam())};
};

INSTANTIATE_TEST_SUITE_P(, TrimTest, testing::ValuesIn(kAllQueues),
                         testing::PrintToStringParamName());

TEST_P(TrimTest, MemoryGoesBackAfterFiringAndThenTheThreadSleeps) {
  ScheduleMany(timers_, kPeak, 1s);
  const uint64_t peak = BytesOf(timers_);
  timers_.RunFor(31s);
  EXPECT_LE(BytesOf(timers_), peak * 15 / 100);
  EXPECT_THAT(timers_.GetStats(), HasOutcomes({kPeak, 0, 0, 0}));
  EXPECT_EQ(timers_.RunFor(1h), 0);
}

TEST_P(TrimTest, MemoryGoesBackAfterCancellingTimersThatWereQueued) {
  std::vector<TimerId> ids;
  for (size_t i = 0; i < kPeak / 50; ++i) {
    timers_.ScheduleAfter(1ms * i, kNothing);  // It takes its neighbours to the queue.
    for (int far = 0; far < 50; ++far) ids.push_back(timers_.ScheduleAfter(1h, kNothing));
  }
  timers_.RunFor(1min);
  const uint64_t peak = BytesOf(timers_);
  CancelAll(timers_, ids);
  timers_.RunFor(30s);
  EXPECT_LE(BytesOf(timers_), peak * 15 / 100);
  EXPECT_THAT(timers_.GetStats(), HasOutcomes({kPeak / 50, kPeak, 0, 0}));
}

TEST_P(TrimTest, TheQueueFollowsTheSurvivorsThatItHolds) {
  if (GetParam() == QueueKind::kList) GTEST_SKIP() << "the list is for a few hundred timers";
  const auto beside_the_pool = [&] { return BytesOf(timers_) - timers_.pool().memory_bytes(); };
  timers_.RunFor(0s);
  const uint64_t empty = beside_the_pool();
  // The survivors reach the queue with their neighbours, and their entries lie among theirs.
  for (size_t i = 0; i < kPeak; ++i) timers_.ScheduleAfter(i % 100 == 0 ? 1h : 1s, kNothing);
  timers_.RunFor(31s);
  EXPECT_EQ(timers_.GetStats().pending, kPeak / 100);
  EXPECT_LE(beside_the_pool() - empty, kPeak / 100 * 64 + (size_t{256} << 10));
}

TEST(BusyTrimTest, MemoryGoesBackBesideCallbacksThatLeaveNoPause) {
  for (const bool in_one_pass : {false, true}) {
    SCOPED_TRACE(in_one_pass);
    VirtualThread timers;
    CancelAll(timers, ScheduleMany(timers, kPeak, 1h));
    const uint64_t peak = BytesOf(timers);
    uint64_t at_30s = peak;
    const auto slow = [&] {
      timers.Stall(1s);
      if (timers.Now() == TimePoint(30s)) at_30s = BytesOf(timers);
    };
    if (in_one_pass) {
      for (int i = 0; i < 40; ++i) timers.ScheduleAfter(0s, slow);
    } else {
      timers.ScheduleEvery(TimePoint(), 1ms, slow, MissedTicks::kCatchUp);
    }
    while (timers.Now() < TimePoint(30s)) timers.RunPass();
    EXPECT_LE(at_30s, peak / 10);
  }
}

TEST(TrimmedIdTest, OldIdsStayHarmlessAndAreNeverIssuedAgain) {
  VirtualThread timers;
  std::set<TimerId> issued;
  std::vector<TimerId> old;
  for (int round = 0; round < 3; ++round) {
    const std::vector<TimerId> ids = ScheduleMany(timers, 100'000, 1h);
    for (const TimerId id : ids) ASSERT_TRUE(issued.insert(id).second);
    for (const TimerId id : old) ASSERT_EQ(timers.Cancel(id), CancelResult::kNotFound);
    const uint64_t peak = BytesOf(timers);
    CancelAll(timers, old = ids);
    timers.RunFor(30s);
    ASSERT_LT(BytesOf(timers), peak / 4);
    for (const TimerId id : old) {
      ASSERT_FALSE(timers.RescheduleAfter(id, 0s) || timers.DeadlineOf(id));
      ASSERT_EQ(timers.CancelAndWait(id), CancelResult::kNotFound);
    }
  }
  EXPECT_THAT(timers.GetStats(), HasOutcomes({0, 300'000, 0, 0}));
}

TEST(TrimmedIdTest, SurvivorsFireAndPinOnlyTheirBlocks) {
  VirtualThread timers;
  const std::vector<TimerId> ids = ScheduleMany(timers, kPeak, 1h);
  const uint64_t peak = BytesOf(timers);
  for (size_t i = 0; i < kPeak; ++i) {
    if (i % 10'000 != 0) timers.Cancel(ids[i]);
  }
  timers.RunFor(30s);
  EXPECT_LE(BytesOf(timers), peak * 15 / 100);
  timers.RunFor(1h);
  EXPECT_EQ(timers.GetStats().fired, kPeak / 10'000);
}

// The survivors have few blocks, but each block keeps several pages resident.
TEST(TrimmedIdTest, TheMemoryOfScatteredSurvivorsGoesBackOnceTheyEnd) {
  VirtualThread timers;
  for (size_t i = 0; i < 450'000; ++i) timers.ScheduleAfter(i % 550 == 0 ? 1min : 1s, kNothing);
  timers.RunFor(59s);
  EXPECT_GT(timers.pool().memory_bytes(), 4U << 20);
  timers.RunFor(31s);
  EXPECT_LE(BytesOf(timers), 4U << 20);
  EXPECT_EQ(timers.RunFor(1h), 0);
}

TEST(TrimCostTest, ALoadThatSwingsKeepsItsMemory) {
  VirtualThread timers;
  for (int swing = 0; swing < 12; ++swing) {
    const std::vector<TimerId> ids = ScheduleMany(timers, 100'000, 1h);
    CancelAll(timers, ids);
    timers.RunFor(4s);
    EXPECT_GE(BytesOf(timers), ids.size() * 72 * 95 / 100) << swing;
  }
}

TEST(TrimCostTest, ASchedulerUnder4MegabytesNeverWakesForIt) {
  VirtualThread timers;
  CancelAll(timers, ScheduleMany(timers, 50'000, std::chrono::hours::max()));
  EXPECT_EQ(timers.RunFor(1h), 0);
}

// GetStats and Stop read the tasks of the blocks that are committed, and no others.
TEST(TrimCostTest, AfterAPeakNoTaskIsLeftToVisit) {
  VirtualThread timers;
  ScheduleMany(timers, kPeak, 1s);
  timers.ScheduleAfter(1h, kNothing);
  timers.RunFor(31s);
  size_t visited = 0;
  timers.pool().ForEachCommittedTask([&](internal::Task) { ++visited; });
  EXPECT_LE(visited, internal::kTasksPerBlock);
}

TEST(UpkeepTest, CancelledEntriesOnOneDeadlineAreSkippedOverManyPasses) {
  VirtualThread timers;
  Probe probe;
  timers.ScheduleAfter(999ms, probe.MakeCallback());
  const std::vector<TimerId> ids = ScheduleMany(timers, kPeak, 1s);
  timers.ScheduleAfter(1001ms, probe.MakeCallback());
  timers.RunFor(998ms);  // All are in the queue.
  CancelAll(timers, ids);
  timers.Stall(1s);
  size_t passes = 0;
  for (; probe.runs < 2; ++passes) timers.RunPass();
  EXPECT_GE(passes, kPeak / 4096);
  timers.RunFor(1min);  // A pass that was left unfinished must not keep the driver busy for good.
  EXPECT_EQ(timers.RunFor(1h), 0);
}

}  // namespace
}  // namespace timer_thread
