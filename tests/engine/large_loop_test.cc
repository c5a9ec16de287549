// The promises of the two drivers that have no thread, with many timers or many callers.

#include <algorithm>
#include <map>
#include <random>

#include "tests/support/support.h"
#include "timer_thread/c_api.h"

namespace timer_thread {
namespace {

TEST(LargeLoopTest, NextDeadlineIsNeverLateWhileTimersAreArmedMovedAndCancelled) {
  for (const QueueKind queue : {QueueKind::kHeap, QueueKind::kHierarchicalWheel}) {
    SCOPED_TRACE(testing::Message() << "seed 1, " << queue);
    std::mt19937_64 random(1);
    const auto timers = NewPollable(WithQueue(queue));
    const TimePoint start = timers->DeadlineAfter(1h);
    const auto pick = [&] { return start + static_cast<int64_t>(random() >> 18) * 1ns; };
    std::multimap<TimePoint, TimerId> live;
    for (int i = 0; i < Scaled(80'000); ++i) {
      const TimePoint deadline = pick();
      live.emplace(deadline, timers->ScheduleAt(deadline, kNothing));
      if (i % 4 == 3) {
        const TimerId first = live.extract(live.begin()).mapped();
        const TimePoint moved_to = pick();
        if (i % 8 == 3) timers->Cancel(first);
        if (timers->RescheduleAt(first, moved_to)) live.emplace(moved_to, first);
      }
      if (i % 1000 == 0) timers->RunDue();
      ASSERT_LE(timers->NextDeadline().value(), live.begin()->first + (IsWheel(queue) ? 1ms : 0ms));
    }
  }
}

TEST(LargeLoopTest, RunDueUpToKeepsItsLimitAndTheOrderAndTheDescriptorStaysReadable) {
  constexpr int64_t kTimers = Scaled(200'000);
  const auto timers = NewPollable();
  int64_t runs = 0;
  for (int64_t i = 0; i < kTimers; ++i) {
    const int64_t rank = i * 7919 % kTimers;
    timers->ScheduleAt(TimePoint(rank * 1ns), [&runs, rank] { ASSERT_EQ(runs++, rank); });
  }
  for (size_t limit = 0; runs < kTimers && !HasFailure(); limit = (limit + 37) % 1000) {
    ASSERT_TRUE(IsReadable(timers->fd(), kPatience));
    const int64_t before = runs;
    const size_t reported = timers->RunDueUpTo(limit);
    ASSERT_LE(reported, limit);
    ASSERT_EQ(static_cast<int64_t>(reported), runs - before);
  }
}

TEST(LargeLoopTest, VirtualTimeNeverGoesBackWhileCallbacksOnAPoolAdvanceItToo) {
  constexpr int kEach = 200;
  ThreadPool pool(8);
  const auto timers = NewManual(WithExecutor(pool.executor()));
  std::atomic<int> runs{0};
  const auto advance = [&](std::chrono::microseconds delay) {
    const TimePoint before = timers->Now();
    timers->Advance(delay);
    EXPECT_GE(timers->Now(), before + std::max(delay, 0us));
  };
  RunThreads(8, [&](int /*thread*/) {
    for (int i = 0; i < kEach; ++i) {
      const TimePoint deadline = timers->DeadlineAfter(i * 1us);
      timers->ScheduleAt(deadline, [&, deadline, i] {
        EXPECT_GE(timers->Now(), deadline);
        advance((i - 50) * 1us);
        ++runs;
      });
      advance((i - 50) * 1us);
    }
  });
  timers->Advance(1s);
  Await([&] { return runs == 8 * kEach; });
  timers->Stop();
}

TEST(LargeLoopTest, AnyValueIsSafeAsAnIdOfTheCInterface) {
  tt_scheduler* timers = nullptr;
  ASSERT_EQ(tt_create_pollable(nullptr, &timers, nullptr, 0), TT_OK);
  std::vector<tt_timer_id> real(1000);
  const tt_callback nothing = [](void* /*argument*/) {};
  for (tt_timer_id& id : real) tt_schedule_after(timers, INT64_MAX, nothing, nullptr, &id);
  std::sort(real.begin(), real.end());
  for (size_t i = 0; i < 64 * real.size(); ++i) {
    for (const tt_timer_id id : {uint64_t{i}, ~uint64_t{i}, real[i / 64] ^ uint64_t{1} << i % 64}) {
      if (std::binary_search(real.begin(), real.end(), id)) continue;
      ASSERT_FALSE(tt_reschedule_at(timers, id, 0)) << id;
      ASSERT_EQ(tt_cancel_and_wait(timers, id), TT_NOT_FOUND) << id;
    }
  }
  EXPECT_EQ(tt_get_stats(timers).pending, real.size());
  tt_destroy(timers);
}

}  // namespace
}  // namespace timer_thread
