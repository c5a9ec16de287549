#include "timer_thread/timer_group.h"

#include <malloc.h>

#include <array>
#include <cmath>
#include <optional>
#include <set>

#include "tests/support/features.h"
#include "tests/support/process.h"

namespace timer_thread {
namespace {

class TimerGroupTest : public testing::Test {
 protected:
  Probe probe_;
  std::unique_ptr<ManualScheduler> timers_ = NewManual();
  std::optional<TimerGroup> group_{*timers_};
};

TEST_F(TimerGroupTest, ItsTimersAreOrdinaryOnes) {
  std::vector<int64_t> times;
  group_->ScheduleAt(TimePoint(1ms), RecordTime(*timers_, times));
  const TimerId moved = group_->ScheduleAfter(1h, RecordTime(*timers_, times));
  const TimerId every = group_->ScheduleEvery(4ms, RecordTime(*timers_, times));
  const TimerId from = group_->ScheduleEvery(TimePoint(3ms), 1h, RecordTime(*timers_, times));
  group_->ScheduleAfter(1ms, Nothing);
  EXPECT_TRUE(timers_->RescheduleAfter(moved, 2ms));
  timers_->Advance(8ms);
  EXPECT_THAT(times, testing::ElementsAre(1, 2, 3, 4, 8));
  EXPECT_EQ(group_->Cancel(every), CancelResult::kCancelled);
  EXPECT_EQ(timers_->Cancel(from), CancelResult::kCancelled);
  EXPECT_EQ(group_->Cancel(moved), CancelResult::kNotFound);
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({.fired = 3, .cancelled = 2}));
}

TEST_F(TimerGroupTest, CloseEndsItsOwnTimersAndRefusesMore) {
  timers_->ScheduleAfter(2s, kNothing);
  for (int i = 1; i <= 100; ++i) group_->ScheduleAfter(1s * i, probe_.MakeCallback());
  group_->ScheduleEvery(1h, probe_.MakeCallback());
  timers_->Advance(1s);
  group_->Close();
  EXPECT_EQ(probe_.destroyed, 101);
  EXPECT_THAT(group_->ScheduleAfter(1s, probe_.MakeCallback()).status(),
              IsError(absl::StatusCode::kFailedPrecondition));
  EXPECT_EQ(probe_.destroyed, 102);
  group_->Close();
  timers_->Advance(2h);
  EXPECT_EQ(probe_.runs, 1);
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({.fired = 2, .cancelled = 100}));

  TimerGroup unused(*timers_);
  unused.Close();
  EXPECT_FALSE(unused.ScheduleAfter(1s, kNothing));
}

TEST_F(TimerGroupTest, EachRefusalIsCountedOnce) {
  group_->ScheduleAfter(1s, nullptr);
  group_->ScheduleEvery(0s, kNothing);
  EXPECT_EQ(timers_->GetStats().refused, 2U);
  group_->Close();
  group_->ScheduleAfter(1s, kNothing);
  group_->ScheduleAt(TimePoint(1s), kNothing);
  group_->ScheduleEvery(1s, kNothing);
  EXPECT_EQ(timers_->GetStats().refused, 5U);
}

TEST_F(TimerGroupTest, TheSchedulersRefusalsPassThrough) {
  const auto is_invalid = IsError(absl::StatusCode::kInvalidArgument);
  void (*const no_function)() = nullptr;
  EXPECT_THAT(group_->ScheduleAfter(1s, nullptr).status(), is_invalid);
  EXPECT_THAT(group_->ScheduleAfter(1s, {}).status(), is_invalid);
  EXPECT_THAT(group_->ScheduleAfter(1s, no_function).status(), is_invalid);
  EXPECT_THAT(group_->ScheduleEvery(1s, std::function<void()>()).status(), is_invalid);
  EXPECT_THAT(group_->ScheduleEvery(0s, kNothing).status(), is_invalid);
  EXPECT_THAT(group_->ScheduleAfter(std::chrono::duration<double>(NAN), kNothing).status(),
              is_invalid);
  timers_->Stop();
  EXPECT_FALSE(group_->ScheduleAfter(1s, WithDestructor(Nothing, [&] { group_.reset(); })));
  EXPECT_FALSE(group_.has_value());
}

TEST_F(TimerGroupTest, ACallbackOrItsDestructorMayCloseOrDestroyIt) {
  const std::function<void()> ends[] = {[&] { group_->Close(); }, [&] { group_.reset(); }};
  for (const std::function<void()>& end : ends) {
    const auto end_and_check = [&] {
      const int before = probe_.destroyed;
      end();
      EXPECT_EQ(probe_.destroyed, before + 1);
    };
    for (int way = 0; way < 4; ++way) {
      group_.emplace(*timers_);
      group_->ScheduleAfter(1h, probe_.MakeCallback());
      if (way == 0) group_->ScheduleAfter(1s, end_and_check);
      if (way == 1) group_->ScheduleEvery(1s, end_and_check);
      if (way == 2) group_->ScheduleAfter(1s, WithDestructor(Nothing, end_and_check));
      if (way == 3)
        group_->Cancel(group_->ScheduleAfter(1s, WithDestructor(Nothing, end_and_check)));
      timers_->Advance(1min);
      EXPECT_EQ(timers_->GetStats().pending, 0U);
    }
  }
}

TEST_F(TimerGroupTest, TheDestructorsThatCancelAllRunsMayUseOrDestroyIt) {
  int depth = 0;
  for (int i = 0; i < 100; ++i) {
    group_->ScheduleAfter(1h, WithDestructor(Nothing, [&] {
                            EXPECT_EQ(++depth, 1);
                            group_->CancelAll();
                            --depth;
                          }));
  }
  group_->CancelAll();

  for (const bool destroy : {false, true}) {
    Probe probe;
    group_.emplace(*timers_).ScheduleAfter(1h, probe.MakeCallback());
    group_->ScheduleAfter(1h, WithDestructor(Nothing, [&] {
                            destroy ? group_.reset() : group_->Close();
                            EXPECT_EQ(probe.destroyed, 2);
                          }));
    group_->ScheduleAfter(1h, probe.MakeCallback());
    group_->CancelAll();
  }
  EXPECT_EQ(timers_->GetStats().pending, 0U);
}

TEST_F(TimerGroupTest, ALargeCallableBelongsToItLikeASmallOne) {
  const auto large = [&](Callback callback) {
    return [callback = std::move(callback), bytes = std::array<char, 100>()]() mutable {
      static_cast<void>(bytes);
      callback();
    };
  };
  group_->ScheduleAfter(1s, large(probe_.MakeCallback()));
  group_->ScheduleAfter(1h, large(probe_.MakeCallback()));
  timers_->Advance(1s);
  group_->Close();
  EXPECT_EQ(probe_.destroyed, 2);
  EXPECT_FALSE(group_->ScheduleAfter(1s, large(WithDestructor(Nothing, [&] { group_.reset(); }))));
  EXPECT_FALSE(group_.has_value());
  EXPECT_EQ(probe_.runs, 1);
}

TEST_F(TimerGroupTest, TheDestructorsThatCloseRunsMayCloseOrDestroyIt) {
  int depth = 0;
  for (int i = 0; i < 100; ++i) {
    group_->ScheduleAfter(1h, WithDestructor(Nothing, [&] {
                            EXPECT_EQ(++depth, 1);
                            group_->Close();
                            --depth;
                          }));
  }
  group_->Close();

  group_.emplace(*timers_);
  for (int i = 0; i < 3; ++i) {
    group_->ScheduleAfter(1h, probe_.MakeCallback());
    if (i == 1) group_->ScheduleAfter(1h, WithDestructor(Nothing, [&] { group_.reset(); }));
  }
  group_->Close();
  EXPECT_FALSE(group_.has_value());
  EXPECT_EQ(probe_.destroyed, 3);
}

struct OnLoginTimeout {
  void operator()() const { std::this_thread::sleep_for(10ms); }
};

TEST(TimerGroupThreadTest, ASlowCallbackKeepsItsNameAndTheHookMayCloseItsGroup) {
  std::optional<TimerGroup> group;
  std::string name;
  std::atomic<int> closes{0};
  SchedulerOptions options;
  options.slow_callback_threshold = 1ms;
  options.on_slow_run = [&](const RunningCallback& slow) {
    name = slow.name;
    group->Close();
    ++closes;
  };
  const auto timers = NewThread(options);
  group.emplace(*timers).ScheduleEvery(1ms, OnLoginTimeout());
  Await([&] { return closes == 1; });
  group.emplace(*timers).ScheduleAfter(1ms, OnLoginTimeout());
  Await([&] { return closes == 2; });
  group.reset();
  EXPECT_THAT(name, testing::AllOf(testing::HasSubstr("OnLoginTimeout"),
                                   testing::Not(testing::HasSubstr("Grouped"))));
}

TEST(TimerGroupThreadTest, CloseWaitsForATimeoutThatHasLeftItsTable) {
  const auto timers = NewThread();
  TimerGroup group(*timers);
  std::mutex mutex;
  std::set<TimerId> open_calls;
  Gate gate;
  {
    const std::lock_guard lock(mutex);
    open_calls.insert(group.ScheduleAfter(0s, [&] {
      std::unique_lock table(mutex);
      open_calls.erase(timers->CurrentTimer());
      table.unlock();
      gate.Pass();
    }));
  }
  gate.entered.Wait();
  EXPECT_THAT(open_calls, testing::IsEmpty());
  ExpectWaitsFor(gate, [&] { group.Close(); });
}

TEST(TimerGroupThreadTest, EachCloseWaitsForADestructorOnAnotherThread) {
  const auto timers = NewThread();
  TimerGroup group(*timers);
  Gate gate;
  group.ScheduleAfter(1h, WithDestructor(Nothing, [&] { gate.Pass(); }));
  std::thread first([&] { group.Close(); });
  gate.entered.Wait();
  ExpectWaitsFor(gate, [&] { group.Close(); });
  first.join();
}

TEST(TimerGroupThreadTest, CallbacksOnAPoolCloseItTogetherAndOneDestroysIt) {
  constexpr int kCallbacks = 12;
  ThreadPool pool(kCallbacks);
  const auto timers = NewThread(WithExecutor(pool.executor()));
  for (int round = 0; round < 20; ++round) {
    auto* group = new TimerGroup(*timers);
    Latch all_in(kCallbacks + 1);
    std::atomic<int> finished{0};
    Latch destroyed;
    for (int i = 0; i < kCallbacks; ++i) {
      group->ScheduleAfter(0s, [&, destroys = i == round % kCallbacks] {
        all_in.CountDown();
        all_in.Wait();
        if (!destroys) {
          group->Close();
          ++finished;
          return;
        }
        delete group;
        EXPECT_EQ(finished, kCallbacks - 1);
        destroyed.CountDown();
      });
    }
    all_in.CountDown();
    destroyed.Wait();
  }
}

TEST(TimerGroupThreadTest, CallbacksThatCloseItAllWaitForOneThatDoesNot) {
  constexpr int kClosers = 8;
  ThreadPool pool(kClosers + 1);
  const auto timers = NewThread(WithExecutor(pool.executor()));
  for (const int place : {0, kClosers / 2, kClosers}) {
    Gate gate;
    Latch all_in(kClosers + 1);
    TimerGroup group(*timers);
    for (int i = 0; i <= kClosers; ++i) {
      group.ScheduleAfter(0s, [&, closes = i != place] {
        all_in.CountDown();
        all_in.Wait();
        if (!closes) return gate.Pass();
        group.Close();
        EXPECT_TRUE(gate.passed);
      });
    }
    gate.entered.Wait();
    ExpectWaitsFor(gate, [&] { group.Close(); });
  }
}

// A callable that stalls the thread which moves it for the n-th time.
struct StallsInMove {
  StallsInMove(Gate& stall_at, int n) : gate(&stall_at), moves_left(n) {}
  StallsInMove(StallsInMove&& other) noexcept : gate(other.gate), moves_left(other.moves_left - 1) {
    if (moves_left == 0) gate->Pass();
  }
  void operator()() const {}

  Gate* gate;
  int moves_left;
};

// The last move is that into the scheduler, when the thread has the group locked.
TEST_F(TimerGroupTest, TimersRunAndAreCancelledWhileAThreadIsStalledInSchedule) {
  for (const int move : {1, 2}) {
    Probe probe;
    std::vector<TimerId> ids(1000);
    for (TimerId& id : ids) id = group_->ScheduleAfter(1s, probe.MakeCallback());
    Gate gate;
    std::thread stalled([&] { group_->ScheduleAfter(1h, StallsInMove(gate, move)); });
    gate.entered.Wait();
    for (size_t i = 0; i < ids.size(); i += 2) group_->Cancel(ids[i]);
    timers_->Advance(1s);
    EXPECT_EQ(probe.runs, 500);
    EXPECT_EQ(probe.destroyed, 1000);
    gate.open.CountDown();
    stalled.join();
  }
  group_->Close();
  EXPECT_EQ(timers_->GetStats().pending, 0U);
}

TEST(TimerGroupThreadTest, EveryCloseOutlastsTheCallablesThatManyThreadsAdd) {
  ThreadPool pool(4);
  const auto timers = NewThread(WithExecutor(pool.executor()));
  std::atomic<int> calls{0};
  TimerGroup group(*timers);
  RunThreads(8, [&](int) {
    Probe probe;
    int made = 0;
    for (TimerId id; ++calls < Scaled(60'000);) {
      if (made % 5 == 0) group.Cancel(id);
      id = group.ScheduleAfter(++made % 3 == 0 ? 1h : 0h, probe.MakeCallback());
    }
    group.Close();
    EXPECT_EQ(probe.destroyed, made);
  });
}

// A proxy: the timeout of each side ends the other side's timers, while both timeouts are running.
TEST(TimerGroupThreadTest, TwoGroupsCancelEachOther) {
  ThreadPool pool(2);
  const auto timers = NewThread(WithExecutor(pool.executor()));
  for (int round = 0; round < 20; ++round) {
    Probe probe;
    Latch both_running(2);
    Latch both_done(2);
    TimerGroup sides[2] = {TimerGroup(*timers), TimerGroup(*timers)};
    for (int side = 0; side < 2; ++side) {
      sides[side].ScheduleAfter(1h, probe.MakeCallback());
      sides[side].ScheduleAfter(0s, [&, side] {
        both_running.CountDown();
        both_running.Wait();
        sides[1 - side].CancelAll();
        both_done.CountDown();
      });
    }
    both_done.Wait();
    EXPECT_EQ(probe.destroyed, 2);
  }
}

TEST(TimerGroupThreadTest, CallbacksThatOverlapOnASpareThreadBothCloseIt) {
  const auto timers = NewThread({}, WithSpares(1));
  Latch both_running(2);
  Latch both_done(2);
  TimerGroup group(*timers);
  for (const auto delay : {0ms, 1ms}) {
    group.ScheduleAfter(delay, [&] {
      both_running.CountDown();
      both_running.Wait();
      group.Close();
      both_done.CountDown();
    });
  }
  both_done.Wait();
}

TEST(TimerGroupThreadTest, CancelAllLeavesTheWaitingToCloseOrTheDestructor) {
  const auto timers = NewThread();
  for (const bool destroy : {false, true}) {
    std::optional<TimerGroup> group(*timers);
    Gate gate;
    std::atomic<int> runs{0};
    group->ScheduleEvery(1ms, [&] {
      ++runs;
      gate.Pass();
    });
    gate.entered.Wait();
    group->CancelAll();
    EXPECT_THAT(group->ScheduleAfter(0s, kNothing).status(),
                IsError(absl::StatusCode::kFailedPrecondition));
    ExpectWaitsFor(gate, [&] { destroy ? group.reset() : group->Close(); });
    EXPECT_EQ(runs, 1);
  }
}

TEST_F(TimerGroupTest, AJobThatHasNotStartedIsCancelled) {
  HeldJobs held;
  const auto timers = NewManual(held.Options());
  TimerGroup group(*timers);
  group.ScheduleAfter(1s, probe_.MakeCallback());
  timers->Advance(1s);
  group.Close();
  EXPECT_EQ(probe_.destroyed, 1);
  held.Run();
  EXPECT_EQ(probe_.runs, 0);
}

TEST_F(TimerGroupTest, InAForkedChildItRefusesAndDoesNotHang) {
  group_->ScheduleAfter(1s, probe_.MakeCallback());
  EXPECT_TRUE(HoldsInForkedChild([&] {
    const absl::Status status = group_->ScheduleAfter(1s, kNothing).status();
    group_->CancelAll();
    group_->Close();
    group_.reset();
    return testing::Value(status, IsError(absl::StatusCode::kFailedPrecondition, "fork")) &&
           probe_.destroyed == 0;
  }));
  timers_->Advance(1s);
  EXPECT_EQ(probe_.runs, 1);
}

TEST(TimerGroupDeathTest, ThePeakOfALargeGroupGoesBackToTheSystem) {
  if (kSlow) GTEST_SKIP() << "a sanitizer or an emulator has memory of its own";
  enum Ending { kFire, kFireAllButOne, kClose, kCancelAll };
  InNewProcess([] {
    const auto timers = NewManual();
    std::vector<std::vector<char>> pins;
    const int64_t before = ResidentBytes();
    for (const Ending ending : {kFire, kFireAllButOne, kClose, kCancelAll}) {
      TimerGroup group(*timers);
      for (int i = 0; i < 300'000; ++i) {
        group.ScheduleAfter(1s + 1us * i, kNothing);
        // As in a real program, these keep malloc from trimming its heap.
        if (i % 10'000 == 0) pins.emplace_back(2000);
      }
      if (ending == kFireAllButOne) group.ScheduleAfter(1h, kNothing);
      const int64_t peak = ResidentBytes() - before;
      if (ending == kClose) group.Close();
      if (ending == kCancelAll) group.CancelAll();
      timers->Advance(2s);
      timers->Advance(30s);
      EXPECT_LT(ResidentBytes() - before, peak / 8) << "ending " << ending;
    }
  });
}

#if defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 33)
// The C library's count is exact only to within its caches, so each figure is a mean of many.
TEST_F(TimerGroupTest, MemoryFollowsTheLiveTimers) {
  if (kSanitized) GTEST_SKIP() << "the sanitizer has an allocator of its own";
  constexpr int64_t kGroups = 8000;
  const auto heap = [] { return static_cast<int64_t>(mallinfo2().uordblks); };
  std::vector<std::optional<TimerGroup>> groups(kGroups);
  std::vector<TimerId> ids(10 * kGroups);
  const auto arm = [&](auto& where) {
    return where.ScheduleAfter(1s, [bytes = std::array<char, 24>()] { static_cast<void>(bytes); });
  };
  // What the groups hold is what their end gives back.
  const auto bytes_each = [&] {
    const int64_t before = heap();
    for (std::optional<TimerGroup>& group : groups) group.reset();
    const int64_t freed = before - heap();
    for (std::optional<TimerGroup>& group : groups) group.emplace(*timers_);
    return (freed + kGroups / 2) / kGroups + int64_t{sizeof(TimerGroup)};
  };
  const auto fill = [&] {
    for (size_t i = 0; i < ids.size(); ++i) ids[i] = arm(*groups[i % groups.size()]);
  };
  bytes_each();

  fill();
  timers_->Advance(1s);
  const int64_t empty = bytes_each();
  EXPECT_GT(empty, int64_t{sizeof(TimerGroup)});
  EXPECT_LT(empty - int64_t{sizeof(size_t)}, 128);  // Less malloc's header.

  for (std::optional<TimerGroup>& group : groups) arm(*group);
  EXPECT_EQ(bytes_each(), empty) << "a lone small callable took memory";

  fill();
  for (std::optional<TimerGroup>& group : groups) group->Close();
  EXPECT_EQ(bytes_each(), empty);

  fill();
  for (size_t i = 0; i < ids.size() - groups.size(); ++i) timers_->Cancel(ids[i]);
  EXPECT_LE(bytes_each(), empty + 192) << "one survivor";

  // Each callable's destructor cancels the timer before it, so that ten are ending at once.
  for (size_t i = 0; i < groups.size(); ++i) {
    TimerId last;
    for (int n = 0; n < 10; ++n) {
      last = groups[i]->ScheduleAfter(
          1s, WithDestructor(Nothing, [this, last] { timers_->Cancel(last); }));
    }
    timers_->Cancel(last);
  }
  EXPECT_EQ(bytes_each(), empty);
}
#endif

}  // namespace
}  // namespace timer_thread
