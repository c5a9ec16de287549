#include "timer_thread/scoped_timer.h"

#include <optional>
#include <thread>
#include <type_traits>

#include "tests/support/features.h"

namespace timer_thread {
namespace {

static_assert(!std::is_copy_constructible_v<ScopedTimer>);
static_assert(std::is_nothrow_move_constructible_v<ScopedTimer>);
static_assert(std::is_nothrow_move_assignable_v<ScopedTimer>);

class ScopedTimerTest : public testing::Test {
 protected:
  ScopedTimer After(Delay delay, Callback callback) {
    return {*timers_, timers_->ScheduleAfter(delay, std::move(callback))};
  }

  const std::unique_ptr<ManualScheduler> timers_ = NewManual();
  int runs_ = 0;
};

TEST_F(ScopedTimerTest, RunsWhileItIsOwnedAndNotAfter) {
  {
    const ScopedTimer timer(*timers_, timers_->ScheduleEvery(1s, [&] { ++runs_; }));
    EXPECT_TRUE(timer);
    timers_->Advance(3s);
  }
  timers_->Advance(3s);
  EXPECT_EQ(runs_, 3);
}

TEST_F(ScopedTimerTest, AnEmptyOrRefusedOneDoesNothing) {
  const ScopedTimer timers[] = {{}, After(1s, nullptr)};
  for (const ScopedTimer& timer : timers) {
    EXPECT_FALSE(timer);
    EXPECT_EQ(timer.Cancel(), CancelResult::kNotFound);
    EXPECT_EQ(timer.CancelAndWait(), CancelResult::kNotFound);
    EXPECT_FALSE(timer.RescheduleAfter(1s));
    EXPECT_FALSE(timer.RescheduleAt(TimePoint()));
  }
  EXPECT_THAT(timers[1].id().status(), IsError(absl::StatusCode::kInvalidArgument, "empty"));
}

TEST_F(ScopedTimerTest, MovingPassesTheTimerOnAndEndsTheOneReplaced) {
  ScopedTimer kept = After(1s, [&] { runs_ += 100; });
  {
    ScopedTimer first = After(1s, [&] { ++runs_; });
    ScopedTimer second = std::move(first);
    kept = std::move(second);
  }
  ScopedTimer& same = kept;
  kept = std::move(same);
  timers_->Advance(1s);
  EXPECT_EQ(runs_, 1);
}

TEST_F(ScopedTimerTest, AReleasedTimerGoesOn) {
  const TimerId id = After(1s, [&] { ++runs_; }).Release();
  EXPECT_TRUE(timers_->RescheduleAfter(id, 2s));
  timers_->Advance(2s);
  EXPECT_EQ(runs_, 1);
}

TEST_F(ScopedTimerTest, ReschedulesAndCancels) {
  const ScopedTimer timer = After(1s, [&] { ++runs_; });
  EXPECT_TRUE(timer.RescheduleAfter(5s));
  timers_->Advance(4s);
  EXPECT_TRUE(timer.RescheduleAt(TimePoint(9s)));
  timers_->Advance(4s);
  EXPECT_EQ(timer.Cancel(), CancelResult::kCancelled);
  timers_->Advance(4s);
  EXPECT_EQ(runs_, 0);
}

TEST_F(ScopedTimerTest, ItsCallbackMayReplaceOrDestroyIt) {
  std::optional<ScopedTimer> timer;
  timer = After(1s, [&] {
    *timer = After(1s, [&] {
      timer.reset();
      ++runs_;
    });
  });
  timers_->Advance(2s);
  EXPECT_EQ(runs_, 1);
}

TEST_F(ScopedTimerTest, DestructionAndAssignmentWaitForARunEvenAfterCancel) {
  for (const bool assign : {false, true}) {
    Gate gate;
    std::optional<ScopedTimer> timer = After(1s, [&] { gate.Pass(); });
    std::thread driver([&] { timers_->Advance(1s); });
    gate.entered.Wait();
    EXPECT_EQ(timer->Cancel(), CancelResult::kRunning);
    ExpectWaitsFor(gate, [&] {
      if (assign) *timer = {};
      if (!assign) timer.reset();
    });
    driver.join();
  }
}

}  // namespace
}  // namespace timer_thread
