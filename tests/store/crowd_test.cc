// The promises about memory and ids, with far more threads than the store is tuned for.

#include <algorithm>

#include "tests/support/support.h"

namespace timer_thread {
namespace {

constexpr uint64_t kKiB = 1024;

// The bound of scheduler.h, without the queue.
uint64_t PromisedBytes(uint64_t timer_bytes, uint64_t buckets, uint64_t buckets_used) {
  return 4 * timer_bytes + buckets_used * 128 * kKiB + 56 * kKiB + buckets * 256;
}

TEST(CrowdTest, TheBoundHoldsOnAManualSchedulerWithTheMostBucketsAndALimit) {
  constexpr size_t kThreads = 32;
  constexpr size_t kEach = Scaled(10'000);
  const auto timers = NewManual({/*num_buckets=*/1024, /*max_pending=*/kThreads * kEach});
  EXPECT_LE(timers->GetStats().memory_bytes, PromisedBytes(0, 1024, 0));
  RunThreads(kThreads, [&](int /*thread*/) {
    std::vector<TimerId> ids(kEach);
    for (size_t i = 0; i < 3 * kEach; ++i) {
      TimerId& id = ids[i * 7919 % kEach];
      timers->Cancel(id);
      id = timers->ScheduleAfter(1h, kNothing);
    }
  });
  // A thread that finds its bucket locked moves to another.
  const Stats stats = timers->GetStats();
  EXPECT_THAT(stats, HasOutcomes({0, 2 * kThreads * kEach, 0, kThreads * kEach}));
  EXPECT_LE(stats.memory_bytes,
            PromisedBytes(kThreads * kEach * 80, 1024, kThreads + stats.contended_locks));
}

TEST(CrowdTest, EachThreadInACallbackIsShownAndTakesFourKilobytes) {
  constexpr int kThreads = 100;
  ThreadPool pool(kThreads);
  SchedulerOptions options = WithExecutor(pool.executor());
  options.num_buckets = 1;
  options.queue = QueueKind::kList;
  const auto timers = NewManual(options);
  Latch all_are_in(kThreads);
  Latch may_leave;
  std::vector<TimerId> ids(kThreads);
  for (TimerId& id : ids) {
    id = timers->ScheduleAfter(0s, [&] {
      all_are_in.CountDown();
      may_leave.Wait();
    });
  }
  timers->Advance(0s);
  all_are_in.Wait();
  const Stats stats = timers->GetStats();
  may_leave.CountDown();
  timers->Stop();
  std::vector<TimerId> shown;
  shown.reserve(ids.size());
  for (const RunningCallback& run : stats.all_running) shown.push_back(run.id);
  std::sort(shown.begin(), shown.end());
  std::sort(ids.begin(), ids.end());
  EXPECT_EQ(shown, ids);
  EXPECT_LE(stats.memory_bytes, PromisedBytes(ids.size() * 80, 1, 1) + ids.size() * 4 * kKiB);
}

TEST(CrowdTest, NoIdIsIssuedTwiceAndNoCounterDecreasesWhileMemoryComesAndGoes) {
  constexpr size_t kThreads = 16;
  constexpr size_t kEach = 5000;  // Together over 6 MB.
  const auto timers = NewManual({/*num_buckets=*/5});
  std::vector<std::vector<TimerId>> issued(kThreads);
  std::atomic<bool> done{false};
  std::thread trimmer([&] {
    Await([&] {
      timers->Advance(11s);
      return done.load();
    });
  });
  std::thread reader([&] {
    Stats before;
    Await([&] {
      const Stats after = timers->GetStats();
      EXPECT_GE(after.scheduled, before.scheduled);
      EXPECT_GE(after.cancelled, before.cancelled);
      before = after;
      return done.load();
    });
  });
  for (int round = 0; round < (kSlow ? 2 : 4); ++round) {
    Latch armed(kThreads);
    RunThreads(kThreads, [&](int thread) {
      std::vector<TimerId>& ids = issued[static_cast<size_t>(thread)];
      for (size_t i = 0; i < kEach; ++i) {
        ids.push_back(timers->ScheduleAt(TimePoint::max(), kNothing));
      }
      armed.CountDown();
      armed.Wait();
      for (size_t i = 0; i < ids.size(); ++i) {
        const bool is_live = i + kEach >= ids.size();
        ASSERT_EQ(timers->Cancel(ids[i]) == CancelResult::kCancelled, is_live);
      }
    });
    Await([&] { return timers->GetStats().memory_bytes < 5120 * kKiB; });
  }
  done = true;
  trimmer.join();
  reader.join();
  std::vector<uint64_t> all;
  for (const std::vector<TimerId>& ids : issued) {
    for (const TimerId id : ids) all.push_back(id.value());
  }
  std::sort(all.begin(), all.end());
  EXPECT_EQ(std::adjacent_find(all.begin(), all.end()), all.end());
  EXPECT_THAT(timers->GetStats(), HasOutcomes({0, all.size(), 0, 0}));
}

}  // namespace
}  // namespace timer_thread
