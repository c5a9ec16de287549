// Memory goes back after a peak, and upkeep comes in short steps.

#include <fstream>
#include <random>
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

int64_t ResidentPages() {
  int64_t size = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident;
}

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

TEST(ResidentMemoryTest, ThePagesGoBackToTheSystem) {
  if (kSanitized) GTEST_SKIP() << "the sanitizer's own memory stays";
  const auto timers = NewManual();
  const int64_t before = ResidentPages();
  for (int i = 0; i < 1'000'000; ++i) timers->ScheduleAfter(1s, kNothing);
  const int64_t peak = ResidentPages() - before;
  timers->Advance(31s);
  EXPECT_LE(ResidentPages() - before, peak * 15 / 100);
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

TEST(TrimCostTest, ALoadThatSwingsKeepsItsMemory) {
  VirtualThread timers;
  for (int swing = 0; swing < 12; ++swing) {
    const std::vector<TimerId> ids = ScheduleMany(timers, 100'000, 1h);
    CancelAll(timers, ids);
    timers.RunFor(4s);
    EXPECT_GE(BytesOf(timers), ids.size() * internal::kBytesPerTask * 95 / 100) << swing;
  }
}

TEST(TrimCostTest, ASchedulerUnder4MegabytesNeverWakesForIt) {
  VirtualThread timers;
  CancelAll(timers, ScheduleMany(timers, 50'000, std::chrono::hours::max()));
  EXPECT_EQ(timers.RunFor(1h), 0);
}

// GetStats and Stop read the tasks of the blocks that are present, and no others.
TEST(TrimCostTest, AfterAPeakNoTaskIsLeftToVisit) {
  VirtualThread timers;
  ScheduleMany(timers, kPeak, 1s);
  timers.ScheduleAfter(1h, kNothing);
  timers.RunFor(31s);
  size_t visited = 0;
  timers.pool().ForEachPresentTask([&](internal::Task) { ++visited; });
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
}

// Replaces timers that are picked at random, twice as many as there are.
void Churn(Scheduler& timers, std::vector<TimerId>& ids, std::mt19937_64& random) {
  for (size_t i = 0; i < 2 * ids.size(); ++i) {
    TimerId& id = ids[static_cast<size_t>(random() % ids.size())];
    ASSERT_EQ(timers.Cancel(id), CancelResult::kCancelled);
    id = timers.ScheduleAfter(1h, kNothing);
  }
}

TEST(MemoryBoundTest, RandomCancelsAddAboutAQuarterToALargePool) {
  constexpr size_t kLive = 270'000;
  constexpr uint64_t kSeed = 1;
  SCOPED_TRACE(testing::Message() << "seed " << kSeed);
  std::mt19937_64 random(kSeed);
  const auto timers = NewManual(SchedulerOptions());
  std::vector<TimerId> ids = ScheduleMany(*timers, kLive, 1h);
  const uint64_t packed = BytesOf(*timers);
  Churn(*timers, ids, random);
  EXPECT_LE(BytesOf(*timers), packed * 13 / 10);
}

TEST(MemoryBoundTest, RandomCancelsKeepAMiddlingPoolTightAfterAPeakToo) {
  constexpr size_t kLive = 131'072;
  constexpr uint64_t kSeed = 1;
  SCOPED_TRACE(testing::Message() << "seed " << kSeed);
  std::mt19937_64 random(kSeed);
  const auto timers = NewManual(SchedulerOptions());
  std::vector<TimerId> ids = ScheduleMany(*timers, kLive, 1h);
  const uint64_t most = BytesOf(*timers) * 13 / 10;
  Churn(*timers, ids, random);
  EXPECT_LE(BytesOf(*timers), most);

  for (const TimerId id : ScheduleMany(*timers, kLive, 1h)) timers->Cancel(id);
  EXPECT_GT(BytesOf(*timers), most);
  for (int trims = 0; trims < 3; ++trims) {
    Churn(*timers, ids, random);
    timers->Advance(10s);
  }
  EXPECT_LE(BytesOf(*timers), most);
}

// Each thread's probes take blocks that the other has filled, and race for the same ones.
TEST(MemoryBoundTest, ThreadsThatShareATightPoolLoseNoTimer) {
  constexpr size_t kLive = 100'000;
  const auto timers = NewManual(SchedulerOptions());
  RunThreads(2, [&](int seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937_64 random(static_cast<uint64_t>(seed));
    std::vector<TimerId> ids = ScheduleMany(*timers, kLive, 1h);
    Churn(*timers, ids, random);
  });
  timers->Advance(1h);
  EXPECT_EQ(timers->GetStats().fired, 2 * kLive);
}

// A bucket does not reuse a crowded block, so filling its holes takes each refill to the depot.
TEST(MemoryBoundTest, ShortTimersGetRoomyBlocksBesideALargePoolWithHoles) {
  constexpr uint32_t kRequests = 50'000;
  for (const auto& [hole_every, in_flight] :
       {std::pair<size_t, size_t>(3, 1), {3, 6000}, {5, 1}, {5, 6000}}) {
    SCOPED_TRACE(testing::Message() << "1 hole in " << hole_every << ", in flight " << in_flight);
    const auto timers = NewManual(SchedulerOptions());
    const std::vector<TimerId> far = ScheduleMany(*timers, 270'000, 1h);
    // The blocks in the bucket's ring stay full, so it takes the next timers to be long-lived too.
    for (size_t i = 0; i < 240'000; i += hole_every) timers->Cancel(far[i]);
    std::vector<TimerId> ids = ScheduleMany(*timers, in_flight, 30s);
    size_t oldest = 0;
    const auto count_refills = [&] {
      uint32_t refills = 0;
      uint32_t last_block = 0;
      for (uint32_t i = 0; i < kRequests; ++i) {
        TimerId& id = ids[oldest++ % ids.size()];
        EXPECT_EQ(timers->Cancel(id), CancelResult::kCancelled);
        id = timers->ScheduleAfter(30s, kNothing);
        const uint32_t block = internal::IndexOf(id.value()) / internal::kTasksPerBlock;
        if (std::exchange(last_block, block) != block) ++refills;
      }
      return refills;
    };
    count_refills();  // The bucket exchanges the blocks that it filled.
    EXPECT_LE(count_refills(), kRequests / (internal::kTasksPerBlock / 2));
  }
}

// The bound in scheduler.h.
TEST(MemoryBoundTest, HoldsWithManyBusyBuckets) {
  constexpr int kThreads = kSlow ? 32 : 128;
  constexpr size_t kLive = 4001;
  SchedulerOptions options;
  options.num_buckets = 1024;
  const auto timers = NewManual(options);
  const uint64_t empty = BytesOf(*timers);
  // Each thread in turn has all the live timers, and the others keep their buckets busy meanwhile.
  std::atomic<int> turn{0};
  RunThreads(kThreads, [&](int thread) {
    for (int seen = -1; seen < kThreads;) {
      Await([&] { return turn != seen; });
      seen = turn;
      timers->Cancel(timers->ScheduleAfter(1h, kNothing));
      if (seen != thread) continue;
      CancelAll(*timers, ScheduleMany(*timers, kLive - kThreads, 1h));
      ++turn;
    }
  });
  EXPECT_LE(BytesOf(*timers) - empty, 4 * kLive * 72 + uint64_t{kThreads} * 14 * 1024);
}

}  // namespace
}  // namespace timer_thread
