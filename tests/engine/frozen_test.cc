// A real thread is frozen in a signal handler, wherever it happens to be, while others go on. The
// explorer does the same at every step, on a model.

#include "tests/support/support.h"
#include "tools/stress/hold.h"

namespace timer_thread {
namespace {

constexpr int kRounds = 100;

class FrozenTest : public testing::TestWithParam<Driver> {
 protected:
  void SetUp() override {
    if (!stress::kCanHold)
      GTEST_SKIP() << "the thread could be frozen in the sanitizer's allocator";
  }

  // Freezes a thread that repeats `call`, again and again. Each time, `meanwhile` must return and a
  // near timer must fire.
  void Freeze(const std::function<void()>& call, const std::function<void()>& meanwhile = Nothing) {
    std::atomic<bool> done{false};
    std::atomic<uint64_t> calls{0};
    std::thread victim([&] {
      for (; !done; ++calls) call();
    });
    for (int round = 1; round <= kRounds; ++round) {
      Await([&, before = calls.load()] { return calls != before; });
      const stress::Hold hold(victim);
      meanwhile();
      EXPECT_TRUE(timers_->ScheduleAfter(200us, probe_.MakeCallback()));
      timers_.RunUntil([&] { return probe_.runs == round; });
    }
    done = true;
    victim.join();
  }

  Probe probe_;
  Driven timers_{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(, FrozenTest, testing::ValuesIn(kAllDrivers),
                         testing::PrintToStringParamName());

TEST_P(FrozenTest, InGetStats) {
  Freeze([&] { timers_->GetStats(); }, [&] { timers_->GetStats(); });
}

TEST_P(FrozenTest, InRescheduleAndItsTimerCanBeCancelled) {
  std::atomic<TimerId> id{timers_->ScheduleAfter(1h, kNothing)};
  Freeze([&] { timers_->RescheduleAfter(id, 1h); },
         [&] {
           EXPECT_EQ(timers_->Cancel(id), CancelResult::kCancelled);
           id = timers_->ScheduleAfter(1h, kNothing);
         });
}

TEST_P(FrozenTest, WhileThePoolGrows) {
  int left = Scaled(2'000'000);
  Freeze(
      [&] {
        if (left > 0 && timers_->ScheduleAfter(1h, kNothing)) --left;
      },
      [&] {
        for (int i = 0; i < 500; ++i) ASSERT_TRUE(timers_->ScheduleAfter(1h, kNothing));
      });
}

// Each deadline is the nearest so far, so each call has to wake the driver.
TEST_P(FrozenTest, WhileItWakesTheDriver) {
  TimePoint deadline = timers_->DeadlineAfter(1'000'000h);
  Freeze([&] { timers_->Cancel(timers_->ScheduleAt(deadline -= 1s, kNothing)); });
}

TEST(FrozenJobTest, AnExecutorsThreadHoldsUpOnlyItsOwnTimer) {
  if (!stress::kCanHold) GTEST_SKIP() << "the thread could be frozen in the sanitizer's allocator";
  // The periodic timer's one job goes to the victim, and the others run inline.
  std::atomic<Callback*> posted{nullptr};
  std::atomic<bool> to_victim{true};
  const auto timers = NewThread(WithExecutor([&](Callback job) {
    if (to_victim) return delete posted.exchange(new Callback(std::move(job)));
    job();
  }));
  std::atomic<bool> done{false};
  std::atomic<int> ticks{0};
  std::thread victim([&] {
    while (!done) {
      if (const std::unique_ptr<Callback> job{posted.exchange(nullptr)}) (*job)();
    }
  });
  timers->ScheduleEvery(1us, [&] { ++ticks; });
  for (int round = 0; round < kRounds; ++round) {
    to_victim = true;
    Await([&, before = ticks.load()] { return ticks > before + 2; });
    const stress::Hold hold(victim);
    to_victim = false;
    std::atomic<bool> fired{false};
    const TimerId id = timers->ScheduleAfter(200us, [&] { fired = true; });
    Await([&] { return fired.load(); });
    timers->CancelAndWait(id);
    EXPECT_GT(timers->GetStats().periodic_runs, 0U);
  }
  done = true;
  victim.join();
  timers->Stop();
  delete posted.load();
}

}  // namespace
}  // namespace timer_thread
