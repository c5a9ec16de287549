#include "timer_thread/timer_group.h"

#include <malloc.h>

#include <array>
#include <cmath>
#include <optional>
#include <set>

#include "tests/support/features.h"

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
  void operator()() const { Linger(); }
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
  ThreadPool pool(3);
  const auto timers = NewThread(WithExecutor(pool.executor()));
  for (int round = 0; round < 20; ++round) {
    auto* group = new TimerGroup(*timers);
    Latch all_in(4);
    std::atomic<int> finished{0};
    Latch destroyed;
    for (int i = 0; i < 3; ++i) {
      group->ScheduleAfter(0s, [&, destroys = i == round % 3] {
        all_in.CountDown();
        all_in.Wait();
        if (!destroys) {
          group->Close();
          ++finished;
          return;
        }
        delete group;
        EXPECT_EQ(finished, 2);
        destroyed.CountDown();
      });
    }
    all_in.CountDown();
    destroyed.Wait();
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
    group_->Close();
    group_.reset();
    return testing::Value(status, IsError(absl::StatusCode::kFailedPrecondition, "fork")) &&
           probe_.destroyed == 0;
  }));
  timers_->Advance(1s);
  EXPECT_EQ(probe_.runs, 1);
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
  // The survivor, one that waits for the next timer, and a spare for each.
  EXPECT_LE(bytes_each(), empty + int64_t{4} * 64);
}
#endif

}  // namespace
}  // namespace timer_thread
