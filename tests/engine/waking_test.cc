// ThreadOptions::min_wake_interval and short_slice.

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmath>

#include "tests/support/support.h"
#include "timer_thread/c_api.h"

namespace timer_thread {
namespace {

ThreadOptions WithInterval(Delay interval) {
  ThreadOptions options;
  options.min_wake_interval = interval;
  return options;
}

// An interval of an hour hangs a test wherever it applies and must not.

TEST(WakeIntervalTest, ALoneTimerWaitsForNoIntervalAndTakesTwoWakeups) {
  const auto timers = NewThread({}, WithInterval(1h));
  Linger();
  Latch fired;
  timers->ScheduleAfter(30ms, [&] {
    EXPECT_LE(timers->GetStats().wakeups, 2U);  // To learn of it, and to run it.
    fired.CountDown();
  });
  fired.Wait();
}

TEST(WakeIntervalTest, APassThatRunsNothingStartsNoInterval) {
  ThreadOptions options = WithInterval(1h);
  Gate gate;
  options.on_start = [&] { gate.Pass(); };
  const auto timers = NewThread({}, options);
  timers->Cancel(timers->ScheduleAfter(1ms, kNothing));
  gate.open.CountDown();
  Linger();
  RunOn(*timers, Nothing);
}

TEST(WakeIntervalTest, ADenseStreamIsServedInBatches) {
  for (const auto delay : {0ms, 5ms}) {
    const auto timers = NewThread({}, WithInterval(40ms));
    const TimePoint start = Clock::now();
    Latch fired(200);
    for (int i = 0; i < 200; ++i) {
      timers->ScheduleAfter(delay, [&] { fired.CountDown(); });
      std::this_thread::sleep_for(500us);
    }
    fired.Wait();
    // One to learn of a timer, and one to run the batch.
    const uint64_t wakeups = timers->GetStats().wakeups;
    EXPECT_LE(wakeups, 2 * static_cast<uint64_t>((Clock::now() - start) / 40ms) + 3);
  }
}

TEST(WakeIntervalTest, ItDelaysNeitherWhatIsDueWhenAPassEndsNorStop) {
  const auto timers = NewThread({}, WithInterval(1h));
  Latch chain_ended;
  int links = 0;
  std::function<void()> link = [&] {
    if (++links == 100) return chain_ended.CountDown();
    timers->ScheduleAfter(0s, link);
  };
  timers->ScheduleAfter(0s, link);
  chain_ended.Wait();
  timers->ScheduleAfter(1min, kNothing);
  Linger();
  timers->Stop();
  EXPECT_THAT(timers->GetStats(), HasOutcomes({100, 0, 1, 0}));
}

TEST(WakeIntervalTest, ItDoesNotMakeATimerWaitForTheSlackOfAnother) {
  ThreadOptions options = WithInterval(200ms);
  options.slack = 1h;
  Gate gate;
  options.on_start = [&] { gate.Pass(); };
  const auto timers = NewThread({}, options);
  Latch first;
  timers->ScheduleAfter(0s, [&] {
    timers->ScheduleAfter(100ms, kNothing);
    first.CountDown();
  });
  gate.open.CountDown();
  first.Wait();
  Linger();
  Latch second;
  timers->ScheduleAfter(-2h, [&] { second.CountDown(); });  // Its own slack is over.
  second.Wait();
}

// tests/explore counts the ticks exactly, on a clock that cannot stall.
TEST(WakeIntervalTest, TicksThatComeDueInOneIntervalAllRun) {
  ThreadOptions options;
  options.min_wake_interval = 50ms;
  std::atomic<uint64_t> runs{0};
  const auto timers = NewThread({}, options);
  timers->ScheduleEvery(5ms, [&] { ++runs; });
  Await([&] { return runs >= 40; });
  EXPECT_LT(timers->GetStats().wakeups, runs / 2);
}

TEST(WakeIntervalTest, SpinningTurnsItOff) {
  ThreadOptions options = WithInterval(1h);
  options.spin_before_deadline = 1us;
  const auto timers = NewThread({}, options);
  for (int i = 0; i < 3; ++i) {
    RunOn(*timers, Nothing);
    Linger();
  }
}

TEST(WakeIntervalTest, ABadOneIsNamed) {
  for (const Delay bad : {Delay(-1ns), Delay(1s * NAN), Delay(std::chrono::hours::max())}) {
    EXPECT_THAT(TimerThread::Create({}, WithInterval(bad)).status(),
                IsError(absl::StatusCode::kInvalidArgument, "min_wake_interval"));
  }
}

// The kernel's struct sched_attr.
struct Scheduling {
  static Scheduling Get() {
    Scheduling scheduling = {};
    syscall(SYS_sched_getattr, 0, &scheduling, sizeof(scheduling), 0);
    return scheduling;
  }

  uint32_t size, policy;
  uint64_t flags;
  int32_t nice;
  uint32_t priority;
  uint64_t slice, deadline, period;
};

class SliceTest : public testing::Test {
 protected:
  void SetUp() override {
    if (usual_.slice == 0) GTEST_SKIP() << "this kernel has no slices to choose";
  }

  static Scheduling OfThread(std::optional<bool> short_slice, std::function<void()> on_start = {}) {
    ThreadOptions options;
    options.short_slice = short_slice;
    options.on_start = std::move(on_start);
    Scheduling scheduling = {};
    const auto timers = NewThread({}, options);
    RunOn(*timers, [&] { scheduling = Scheduling::Get(); });
    EXPECT_EQ(timers->GetStats().short_slice, scheduling.slice == 100'000);
    return scheduling;
  }

  const Scheduling usual_ = Scheduling::Get();
};

TEST_F(SliceTest, IsShortUnlessTurnedOffOrFiltered) {
  EXPECT_EQ(OfThread(true).slice, 100'000U);
  EXPECT_EQ(OfThread(false).slice, usual_.slice);
  EXPECT_EQ(OfThread(std::nullopt).slice, prctl(PR_GET_SECCOMP) > 0 ? usual_.slice : 100'000U);
}

TEST_F(SliceTest, ChangesNothingElse) {
  const Scheduling seen = OfThread(true, [] { setpriority(PRIO_PROCESS, 0, 19); });
  EXPECT_EQ(std::tuple(seen.slice, seen.nice, seen.policy, seen.flags),
            std::tuple(100'000U, 19, usual_.policy, usual_.flags));
}

TEST_F(SliceTest, LeavesAloneWhatTheUserHasChosen) {
  const auto choose = [](uint32_t policy, uint64_t slice) {
    return OfThread(true, [=] {
      Scheduling chosen = Scheduling::Get();
      chosen.policy = policy;
      chosen.slice = slice;
      EXPECT_EQ(syscall(SYS_sched_setattr, 0, &chosen, 0), 0);
    });
  };
  const Scheduling batch = choose(SCHED_BATCH, 0);
  EXPECT_EQ(std::pair(batch.policy, batch.slice), std::pair(uint32_t{SCHED_BATCH}, usual_.slice));
  EXPECT_EQ(choose(SCHED_OTHER, 7'000'000).slice, 7'000'000U);
}

TEST_F(SliceTest, BothOptionsReachTheCInterface) {
  struct Seen {
    Latch ran;
    uint64_t slice = 0;
  };
  for (const int slice : {TT_SLICE_SHORT, TT_SLICE_UNCHANGED}) {
    tt_options options = {};
    options.short_slice = slice;
    options.min_wake_interval_ns = slice == TT_SLICE_SHORT ? 50'000'000 : TT_WAKE_FOR_EACH_DEADLINE;
    tt_scheduler* timers = nullptr;
    ASSERT_EQ(tt_create(&options, &timers, nullptr, 0), TT_OK);
    const tt_callback look = [](void* seen) {
      static_cast<Seen*>(seen)->slice = Scheduling::Get().slice;
      static_cast<Seen*>(seen)->ran.CountDown();
    };
    Seen first, second;
    const int64_t start = tt_now();
    tt_schedule_after(timers, 0, look, &first, nullptr);
    first.ran.Wait();
    tt_schedule_after(timers, 20'000'000, look, &second, nullptr);
    second.ran.Wait();
    EXPECT_EQ(first.slice, slice == TT_SLICE_SHORT ? 100'000U : usual_.slice);
    // Unless the thread was so slow that the second was due when the first pass ended.
    EXPECT_TRUE(tt_now() - start >= options.min_wake_interval_ns ||
                tt_get_stats(timers).wakeups <= 1);
    tt_destroy(timers);
  }
}

}  // namespace
}  // namespace timer_thread
