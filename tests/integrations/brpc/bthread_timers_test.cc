// What tests/compat cannot show through the interface of bthread::TimerThread.

#include "timer_thread/integrations/brpc/bthread_timers.h"

#include <unistd.h>

#include <array>
#include <climits>

#include "tests/integrations/brpc/no_memory.h"
#include "tests/support/features.h"

namespace timer_thread {
namespace {

using internal::BthreadTimers;

void CountDownLatch(void* latch) { static_cast<Latch*>(latch)->CountDown(); }

// True if timers are refused while there is no memory, and the accepted ones are unharmed.
bool OutlivesAShortageOfMemory() {
  Latch fired;
  BthreadTimers timers;
  if (timers.Start({}) != 0) return false;
  const auto schedule_far = [&] { return timers.Schedule(nullptr, nullptr, {INT_MAX, 0}); };
  const uint64_t first = schedule_far();
  int refused = 0;
  {
    const NoMemory no_memory;
    for (int i = 0; i < 300'000 && refused < 100; ++i) refused += schedule_far() == 0 ? 1 : 0;
  }
  if (timers.Schedule(CountDownLatch, &fired, {0, 0}) == 0) return false;
  fired.Wait();
  return refused == 100 && timers.Unschedule(first) == 0;
}

TEST(BthreadTimersDeathTest, WithNoMemoryScheduleReturnsZeroAndLogsTheCauseOnce) {
  if (kSlow) GTEST_SKIP() << "a sanitizer or an emulator needs memory of its own";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(_exit(OutlivesAShortageOfMemory() ? 0 : 1), testing::ExitedWithCode(0),
              "^bthread::TimerThread::schedule[^\n]*memory[^\n]*\n$");
}

TEST(BthreadTimersTest, WithASpareTheStopWaitsForBothCallbacksAndKeepsThePendingTimers) {
  for (const size_t last_to_return : {0U, 1U}) {
    std::array<Gate, 2> gates;
    BthreadTimers timers;
    BthreadTimers::Settings settings;
    settings.options.spare_threads = 1;
    ASSERT_EQ(timers.Start(settings), 0);
    for (Gate& gate : gates) {
      timers.Schedule([](void* held) { static_cast<Gate*>(held)->Pass(); }, &gate, {0, 0});
      gate.entered.Wait();
    }
    const uint64_t due =
        timers.Schedule([](void* /*argument*/) { ADD_FAILURE(); }, nullptr, {0, 0});
    std::thread stopper([&] {
      timers.Stop();
      EXPECT_TRUE(gates[0].passed && gates[1].passed);
    });
    Await([&] { return internal::SchedulerOf(timers.get())->IsStopped(); });
    for (const size_t gate : {1 - last_to_return, last_to_return}) {
      Linger();
      gates[gate].open.CountDown();
    }
    stopper.join();
    EXPECT_EQ(timers.Unschedule(due), 0);
  }
}

}  // namespace
}  // namespace timer_thread
