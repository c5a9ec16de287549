#include "timer_thread/idle_tracker.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <fstream>
#include <map>
#include <random>
#include <set>
#include <thread>
#include <vector>

#include "tests/support/features.h"
#include "timer_thread/internal/idle/idle_slots.h"

namespace timer_thread {
namespace {

using ::absl::StatusCode;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Handle = IdleTracker::Handle;

// A limit of 10 s and a tick of 1 s, on virtual time.
class IdleTrackerTest : public testing::Test {
 protected:
  IdleTrackerTest() { Start({}); }

  void Start(SchedulerOptions options,
             decltype(&IdleTracker::Create) create = IdleTracker::Create) {
    tracker_.reset();
    timers_ = NewManual(std::move(options));
    tracker_ = create(*timers_, 10s, 1s, [this](uint64_t key) {
                 idle_.push_back(key);
                 if (on_idle_) on_idle_(key);
               }).value();
  }

  Handle Add(uint64_t key) { return tracker_->Add(key).value(); }
  uint64_t pending() const { return timers_->GetStats().pending; }

  std::vector<Handle> AddMany(size_t count) {
    std::vector<Handle> handles(count);
    for (Handle& handle : handles) handle = Add(0);
    return handles;
  }
  void RemoveAll(const std::vector<Handle>& handles) {
    for (const Handle handle : handles) tracker_->Remove(handle);
  }

  HeldJobs held_;
  std::vector<uint64_t> idle_;
  std::function<void(uint64_t)> on_idle_;
  std::unique_ptr<ManualScheduler> timers_;
  std::unique_ptr<IdleTracker> tracker_;
};

TEST_F(IdleTrackerTest, RefusesBadArgumentsByName) {
  const auto expect_refused = [&](Delay limit, Delay tick, const char* part) {
    EXPECT_THAT(IdleTracker::Create(*timers_, limit, tick, [](uint64_t) {}).status(),
                IsError(StatusCode::kInvalidArgument, part));
  };
  const std::chrono::duration<double> nan(NAN);
  for (const Delay bad : {Delay(0s), Delay(-1s), Delay(nan), Delay(std::chrono::hours::max())}) {
    expect_refused(bad, 1s, "limit must");
    expect_refused(10s, bad, "tick must");
  }
  expect_refused(1s, 10s, "tick must");
  expect_refused(100s + 1ns, 1ms, "100001 ticks");
  EXPECT_TRUE(IdleTracker::Create(*timers_, 100s, 1ms, [](uint64_t) {}).ok());
  EXPECT_THAT(IdleTracker::Create(*timers_, 10s, 1s, nullptr).status(),
              IsError(StatusCode::kInvalidArgument, "on_idle"));
  const std::function<void(uint64_t)> empty;
  for (const auto create : {IdleTracker::Create, IdleTracker::CreateRepeating}) {
    EXPECT_THAT(create(*timers_, 10s, 1s, empty).status(),
                IsError(StatusCode::kInvalidArgument, "on_idle"));
  }
}

TEST_F(IdleTrackerTest, ABusyConnectionIsReportedOnceAfterItFallsSilent) {
  const Handle handle = Add(7);
  for (int second = 1; second <= 60; ++second) {
    timers_->Advance(1s);
    ASSERT_TRUE(tracker_->Touch(handle));
  }
  timers_->Advance(10s - 1ns);
  EXPECT_THAT(idle_, IsEmpty());
  timers_->Advance(1s + 1ns);
  EXPECT_THAT(idle_, ElementsAre(7));
  timers_->Advance(1h);
  EXPECT_THAT(idle_, ElementsAre(7));
  EXPECT_FALSE(tracker_->Touch(handle));
}

TEST_F(IdleTrackerTest, ATouchDuringAStallIsNotReportedEarly) {
  const Handle touched = Add(1);
  Add(2);
  timers_->Advance(2s);
  timers_->ScheduleAfter(1ms, [&] {
    timers_->Advance(1h);  // No tick runs meanwhile.
    EXPECT_TRUE(tracker_->Touch(touched));
    Add(3);
  });
  timers_->Advance(1ms);
  timers_->Advance(10s - 1ns);
  EXPECT_THAT(idle_, ElementsAre(2));
  timers_->Advance(1s);
  EXPECT_EQ(idle_.size(), 3U);
}

TEST_F(IdleTrackerTest, OurOwnStallIsNotThePeersSilence) {
  std::vector<Handle> peers = AddMany(100);
  Add(1);
  const auto talk = [&](size_t seconds) {
    for (size_t second = 0; second < seconds; ++second) {
      timers_->Advance(1s);
      for (size_t i = second % 5; i < peers.size(); i += 5) ASSERT_TRUE(tracker_->Touch(peers[i]));
    }
  };
  talk(5);
  timers_->Jump(30s);
  talk(5);
  EXPECT_THAT(idle_, IsEmpty());
  talk(20);
  EXPECT_THAT(idle_, ElementsAre(1));
}

TEST_F(IdleTrackerTest, AStallIsNotSilenceWhereverItBegins) {
  for (auto before = 100ms; before < 9500ms; before += 100ms) {
    SCOPED_TRACE(testing::Message() << before.count() << " ms before the stall");
    Start({});
    idle_.clear();
    const Handle handle = Add(1);
    timers_->Advance(999ms);
    tracker_->Touch(handle);  // The very end of a tick, which leaves no time to spare.
    timers_->Advance(before);
    timers_->Jump(3501ms);
    timers_->Advance(10s - before - 1ns);
    ASSERT_THAT(idle_, IsEmpty());
    timers_->Advance(1s + 1ms);
    ASSERT_THAT(idle_, ElementsAre(1));
  }
}

TEST_F(IdleTrackerTest, ASilentPeerGoesAlthoughEveryTickIsLate) {
  Add(1);
  for (int tick = 0; tick < 4; ++tick) timers_->Jump(1min);
  EXPECT_THAT(idle_, IsEmpty());
  timers_->Jump(1min);
  EXPECT_THAT(idle_, ElementsAre(1));
}

TEST_F(IdleTrackerTest, FrequentStallsMakeNothingEarlyAndLoseNothing) {
  std::vector<uint64_t> expected;
  for (uint64_t second = 0; second < 40; ++second) {
    expected.push_back(second);
    Add(second);
    timers_->Jump(1min);
    Add(second);
    expected.push_back(second);
    timers_->Advance(1s);
    // Each round counts as a quarter of the limit.
    for (const uint64_t added : idle_) ASSERT_GE(second - added, 4U);
    ASSERT_EQ(idle_.size(), second < 4 ? 0 : 2 * (second - 3));
  }
  timers_->Advance(20s);
  EXPECT_THAT(idle_, testing::UnorderedElementsAreArray(expected));
}

TEST_F(IdleTrackerTest, ARepeatingTrackerReportsAfterEachFurtherLimit) {
  Start({}, IdleTracker::CreateRepeating);
  std::vector<int64_t> times;
  on_idle_ = [&](uint64_t) { times.push_back(NowMs(*timers_)); };
  const Handle handle = Add(1);
  timers_->Advance(40'500ms);
  EXPECT_TRUE(tracker_->Touch(handle));
  timers_->Advance(25s);
  EXPECT_THAT(times, ElementsAre(11'000, 22'000, 33'000, 51'000, 62'000));
  EXPECT_EQ(tracker_->size(), 1U);
  EXPECT_EQ(tracker_->Remove(handle), CancelResult::kCancelled);
  EXPECT_EQ(pending(), 0U);
}

TEST_F(IdleTrackerTest, ARemovalDuringARepeatingReportMakesItTheLast) {
  Start({}, IdleTracker::CreateRepeating);
  Gate gate;
  on_idle_ = [&](uint64_t) { gate.Pass(); };
  const Handle handle = Add(1);
  std::thread driver([&] { timers_->Advance(1min); });
  gate.entered.Wait();
  EXPECT_TRUE(tracker_->Touch(handle));
  EXPECT_EQ(tracker_->Remove(handle), CancelResult::kRunning);
  EXPECT_FALSE(tracker_->Touch(handle));
  EXPECT_EQ(tracker_->size(), 0U);
  ExpectWaitsFor(gate, [&] { tracker_->RemoveAndWait(handle); });
  EXPECT_EQ(tracker_->Remove(handle), CancelResult::kNotFound);
  driver.join();
  EXPECT_THAT(idle_, ElementsAre(1));
  EXPECT_EQ(pending(), 0U);
}

TEST_F(IdleTrackerTest, HoldsOneTimerAndNoneWhileEmpty) {
  EXPECT_EQ(pending(), 0U);
  const Handle first = Add(1);
  const Handle second = Add(2);
  timers_->Advance(5s);
  EXPECT_EQ(timers_->GetStats().scheduled, 1U);
  EXPECT_EQ(tracker_->Remove(first), CancelResult::kCancelled);
  EXPECT_EQ(pending(), 1U);
  EXPECT_EQ(tracker_->RemoveAndWait(second), CancelResult::kCancelled);
  EXPECT_EQ(pending(), 0U);

  Add(3);
  timers_->Advance(11s);
  EXPECT_THAT(idle_, ElementsAre(3));
  EXPECT_EQ(pending(), 0U);

  Add(4);
  tracker_.reset();
  EXPECT_EQ(pending(), 0U);
}

TEST_F(IdleTrackerTest, StaleForeignAndInventedHandlesMatchNothing) {
  const Handle removed = Add(1);
  const Handle stale = Add(2);
  tracker_->Remove(stale);
  Add(3);  // Takes the same slot.
  tracker_->Remove(removed);
  const Handle of_free_slot{static_cast<uint64_t>(removed) + (uint64_t{1} << 32)};
  const auto other = IdleTracker::Create(*timers_, 10s, 1s, [](uint64_t) {}).value();
  other->Add(0).value();
  const Handle foreign = other->Add(0).value();

  timers_->Advance(5s);
  for (const Handle handle : {stale, of_free_slot, foreign, Handle{}, Handle{~uint64_t{0}}}) {
    EXPECT_FALSE(tracker_->Touch(handle));
    EXPECT_EQ(tracker_->RemoveAndWait(handle), CancelResult::kNotFound);
  }
  timers_->Advance(6s);
  EXPECT_THAT(idle_, ElementsAre(3));
}

TEST_F(IdleTrackerTest, TheCallbackMayTouchRemoveAndAdd) {
  const Handle handles[] = {Add(0), Add(1), Add(2)};
  on_idle_ = [&](uint64_t key) {
    if (idle_.size() > 1) return;
    EXPECT_FALSE(tracker_->Touch(handles[key]));
    EXPECT_EQ(tracker_->RemoveAndWait(handles[key]), CancelResult::kRunning);
    EXPECT_TRUE(tracker_->Touch(handles[(key + 1) % 3]));  // Due in this very tick.
    EXPECT_EQ(tracker_->Remove(handles[(key + 2) % 3]), CancelResult::kCancelled);
    Add(3);
  };
  timers_->Advance(21s - 1ns);
  EXPECT_EQ(idle_.size(), 1U);
  timers_->Advance(1s + 1ns);
  EXPECT_THAT(idle_, testing::UnorderedElementsAre(idle_[0], (idle_[0] + 1) % 3, 3));
}

TEST_F(IdleTrackerTest, TheCallbackMayEmptyAndRefillTheTracker) {
  on_idle_ = [&](uint64_t key) {
    tracker_->Remove(Add(99));
    if (key < 3) Add(key + 1);
  };
  Add(1);
  timers_->Advance(33s);
  EXPECT_THAT(idle_, ElementsAre(1, 2, 3));
  EXPECT_EQ(timers_->GetStats().scheduled, 1U);
  EXPECT_EQ(pending(), 0U);
}

TEST_F(IdleTrackerTest, TheCallbackMayDestroyTheTracker) {
  Add(1);
  Add(1);
  on_idle_ = [&](uint64_t) { tracker_.reset(); };
  timers_->Advance(1h);
  EXPECT_THAT(idle_, ElementsAre(1));
  EXPECT_EQ(pending(), 0U);
}

TEST_F(IdleTrackerTest, RemoveAndWaitWaitsForTheReport) {
  Gate gate;
  on_idle_ = [&](uint64_t) { gate.Pass(); };
  const Handle handle = Add(1);
  std::thread driver([&] { timers_->Advance(11s); });
  gate.entered.Wait();
  EXPECT_FALSE(tracker_->Touch(handle));
  EXPECT_EQ(tracker_->Remove(handle), CancelResult::kRunning);
  ExpectWaitsFor(gate, [&] { tracker_->RemoveAndWait(handle); });
  EXPECT_EQ(tracker_->Remove(handle), CancelResult::kNotFound);
  driver.join();
}

TEST_F(IdleTrackerTest, TheDestructorWaitsForTheReportAndDestroysTheCallback) {
  Gate gate;
  auto payload = std::make_shared<int>();
  tracker_ = IdleTracker::Create(*timers_, 1s, 1s, [&, payload](uint64_t) { gate.Pass(); }).value();
  Add(1);
  std::thread driver([&] { timers_->Advance(2s); });
  gate.entered.Wait();
  ExpectWaitsFor(gate, [&] { tracker_.reset(); });
  EXPECT_EQ(payload.use_count(), 1);
  driver.join();
}

TEST_F(IdleTrackerTest, AddReportsARefusalOfTheTimerAndRecovers) {
  Start(WithMaxPending(1));
  const TimerId other = timers_->ScheduleAfter(1h, [] {});
  EXPECT_THAT(tracker_->Add(1).status(), IsError(StatusCode::kResourceExhausted, "max_pending"));
  EXPECT_EQ(tracker_->size(), 0U);
  timers_->Cancel(other);
  Add(2);
  timers_->Advance(11s);
  EXPECT_THAT(idle_, ElementsAre(2));
}

TEST_F(IdleTrackerTest, AfterStopAddIsRefusedAndNothingIsReported) {
  const Handle handle = Add(1);
  timers_->Stop();
  EXPECT_THAT(tracker_->Add(2).status(), IsError(StatusCode::kFailedPrecondition, "stopped"));
  timers_->Advance(1h);
  EXPECT_THAT(idle_, IsEmpty());
  EXPECT_EQ(tracker_->Remove(handle), CancelResult::kCancelled);
}

TEST_F(IdleTrackerTest, AStopFromTheCallbackTakesEffectAtOnce) {
  Add(1);
  Add(2);
  on_idle_ = [&](uint64_t /*key*/) {
    EXPECT_FALSE(timers_->IsStopped());
    timers_->Stop();
    EXPECT_TRUE(timers_->IsStopped());
    EXPECT_THAT(tracker_->Add(3).status(), IsError(StatusCode::kFailedPrecondition, "stopped"));
  };
  timers_->Advance(1h);
  EXPECT_EQ(idle_.size(), 1U);
}

TEST_F(IdleTrackerTest, SurvivesDiscardedJobs) {
  Start(held_.Options());
  Add(1);
  for (int second = 1; second <= 20 && idle_.empty(); ++second) {
    timers_->Advance(1s);
    ASSERT_EQ(held_.jobs.size(), 1U);
    second % 2 == 1 ? held_.Discard() : held_.Run();
  }
  EXPECT_THAT(idle_, ElementsAre(1));
  EXPECT_EQ(timers_->Now(), TimePoint(12s));
}

TEST_F(IdleTrackerTest, AddsDoNotHoldOffAQueuedJobWhichMayOutliveTheTracker) {
  Start(held_.Options());
  Add(1);
  timers_->Advance(1s);
  Add(2);
  held_.Run();
  EXPECT_EQ(timers_->GetStats().periodic_runs, 1U);
  timers_->Advance(1h);
  tracker_.reset();
  held_.Run();
  EXPECT_THAT(idle_, IsEmpty());
}

TEST_F(IdleTrackerTest, AForkedChildIsRefused) {
  const Handle handle = Add(1);
  EXPECT_TRUE(HoldsInForkedChild([&] {
    const bool inert = absl::IsFailedPrecondition(tracker_->Add(2).status()) &&
                       tracker_->Remove(handle) == CancelResult::kNotFound &&
                       tracker_->size() == 0 && tracker_->memory_bytes() == 0;
    tracker_.reset();
    return inert;
  }));
  timers_->Advance(11s);
  EXPECT_THAT(idle_, ElementsAre(1));
}

TEST_F(IdleTrackerTest, AMillionConnectionsTakeAtMost48BytesEach) {
  constexpr size_t kCount = Scaled(1'000'000);
  for (size_t key = 1; key <= kCount; ++key) {
    Add(key);
    if (key % 10'000 == 0) {
      ASSERT_LE(tracker_->memory_bytes(), 48 * key);
    }
  }
  EXPECT_EQ(tracker_->size(), kCount);
  EXPECT_GE(tracker_->memory_bytes(), kCount * sizeof(internal::IdleSlot));
}

TEST_F(IdleTrackerTest, ChurnReusesMemory) {
  tracker_->Remove(Add(0));
  const size_t bytes = tracker_->memory_bytes();
  for (int i = 0; i < 10'000; ++i) tracker_->Remove(Add(0));
  EXPECT_EQ(tracker_->memory_bytes(), bytes);
}

constexpr size_t kLarge = 160'000;  // 5 MB.

int64_t ResidentBytes() {
  int64_t size = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * getpagesize();
}

TEST_F(IdleTrackerTest, MemoryGoesBackAfterRemovalsWithNoFurtherCall) {
  for (const Delay tick : {Delay(1s), Delay(1h)}) {
    tracker_ = IdleTracker::Create(*timers_, 1h, tick, [](uint64_t) {}).value();
    const std::vector<Handle> handles = AddMany(kSanitized ? kLarge : 1'000'000);
    const size_t peak = tracker_->memory_bytes();
    const int64_t resident_at_peak = ResidentBytes();
    RemoveAll(handles);
    timers_->Advance(30s);
    EXPECT_LE(tracker_->memory_bytes(), peak * 15 / 100);
    if (!kSanitized) {
      EXPECT_GE(resident_at_peak - ResidentBytes(), static_cast<int64_t>(peak * 85 / 100));
    }
    EXPECT_EQ(pending(), 0U);
  }
}

TEST_F(IdleTrackerTest, MemoryGoesBackAfterExpiryButForThePagesOfSurvivors) {
  const std::vector<Handle> handles = AddMany(kLarge);
  const size_t peak = tracker_->memory_bytes();
  for (int second = 0; second < 41; ++second) {
    for (size_t i = 777; i < kLarge; i += 2000) ASSERT_TRUE(tracker_->Touch(handles[i]));
    timers_->Advance(1s);
  }
  EXPECT_EQ(tracker_->size(), kLarge / 2000);
  EXPECT_LE(tracker_->memory_bytes(), peak / 10);
  timers_->Advance(10s);
  EXPECT_EQ(idle_.size(), kLarge);
}

TEST_F(IdleTrackerTest, HandlesFromBeforeMemoryWentBackMatchNothing) {
  const std::vector<Handle> old = AddMany(kLarge);
  const size_t peak = tracker_->memory_bytes();
  RemoveAll(old);
  timers_->Advance(30s);
  const auto matches = [&](Handle handle) {
    return tracker_->Touch(handle) || tracker_->Remove(handle) != CancelResult::kNotFound;
  };
  EXPECT_TRUE(std::none_of(old.begin(), old.end(), matches));
  AddMany(kLarge);
  EXPECT_EQ(tracker_->memory_bytes(), peak);
  EXPECT_TRUE(std::none_of(old.begin(), old.end(), matches));
  timers_->Advance(11s);
  EXPECT_EQ(idle_.size(), kLarge);
}

TEST_F(IdleTrackerTest, ALoadThatSwingsKeepsItsMemory) {
  for (int swing = 0; swing < 4; ++swing) {
    const std::vector<Handle> handles = AddMany(kLarge);
    const size_t peak = tracker_->memory_bytes();
    RemoveAll(handles);
    timers_->Advance(9s);
    ASSERT_EQ(tracker_->memory_bytes(), peak);
  }
}

TEST_F(IdleTrackerTest, ASmallTrackerNeverWakesToGiveMemoryBack) {
  RemoveAll(AddMany(120'000));
  EXPECT_EQ(pending(), 0U);
}

TEST_F(IdleTrackerTest, ATickAfterAPeakCostsWhatThePresentLoadCosts) {
  const std::vector<Handle> handles = AddMany(100'000);
  Add(1);
  RemoveAll(handles);
  timers_->Advance(5s);
  EXPECT_EQ(timers_->GetStats().periodic_runs, 5U);
}

// A run looks at up to 1,024 connections, so the runs of a tick show how many it looked at.
TEST_F(IdleTrackerTest, NoTickLooksAtAllOfABurstOfBusyConnections) {
  std::vector<Handle> handles(20 * 1024 - 5);
  for (Handle& handle : handles) handle = Add(0);
  for (int second = 0; second < 35; ++second) {
    if (second % 3 == 0) {
      for (const Handle handle : handles) tracker_->Touch(handle);
    }
    const uint64_t runs = timers_->GetStats().periodic_runs;
    timers_->Advance(1s);
    ASSERT_LE(timers_->GetStats().periodic_runs - runs, 4U) << "at second " << second;
  }
  EXPECT_THAT(idle_, IsEmpty());
}

TEST_F(IdleTrackerTest, AMassExpiryLetsOtherTimersRun) {
  for (uint64_t key = 0; key < 5000; ++key) Add(key);
  size_t reported_before = 0;
  on_idle_ = [&](uint64_t) {
    if (idle_.size() == 1) timers_->ScheduleAfter(0s, [&] { reported_before = idle_.size(); });
  };
  timers_->Advance(11s);
  EXPECT_EQ(idle_.size(), 5000U);
  EXPECT_THAT(reported_before, testing::AllOf(testing::Gt(0U), testing::Le(2048U)));
}

TEST_F(IdleTrackerTest, OneRunMakesAtMost1024Reports) {
  Start(held_.Options());
  AddMany(5000);
  for (int turn = 0; turn < 30; ++turn) {
    timers_->Advance(1s);
    const size_t before = idle_.size();
    held_.Run();
    ASSERT_LE(idle_.size() - before, 1024U);
  }
  EXPECT_EQ(idle_.size(), 5000U);
}

TEST_F(IdleTrackerTest, AMassExpiryWaitsForNoFurtherTickOfAWheel) {
  for (const QueueKind queue : kAllQueues) {
    Start(WithQueue(queue));
    timers_->Advance(1us);
    AddMany(5000);
    std::set<TimePoint> times;
    on_idle_ = [&](uint64_t) { times.insert(timers_->Now()); };
    timers_->Advance(12s);
    EXPECT_EQ(times.size(), 1U) << testing::PrintToString(queue);
  }
}

// The backlog lasts for more ticks than the wheel has lists.
TEST_F(IdleTrackerTest, ASlowCallbackMakesNothingEarly) {
  const Handle busy = Add(1);
  for (int i = 0; i < 20'000; ++i) Add(0);
  TimePoint touched;
  on_idle_ = [&](uint64_t key) {
    timers_->Advance(1ms);
    if (tracker_->Touch(busy)) touched = timers_->Now();
    if (key == 1) {
      EXPECT_GE(timers_->Now() - touched, 10s);
    }
  };
  timers_->Advance(5s);
  tracker_->Touch(busy);
  timers_->Advance(1min);
  EXPECT_EQ(idle_.size(), 20'001U);
  EXPECT_EQ(idle_.back(), 1U);
}

TEST(IdleTrackerModelTest, RandomUseIsNeverEarlyAndAtMostOneTickLate) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937 random(seed);
    const std::chrono::milliseconds tick(1 + random() % 20);
    const auto limit = tick + std::chrono::milliseconds(random() % 200);
    const auto timers = NewManual();
    std::vector<Handle> handles;
    std::map<uint64_t, TimePoint> touched;  // By key, which is the place in `handles`.
    const auto tracker = IdleTracker::Create(*timers, limit, tick, [&](uint64_t key) {
                           ASSERT_EQ(touched.count(key), 1U);
                           EXPECT_GE(timers->Now() - touched[key], limit);
                           EXPECT_LE(timers->Now() - touched[key], limit + tick);
                           touched.erase(key);
                         }).value();

    for (int step = 0; step < 2000; ++step) {
      const auto action = random() % 10;
      if (action == 0 || handles.empty()) {
        touched[handles.size()] = timers->Now();
        handles.push_back(tracker->Add(handles.size()).value());
        continue;
      }
      const size_t key = handles.size() - 1 - random() % std::min<size_t>(handles.size(), 12);
      if (action == 1) {
        ASSERT_EQ(tracker->Remove(handles[key]) == CancelResult::kCancelled,
                  touched.erase(key) == 1);
      } else if (action < 5) {
        timers->Advance(limit * (random() % 1000) / 4000.0);
      } else {
        ASSERT_EQ(tracker->Touch(handles[key]), touched.count(key) == 1);
        if (touched.count(key) == 1) touched[key] = timers->Now();
      }
      ASSERT_EQ(tracker->size(), touched.size());
    }
    timers->Advance(limit + tick);
    EXPECT_THAT(touched, IsEmpty());
  }
}

// Each round touches at about the moment of expiry. The tracker keeps turning empty, so its timer
// is also cancelled and made again while it runs.
TEST(IdleTrackerThreadTest, ATouchThatRacesExpirySaysWhichWon) {
  constexpr auto kLimit = 200us;
  const auto timers = NewThread();
  std::promise<TimePoint> reports[3];
  const auto tracker = IdleTracker::Create(*timers, kLimit, 50us, [&](uint64_t key) {
                         reports[key].set_value(Clock::now());
                       }).value();
  const auto race = [&](unsigned key) {
    std::mt19937 random(key);
    for (int round = 0; round < 300; ++round) {
      reports[key] = {};
      std::future<TimePoint> report = reports[key].get_future();
      TimePoint active = Clock::now();
      const Handle handle = tracker->Add(key).value();
      std::this_thread::sleep_for(100us + 1us * (random() % 200));
      const TimePoint before_touch = Clock::now();
      if (tracker->Touch(handle)) active = before_touch;
      if (round % 2 == 0) report.wait();
      const bool removed = tracker->RemoveAndWait(handle) == CancelResult::kCancelled;
      ASSERT_EQ(report.wait_for(0s) == std::future_status::ready, !removed);
      if (!removed) {
        ASSERT_GE(report.get() - active, kLimit);
      }
    }
  };
  std::thread others[] = {std::thread(race, 1), std::thread(race, 2)};
  race(0);
  for (std::thread& thread : others) thread.join();
}

// A thread that repeats `step`, and that a signal can hold at whatever instruction it has reached.
class FreezableThread {
 public:
  explicit FreezableThread(const std::function<void()>& step) {
    std::signal(SIGUSR1, Hold);
    thread_ = std::thread([this, step] {
      for (; !done_; ++steps_) step();
    });
  }
  ~FreezableThread() {
    done_ = true;
    thread_.join();
    std::signal(SIGUSR1, SIG_DFL);
  }

  // It lets the thread run first. One that shares our core would otherwise be where we last saw it.
  void Freeze() {
    Await([this, from = steps_.load()] { return steps_ > from + 1; });
    pthread_kill(thread_.native_handle(), SIGUSR1);
    Await([] { return frozen_.load(); });
  }

  static void Thaw() { frozen_ = false; }

 private:
  static void Hold(int /*signal*/) {
    const TimePoint end = Clock::now() + kPatience;
    for (frozen_ = true; frozen_; std::this_thread::sleep_for(100us)) {
      if (Clock::now() > end) std::abort();  // The test is waiting for this thread.
    }
  }

  static inline std::atomic<bool> frozen_{false};
  std::atomic<bool> done_{false};
  std::atomic<uint64_t> steps_{0};
  std::thread thread_;
};

// Goes on until the caller has been caught with the tracker's mutex often enough, both before a run
// and during a report.
TEST(IdleTrackerThreadTest, AFrozenCallerDelaysOnlyItsTracker) {
  const auto timers = NewManual();
  std::function<void()> on_report;
  int reports = 0;
  const auto tracker = IdleTracker::CreateRepeating(*timers, 1ms, 1ms, [&](uint64_t key) {
                         if (key == 1) ++reports;
                         if (on_report) std::exchange(on_report, nullptr)();
                       }).value();
  const Handle silent = tracker->Add(1).value();
  FreezableThread caller([&] { tracker->Remove(tracker->Add(0).value()); });

  for (const bool in_report : {false, true}) {
    for (int caught = 0; caught < 5;) {
      const Handle removable = tracker->Add(0).value();
      bool frozen = false;
      const auto freeze = [&] {
        caller.Freeze();
        frozen = true;
        EXPECT_TRUE(tracker->Touch(silent));
        EXPECT_NE(tracker->Remove(removable), CancelResult::kNotFound);
        EXPECT_GE(tracker->size(), 1U);
        EXPECT_GT(tracker->memory_bytes(), 0U);
      };
      in_report ? void(on_report = freeze) : freeze();
      while (!frozen) timers->Advance(1ms);

      reports = 0;
      bool fired = false;
      timers->ScheduleAfter(10ms, [&] { fired = true; });
      timers->Advance(10ms);
      EXPECT_TRUE(fired);
      if (reports == 0) ++caught;
      FreezableThread::Thaw();
    }
  }
  reports = 0;
  Await([&] {
    timers->Advance(1ms);
    return reports > 0;
  });
}

// The tracker keeps turning empty, so cancelled timers are in the executor beside their successors.
TEST(IdleTrackerThreadTest, ReportsNeverOverlapOnAnExecutorAndNoneIsEarlyOrOutlivesAWait) {
  constexpr auto kLimit = 100us;
  ThreadPool pool(4);
  const auto timers = NewThread(WithExecutor(pool.executor()));
  std::atomic<bool> reporting{false};
  std::atomic<TimePoint> added[8];
  std::atomic<int> reports[8] = {};
  const auto tracker = IdleTracker::Create(*timers, kLimit, 50us, [&](uint64_t key) {
                         EXPECT_FALSE(reporting.exchange(true));
                         EXPECT_GE(Clock::now() - added[key].load(), kLimit);
                         std::this_thread::yield();
                         ++reports[key];
                         reporting = false;
                       }).value();
  RunThreads(8, [&](int key) {
    std::mt19937 random(static_cast<unsigned>(key));
    for (int round = 0; round < 100; ++round) {
      reports[key] = 0;
      added[key] = Clock::now();
      const Handle handle = tracker->Add(static_cast<uint64_t>(key)).value();
      std::this_thread::sleep_for(1us * (random() % 300));
      if (round % 10 == 0) Await([&] { return reports[key] > 0; });
      const bool removed = tracker->RemoveAndWait(handle) == CancelResult::kCancelled;
      ASSERT_EQ(reports[key], removed ? 0 : 1) << "seed " << key;
    }
  });
}

TEST(IdleTrackerThreadTest, ASpareThreadDoesNotReportBesideAStuckReport) {
  const auto timers = NewThread({}, WithSpares(1));
  Gate gate;
  std::atomic<int> reports{0};
  const auto tracker = IdleTracker::Create(*timers, 1ms, 1ms, [&](uint64_t /*key*/) {
                         if (++reports == 1) gate.Pass();
                       }).value();
  ASSERT_TRUE(tracker->Add(1).ok());
  gate.entered.Wait();
  ASSERT_TRUE(tracker->Add(2).ok());
  Linger();
  RunOn(*timers, [&] { EXPECT_EQ(reports, 1); });
  gate.open.CountDown();
  Await([&] { return reports == 2; });
}

TEST(IdleTrackerThreadTest, RemovalsThatContendLeaveNoMemoryBehind) {
  const auto timers = NewManual();
  const auto tracker = IdleTracker::Create(*timers, 1h, 1s, [](uint64_t) {}).value();
  tracker->Add(0).value();
  const size_t bytes = tracker->memory_bytes();
  RunThreads(4, [&](int) {
    for (int i = 0; i < Scaled(100'000); ++i) {
      ASSERT_EQ(tracker->Remove(tracker->Add(0).value()), CancelResult::kCancelled);
    }
  });
  EXPECT_EQ(tracker->size(), 1U);
  EXPECT_EQ(tracker->memory_bytes(), bytes);
}

TEST(IdleTrackerThreadTest, TouchesAreSafeWhileTheTableGrows) {
  const auto timers = NewThread();
  const auto tracker = IdleTracker::Create(*timers, 1h, 1s, [](uint64_t) {}).value();
  std::atomic<Handle> latest{tracker->Add(0).value()};
  std::atomic<bool> done{false};
  std::thread toucher([&] {
    while (!done) ASSERT_TRUE(tracker->Touch(latest));
  });
  for (int i = 0; i < 50'000; ++i) latest = tracker->Add(0).value();
  done = true;
  toucher.join();
}

TEST(IdleTrackerThreadTest, TheCallbackMayDestroyTheTrackerAndTheScheduler) {
  auto timers = NewThread();
  std::unique_ptr<IdleTracker> tracker;
  Latch added;
  std::promise<void> destroyed;
  const std::future<void> done = destroyed.get_future();
  auto on_idle = [&, broken_when_destroyed = std::move(destroyed)](uint64_t) {
    added.Wait();
    tracker.reset();
    timers.reset();
  };
  tracker = IdleTracker::Create(*timers, 1ms, 1ms, std::move(on_idle)).value();
  ASSERT_TRUE(tracker->Add(1).ok());
  added.CountDown();
  done.wait();
  EXPECT_EQ(timers, nullptr);
}

TEST(IdleSlotsTest, AWornOutPageIsNotUsedAgain) {
  using internal::IdleSlots;
  IdleSlots slots(IdleSlots::kLastGeneration - 1);
  for (const uint32_t page : {0U, 0U, 1U, 1U, 2U}) {
    const IdleSlots::Lease lease = slots.Take().value();
    EXPECT_EQ(lease.index, page * IdleSlots::kSlotsPerPage);
    slots.Free(lease.index);
  }
}

TEST(IndexSetTest, AgreesWithAnOrderedSet) {
  constexpr uint32_t kRange = 20'000;
  std::mt19937 random(1);
  internal::IndexSet set;
  set.Cover(kRange);
  std::set<uint32_t> model = {internal::kNoIndex};
  for (int step = 0; step < 20'000; ++step) {
    const auto index = static_cast<uint32_t>(random() % kRange);
    const uint32_t next = *model.lower_bound(index);
    ASSERT_EQ(set.Next(index), next) << "step " << step;
    if (random() % 3 == 0) {
      set.Insert(index);
      model.insert(index);
    } else if (next != internal::kNoIndex) {
      set.Erase(next);
      model.erase(next);
    }
  }
}

}  // namespace
}  // namespace timer_thread
