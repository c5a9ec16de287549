// What is bounded: memory, wake-ups, pending timers and generations.

#include <algorithm>
#include <random>
#include <set>
#include <utility>

#include "tests/support/support.h"
#include "tests/support/virtual_thread.h"

namespace timer_thread {
namespace {

constexpr uint64_t kKilobyte = 1024;

class BoundsTest : public testing::TestWithParam<QueueKind> {
 protected:
  static constexpr std::chrono::hours kYear{24 * 365};

  Probe probe_;
  VirtualThread timers_{WithQueue(GetParam())};
};

INSTANTIATE_TEST_SUITE_P(, BoundsTest, testing::ValuesIn(kAllQueues),
                         testing::PrintToStringParamName());

TEST_P(BoundsTest, AnIdleSchedulerWakesAtMostOnceForATimerThatHasGone) {
  EXPECT_EQ(timers_.RunFor(kYear), 0);
  timers_.ScheduleAfter(std::chrono::hours::max(), kNothing);
  EXPECT_EQ(timers_.RunFor(kYear), 0);

  for (const auto lifetime : {0ms, 500ms, 995ms}) {  // By the last, the timer is in the queue.
    for (const bool moved : {false, true}) {
      const TimerId id = timers_.ScheduleAfter(1s, kNothing);
      timers_.RunFor(lifetime);
      if (moved) {
        timers_.RescheduleAfter(id, std::chrono::hours::max());
      } else {
        timers_.Cancel(id);
      }
      EXPECT_LE(timers_.RunFor(kYear), 1) << lifetime.count() << " ms, moved " << moved;
    }
  }
}

TEST_P(BoundsTest, ADistantTimerCostsNoWakeupsOnTheWay) {
  timers_.ScheduleAfter(kYear / 2, probe_.MakeCallback());
  EXPECT_LE(timers_.RunFor(kYear), 2);  // One to drain it, and one to run it.

  // The nearest takes the others into the queue, where they are on many levels and in many ranges.
  for (int i = 0; i < 60; ++i)
    timers_.ScheduleAfter(20ms * (1 + i * i * i * i * i), probe_.MakeCallback());
  EXPECT_LE(timers_.RunFor(kYear), 62);
  EXPECT_EQ(probe_.runs, 61);
}

TEST_P(BoundsTest, EntriesOfCancelledTimersAreSwept) {
  // Each far timer shares a block with one that is due, and so reaches the queue.
  uint64_t peak_bytes = 0;
  std::vector<TimerId> far(60);
  timers_.RunFor(0s);  // Makes the queue.
  const uint64_t empty_bytes = timers_.GetStats().memory_bytes;
  timers_.ScheduleAfter(30min, probe_.MakeCallback());
  for (int round = 0; round < 1000; ++round) {
    for (TimerId& id : far) {
      timers_.Cancel(id);
      id = timers_.ScheduleAfter(1h, kNothing);
    }
    timers_.ScheduleAfter(1ms, kNothing);
    timers_.RunFor(1ms);
    if (round % 10 == 0) peak_bytes = std::max(peak_bytes, timers_.GetStats().memory_bytes);
  }
  EXPECT_LT(peak_bytes - empty_bytes, 200 * kKilobyte);
  timers_.RunFor(30min);
  EXPECT_EQ(probe_.runs, 1);
}

TEST(BacklogTest, ALargeBacklogIsOnTimeAndInOrder) {
  constexpr int kTimers = kSlow ? 70'000 : 200'000;  // More than one segment of the pool.
  VirtualThread timers;
  int on_time = 0;
  for (int i = 0; i < kTimers; ++i) {
    const TimePoint deadline(10s + int64_t{i} * 7919 % 5000 * 100us);
    timers.ScheduleAt(deadline, [&, deadline] { on_time += timers.Now() == deadline ? 1 : 0; });
  }
  timers.RunFor(1min);
  EXPECT_EQ(on_time, kTimers);
}

// On virtual time, because the figures include the queue, and so depend on when the passes run.
TEST(MemoryTest, CancelledTimersDoNotPileUp) {
  constexpr int kFirstLaps = Scaled(1000);
  for (const bool ticking : {false, true}) {
    VirtualThread timers;
    timers.ScheduleAfter(30min, kNothing);
    if (ticking) timers.ScheduleEvery(1ms, kNothing);
    std::vector<TimerId> live(1000);
    const auto bytes_after = [&](int laps) {
      for (int lap = 0; lap < laps; ++lap) {
        for (TimerId& id : live) {
          timers.Cancel(id);
          id = timers.ScheduleAfter(1h, kNothing);
        }
        timers.RunFor(1ms);
      }
      return timers.GetStats().memory_bytes;
    };
    const uint64_t at_first = bytes_after(kFirstLaps);
    const uint64_t at_ten_times = bytes_after(9 * kFirstLaps);
    // The queue's share rises and falls between sweeps.
    EXPECT_LE(at_ten_times, at_first + (ticking ? 64 * kKilobyte : 0));
    EXPECT_LT(at_ten_times, 512 * kKilobyte);
  }
}

TEST(MaxPendingTest, EachWayOfEndingFreesOnePlace) {
  bool discard = false;
  SchedulerOptions options = WithMaxPending(2);
  options.executor = [&](Callback job) {
    if (!discard) job();
  };
  const auto timers = NewManual(options);
  const auto free_places = [&] {
    std::vector<TimerId> ids;
    while (const TimerId id = timers->ScheduleAfter(1h, kNothing)) ids.push_back(id);
    for (const TimerId id : ids) timers->Cancel(id);
    return ids.size();
  };
  std::vector<size_t> seen_in_runs;
  timers->ScheduleAfter(1ms, [&] { seen_in_runs.push_back(free_places()); });
  timers->ScheduleEvery(2ms, [&] {
    timers->Cancel(timers->CurrentTimer());
    seen_in_runs.push_back(free_places());
  });
  EXPECT_THAT(timers->ScheduleAfter(0s, kNothing).status(),
              IsError(absl::StatusCode::kResourceExhausted, "max_pending"));
  timers->Advance(1s);
  EXPECT_THAT(seen_in_runs, testing::ElementsAre(1, 1));
  EXPECT_EQ(free_places(), 2U);

  discard = true;
  timers->ScheduleAfter(1ms, kNothing);
  timers->ScheduleEvery(1ms, kNothing);
  timers->Advance(5ms);
  EXPECT_EQ(free_places(), 1U);
}

TEST(MaxPendingTest, IsExactUnderContention) {
  constexpr int kThreads = 4;
  constexpr size_t kShare = 25;
  const auto timers = NewThread(WithMaxPending(kThreads * kShare));
  RunThreads(kThreads, [&](int) {  // Right at the limit, nobody is refused.
    std::vector<TimerId> ids(kShare);
    for (size_t i = 0; i < Scaled(200'000); ++i) {
      timers->Cancel(ids[i % kShare]);
      ids[i % kShare] = timers->ScheduleAfter(1h, kNothing);
    }
    for (const TimerId id : ids) timers->Cancel(id);
  });
  EXPECT_EQ(timers->GetStats().refused, 0U);

  std::atomic<size_t> held{0};
  RunThreads(kThreads, [&](int) {  // Beyond it, nobody gets in.
    std::vector<TimerId> ids;
    for (int i = 1; i <= Scaled(200'000); ++i) {
      if (const TimerId id = timers->ScheduleAfter(1h, kNothing)) {
        ids.push_back(id);
        ASSERT_LE(++held, kThreads * kShare);
      } else if (!ids.empty()) {
        --held;
        timers->Cancel(ids.back());
        ids.pop_back();
      }
    }
  });
  while (timers->ScheduleAfter(1h, kNothing)) ++held;
  EXPECT_EQ(held, kThreads * kShare);
}

TEST(IdTest, ATaskWhoseGenerationsRunOutIsRetired) {
  Probe probe;
  VirtualThread timers({}, internal::kLastGeneration - 2);
  std::set<TimerId> ids;
  std::set<uint32_t> tasks;
  for (int i = 0; i < 3000; ++i) {
    const TimerId id = i % 4 < 2 ? timers.ScheduleAfter(1ms, probe.MakeCallback())
                                 : timers.ScheduleAfter(1ms, kNothing);
    ASSERT_TRUE(id && ids.insert(id).second);
    tasks.insert(internal::IndexOf(id.value()));
    if (i % 2 == 0) timers.Cancel(id);
    timers.RunFor(1ms);
  }
  EXPECT_GE(tasks.size(), 1000U);
  EXPECT_EQ(ids.rbegin()->value() >> internal::kIndexBits, internal::kLastGeneration - 1);
  for (const TimerId id : ids) ASSERT_EQ(timers.CancelAndWait(id), CancelResult::kNotFound);
  EXPECT_EQ(probe.destroyed, 1500);
  EXPECT_THAT(timers.GetStats(), HasOutcomes({1500, 1500, 0, 0}));
}

TEST(IdTest, InventedAndForeignIdsMatchNothing) {
  const auto timers = NewManual();
  const auto other = NewManual();
  const auto expect_no_match = [&](uint64_t value) {
    const TimerId id = TimerId::FromValue(value);
    ASSERT_FALSE(timers->RescheduleAfter(id, 0s)) << value;
    ASSERT_EQ(timers->CancelAndWait(id), CancelResult::kNotFound) << value;
  };
  for (int i = 0; i < 1000; ++i) timers->ScheduleAfter(1h, kNothing);
  std::mt19937_64 random(1);
  for (uint64_t i = 0; i < 20'000; ++i) {
    expect_no_match(i);
    expect_no_match(~i);
    expect_no_match(random());
    expect_no_match(other->ScheduleAfter(1h, kNothing).value());
  }
  // A real task, or one just past the pool, in an invented generation.
  for (uint64_t i = 0; i < 2000; ++i) expect_no_match(random() << internal::kIndexBits | i);
  EXPECT_THAT(timers->GetStats(), HasOutcomes({0, 0, 0, 1000}));
}

}  // namespace
}  // namespace timer_thread
