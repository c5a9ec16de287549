// As frozen_test.cc, while the timer thread and all spares but one hang in callbacks as well. A
// caller must then wake a spare, and may be frozen between waking one thread and the next.

#include "tests/support/support.h"
#include "tools/stress/hold.h"

namespace timer_thread {
namespace {

TEST(FrozenBesideSparesTest, ACallerDelaysNoTimerWithTwoBucketsAndOneFreeThread) {
  if (!stress::kCanHold) GTEST_SKIP() << "the thread could be frozen in the sanitizer's allocator";
  std::vector<Gate> gates(3);
  const auto timers = NewThread({/*num_buckets=*/2, /*max_pending=*/100}, WithSpares(gates.size()));
  for (Gate& gate : gates) timers->ScheduleAfter(0s, [&gate] { gate.Pass(); });
  for (Gate& gate : gates) gate.entered.Wait();

  std::atomic<bool> done{false};
  std::atomic<uint64_t> calls{0};
  std::thread victim([&] {
    for (; !done; ++calls) {
      const TimerId id = timers->ScheduleAfter(100us, kNothing);
      timers->RescheduleAfter(id, 0s);
      timers->Cancel(id);
    }
  });
  for (int round = 0; round < 100; ++round) {
    Await([&, before = calls.load()] { return calls != before; });
    const stress::Hold hold(victim);
    for (const auto delay : {0us, 500us}) {
      Latch fired;
      EXPECT_TRUE(timers->ScheduleAfter(delay, [&] { fired.CountDown(); }));
      fired.Wait();
    }
    EXPECT_GE(timers->GetStats().all_running.size(), gates.size());
  }
  done = true;
  victim.join();
  for (Gate& gate : gates) gate.open.CountDown();
  timers->Stop();
}

}  // namespace
}  // namespace timer_thread
