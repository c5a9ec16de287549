#include "timer_thread/integrations/brpc/gauges.h"

#include <sys/wait.h>
#include <unistd.h>

#include <memory>
#include <string>
#include <vector>

#include "tests/integrations/brpc/no_memory.h"
#include "tests/integrations/brpc/seccomp.h"
#include "tests/support/process.h"
#include "tests/support/support.h"

namespace timer_thread {

// Outside the unnamed namespace, so that it has a name to show.
template <const char&>
struct CallbackWithAnAwkwardName {
  void operator()() const { (*body)(); }
  const std::function<void()>* body;
};
inline constexpr char kAwkward = 0;

namespace {

using internal::Gauges;

class GaugesTest : public testing::Test {
 protected:
  // One second, in which `count` timers fire `late`, and as many are cancelled.
  Gauges::Values AfterASecond(int count, std::chrono::nanoseconds late = 0s) {
    for (int i = 0; i < count; ++i) {
      timers_->ScheduleAfter(1s - late, kNothing);
      timers_->Cancel(timers_->ScheduleAfter(1h, kNothing));
    }
    timers_->Jump(1s);
    return gauges_.ReadNumbers();
  }

  const std::unique_ptr<ManualScheduler> timers_ = NewManual();
  Gauges gauges_{*timers_, 10s};
};

TEST_F(GaugesTest, TheFirstReadingIsFresh) {
  timers_->ScheduleAfter(1h, kNothing);
  const Gauges::Values values = gauges_.ReadNumbers();
  EXPECT_EQ(values.pending, 1);
  EXPECT_EQ(values.scheduled_per_second, 0);
  EXPECT_EQ(values.usage, 0);
  EXPECT_EQ(gauges_.ReadRunningName(), "");
  EXPECT_GT(values.memory_bytes, 0);
}

TEST_F(GaugesTest, RatesFollowTheWindow) {
  for (int second = 0; second < 15; ++second) {
    const Gauges::Values values = AfterASecond(100);
    EXPECT_EQ(values.scheduled_per_second, 200);
    EXPECT_EQ(values.fired_per_second, 100);
  }
  for (int second = 1; second <= 10; ++second) {
    EXPECT_EQ(AfterASecond(0).fired_per_second, 100 - 10 * second);
  }
}

TEST_F(GaugesTest, AnEagerReaderDoesNotStretchTheWindow) {
  AfterASecond(100);
  for (int step = 0; step < 110; ++step) {
    timers_->Advance(100ms);
    gauges_.ReadNumbers();
  }
  EXPECT_EQ(gauges_.ReadNumbers().fired_per_second, 0);
}

TEST_F(GaugesTest, LatenessForgetsWhatLeftTheWindow) {
  const auto an_eighth_above = [](int64_t us) {
    return testing::AllOf(testing::Ge(us), testing::Le(us + us / 8));
  };
  EXPECT_THAT(AfterASecond(1000, 390ms).lateness_p50_us, an_eighth_above(390'000));
  for (int second = 0; second < 10; ++second) AfterASecond(0);
  EXPECT_EQ(gauges_.ReadNumbers().lateness_max_us, 0);

  AfterASecond(1, 70ms);
  AfterASecond(9, 5ms);
  const Gauges::Values values = AfterASecond(190, 300us);
  EXPECT_THAT(values.lateness_p50_us, an_eighth_above(300));
  EXPECT_THAT(values.lateness_p99_us, an_eighth_above(5'000));
  EXPECT_THAT(values.lateness_max_us, an_eighth_above(70'000));
}

TEST_F(GaugesTest, AStuckCallbackShowsAsText) {
  Gauges::Values values;
  std::string name;
  const std::function<void()> stick = [&] {
    timers_->Advance(400ms);
    name = gauges_.ReadRunningName();
    values = gauges_.ReadNumbers();
  };
  timers_->ScheduleAfter(400ms, CallbackWithAnAwkwardName<kAwkward>{&stick});
  timers_->ScheduleAfter(410ms, kNothing);
  timers_->Advance(400ms);
  EXPECT_EQ(values.overdue_us, 390'000);
  EXPECT_EQ(values.running_us, 400'000);
  EXPECT_EQ(values.usage, 0.5);
  EXPECT_THAT(name, testing::HasSubstr("CallbackWithAnAwkwardName["));
  EXPECT_EQ(name.find_first_of("<>&\""), std::string::npos);
}

TEST_F(GaugesTest, TheNameAndTheTimeAreOfOneRun) {
  timers_->ScheduleAfter(1s, [&] {
    timers_->Advance(50ms);
    EXPECT_EQ(gauges_.ReadNumbers().running_us, 50'000);
  });
  const std::function<void()> second = [&] {
    timers_->Advance(10ms);
    EXPECT_THAT(gauges_.ReadRunningName(), testing::HasSubstr("CallbackWithAnAwkwardName"));
    EXPECT_EQ(gauges_.ReadNumbers().running_us, 10'000);
  };
  timers_->ScheduleAfter(1001ms, CallbackWithAnAwkwardName<kAwkward>{&second});
  timers_->Advance(2s);
  EXPECT_EQ(timers_->GetStats().fired, 2U);
}

TEST_F(GaugesTest, ALargePoolIsNotWalkedEachSecondAndItsRatesHold) {
  for (int i = 0; i < 400'000; ++i) timers_->ScheduleAfter(1h, kNothing);
  ASSERT_GT(gauges_.ReadNumbers().memory_bytes, 16 << 20);
  int walks = 0;
  Gauges::Values values;
  for (int second = 0; second < 30; ++second) {
    values = AfterASecond(100);
    if (values.age_ms == 0) ++walks;
  }
  EXPECT_GT(walks, 2);
  EXPECT_LE(walks, 10);
  EXPECT_EQ(values.fired_per_second, 100);
}

TEST_F(GaugesTest, OneReadingServesAWholePage) {
  gauges_.ReadNumbers();
  timers_->ScheduleAfter(1h, kNothing);
  timers_->Advance(99ms);
  EXPECT_EQ(gauges_.ReadNumbers().pending, 0);
  EXPECT_EQ(gauges_.ReadNumbers().age_ms, 99);
  timers_->Advance(1s);
  EXPECT_EQ(gauges_.ReadNumbers().pending, 1);
}

using GaugesDeathTest = GaugesTest;

TEST_F(GaugesDeathTest, TheNumbersLookUpNoName) {
  InNewProcess([&] {
    static int64_t running_us = 0;
    static const std::function<void()> read = [&] {
      timers_->Advance(1s);
      running_us = gauges_.ReadNumbers().running_us;
    };
    void (*plain_function)() = [] { read(); };  // Its name is in the program's file.
    timers_->ScheduleAfter(1s, plain_function);
    InstallSeccompFilter(SYS_openat, SECCOMP_RET_KILL_PROCESS);
    timers_->Advance(1s);
    EXPECT_EQ(running_us, 1'000'000);
  });
}

// bvar's sampling thread reads them, and would not catch std::bad_alloc.
TEST_F(GaugesDeathTest, TheNumbersNeedNoMemory) {
  if (kSlow) GTEST_SKIP() << "a sanitizer or an emulator needs memory of its own";
  InNewProcess([&] {
    timers_->ScheduleAfter(1h, kNothing);
    int64_t pending = 0;
    {
      const NoMemory no_memory;
      for (int second = 0; second < 30; ++second) {
        timers_->Advance(1s);
        pending += gauges_.ReadNumbers().pending;
      }
    }
    EXPECT_EQ(pending, 30);
  });
}

TEST_F(GaugesTest, AForkedChildReadsZeros) {
  ASSERT_EQ(AfterASecond(1).fired_per_second, 1);
  const pid_t child = fork();
  if (child == 0) _exit(static_cast<int>(gauges_.ReadNumbers().fired_per_second));
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace timer_thread
