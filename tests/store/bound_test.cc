// The bound on memory that scheduler.h promises, whatever the load.

#include <algorithm>
#include <random>
#include <set>

#include "tests/support/support.h"
#include "timer_thread/internal/base/thread_hash.h"
#include "timer_thread/internal/store/segment.h"

namespace timer_thread {
namespace {

// Of a scheduler that has 64.
void UseBucket(uint32_t number) {
  internal::ThisThread().bucket_hash = internal::HashFor(number, 64);
}

// A scheduler whose driver never runs, which the bound must not need. So it has no queue.
class Bounded {
 public:
  TimerId Arm() {
    peak_ = std::max(peak_, ++live_);
    return timers_->ScheduleAfter(1h, kNothing);
  }

  void Cancel(TimerId id) {
    ASSERT_EQ(timers_->Cancel(id), CancelResult::kCancelled);
    --live_;
  }

  void ExpectWithinBound(uint64_t buckets_in_use) const {
    constexpr uint64_t kFixed = 56 * 1024 + 64 * 256;
    EXPECT_LE(timers_->GetStats().memory_bytes,
              4 * peak_ * 72 + buckets_in_use * 128 * 1024 + kFixed)
        << "at a peak of " << peak_;
  }

 private:
  const std::unique_ptr<PollableScheduler> timers_ = NewPollable({/*num_buckets=*/64});
  uint64_t live_ = 0;
  uint64_t peak_ = 0;
};

TEST(MemoryBoundTest, HoldsWhenAFewTimersOutliveManyShortOnes) {
  Bounded timers;
  for (int round = 0; round < (kSlow ? 40 : 200); ++round) {
    std::vector<TimerId> held(64);
    for (TimerId& id : held) id = timers.Arm();
    for (int i = 0; i < 20'000; ++i) timers.Cancel(timers.Arm());
    for (const TimerId id : held) timers.Cancel(id);
  }
  timers.ExpectWithinBound(1);
}

// Arms timers, of which a share outlives the others, and ends those in one of three orders.
void RandomPhase(Bounded& timers, std::deque<TimerId>& live, size_t most, std::mt19937& random) {
  const size_t target = 1 + random() % most;
  const size_t survivors = 1 + random() % 64;  // Of each 64.
  const size_t order = random() % 3;
  std::vector<TimerId> brief;
  for (size_t i = 0, count = random() % (6 * most); i < count; ++i) {
    if (i % 64 < survivors) {
      live.push_back(timers.Arm());
    } else {
      brief.push_back(timers.Arm());
    }
    if (brief.size() > target / 16) {
      for (const TimerId id : std::exchange(brief, {})) timers.Cancel(id);
    }
    while (live.size() > target) {
      if (order == 1) std::swap(live.front(), live[random() % live.size()]);
      if (order == 2) std::swap(live.front(), live[live.size() - 2]);
      timers.Cancel(live.front());
      live.pop_front();
    }
  }
  for (const TimerId id : brief) timers.Cancel(id);
}

TEST(MemoryBoundTest, HoldsOnRandomLoads) {
  for (uint32_t seed = 1; seed <= (kSlow ? 6 : 30); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937 random(seed);
    const size_t most = size_t{16} << random() % 11;
    const bool new_threads = random() % 2 == 0;  // Each of which leaves a bucket behind.
    Bounded timers;
    std::deque<TimerId> live;
    for (uint64_t phase = 1; phase <= 12; ++phase) {
      if (new_threads) {
        RunThreads(1, [&](int) { RandomPhase(timers, live, most, random); });
      } else {
        RandomPhase(timers, live, most, random);
      }
      timers.ExpectWithinBound(new_threads ? phase : 1);
    }
  }
}

TEST(MemoryBoundTest, HoldsWhicheverTimersSurvive) {
  constexpr size_t kPeak = Scaled(40'000);
  for (size_t survivors = 1; survivors <= 64; survivors += 4) {  // Of each 64.
    SCOPED_TRACE(survivors);
    Bounded timers;
    std::deque<TimerId> live;
    std::vector<TimerId> brief;
    for (size_t i = 0; i < 4 * kPeak; ++i) {
      if (i % 64 < survivors) {
        live.push_back(timers.Arm());
      } else {
        brief.push_back(timers.Arm());
      }
      if (i % 64 != 63) continue;
      for (const TimerId id : std::exchange(brief, {})) timers.Cancel(id);
      for (; live.size() > kPeak; live.pop_front()) timers.Cancel(live.front());
    }
    timers.ExpectWithinBound(1);
  }
}

// Each thread has the whole load in its turn, and then leaves its bucket with nothing but free
// slabs.
TEST(MemoryBoundTest, HoldsWhenTheLoadMovesFromThreadToThread) {
  constexpr size_t kLive = Scaled(100'000);
  constexpr uint32_t kBuckets = 24;
  for (const bool survivors : {false, true}) {
    SCOPED_TRACE(testing::Message() << "seed 1, survivors " << survivors);
    std::mt19937 random(1);
    Bounded timers;
    std::vector<TimerId> live(kLive);
    for (TimerId& id : live) id = timers.Arm();
    for (uint32_t turn = 0; turn < 2 * kBuckets; ++turn) {
      UseBucket(turn % kBuckets);
      for (size_t i = 0; i < kLive; ++i) {
        TimerId& id = live[survivors ? random() % kLive : i];
        timers.Cancel(id);
        id = timers.Arm();
      }
    }
    timers.ExpectWithinBound(kBuckets + 1);
  }
}

// A lap of the sweep may count the same load several times as it moves. That must not let a small
// pool creep upwards.
TEST(MemoryBoundTest, HoldsWhenASmallLoadMovesOftenAndForLong) {
  constexpr uint32_t kBuckets = 6;
  SCOPED_TRACE("seed 1");
  std::mt19937 random(1);
  Bounded timers;
  std::vector<TimerId> live(3500);
  for (size_t turn = 0, request = 0; request < Scaled(6'000'000); ++turn) {
    UseBucket(static_cast<uint32_t>(turn % kBuckets));
    for (const size_t end = request + 1 + random() % 8000; request < end; ++request) {
      TimerId& oldest = live[request % live.size()];
      if (oldest) timers.Cancel(oldest);
      oldest = timers.Arm();
    }
  }
  timers.ExpectWithinBound(/*buckets_in_use=*/2);  // Stricter than promised, since creep is slow.
}

// The slabs of each of `buckets` buckets, which take turns to replace their own timers. It counts
// only the second half of the run, by when they have taken what they need.
std::vector<std::set<uint32_t>> SlabsInSteadyState(uint32_t buckets, size_t in_flight,
                                                   size_t long_lived, bool in_order) {
  const auto timers = NewPollable({/*num_buckets=*/64});
  std::mt19937 random(1);
  std::vector<std::vector<TimerId>> ids(buckets, std::vector<TimerId>(in_flight));
  std::vector<std::set<uint32_t>> slabs(buckets);
  const size_t requests = 8 * (in_flight + long_lived) + 60'000;
  for (size_t i = 0; i < requests; ++i) {
    for (uint32_t bucket = 0; bucket < buckets; ++bucket) {
      UseBucket(bucket);
      if (i < long_lived) timers->ScheduleAfter(1h, kNothing);
      TimerId& id = ids[bucket][(in_order || i < in_flight ? i : random()) % in_flight];
      timers->Cancel(id);
      id = timers->ScheduleAfter(1h, kNothing);
      if (i > requests / 2) slabs[bucket].insert(internal::IndexOf(id) / internal::kTasksPerSlab);
    }
  }
  return slabs;
}

TEST(OwnershipTest, BucketsInASteadyStateKeepToTheirOwnSlabs) {
  for (const size_t in_flight : {50U, 400U, 520U, 700U, 1050U, 1500U, 4096U, 11'000U}) {
    for (const size_t long_lived : {0U, 5000U}) {
      for (const bool in_order : {false, true}) {
        if (kSlow && in_flight + long_lived > 4096) continue;
        std::set<uint32_t> all;
        size_t sum = 0;
        for (const auto& own : SlabsInSteadyState(4, in_flight, long_lived, in_order)) {
          all.insert(own.begin(), own.end());
          sum += own.size();
        }
        // A rare run of full slabs may still make a bucket steal one.
        EXPECT_LE(sum - all.size(), 1 + all.size() / 16)
            << "seed 1, " << in_flight << " in flight beside " << long_lived << ", in order "
            << in_order;
      }
    }
  }
}

// The threads take slabs that the others have filled, and race for the same ones.
TEST(MemoryBoundTest, ThreadsThatShareSlabsLoseNoTimer) {
  constexpr size_t kLive = 20'000;
  const auto timers = NewManual();
  RunThreads(3, [&](int seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937 random(static_cast<uint32_t>(seed));
    std::vector<TimerId> ids(kLive);
    for (TimerId& id : ids) id = timers->ScheduleAfter(1h, kNothing);
    for (size_t i = 0; i < 4 * kLive; ++i) {
      TimerId& id = ids[random() % kLive];
      ASSERT_EQ(timers->Cancel(id), CancelResult::kCancelled);
      id = timers->ScheduleAfter(1h, kNothing);
    }
  });
  timers->Advance(1h);
  EXPECT_EQ(timers->GetStats().fired, 3 * kLive);
}

}  // namespace
}  // namespace timer_thread
