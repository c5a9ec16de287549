// A tracker works off a mass expiry in batches. Only the first waits for the slack.

#include <atomic>

#include "tests/support/support.h"
#include "timer_thread/idle_tracker.h"

namespace timer_thread {
namespace {

constexpr int kMassExpiry = 20'000;

// The slack is so long that a batch which waited for it would never run. The parameter says whether
// there is an executor.
class BatchTest : public testing::TestWithParam<bool> {
 protected:
  BatchTest() {
    SchedulerOptions options;
    if (GetParam()) options.executor = pool_.executor();
    ThreadOptions thread;
    thread.slack = 1h;
    thread.on_start = [this] { start_.Wait(); };
    timers_ = NewThread(options, thread);
  }

  // Each batch takes long enough for the thread to drain ahead.
  void Count() {
    if (++done_ % 100 == 0) SpinFor(1ms);
  }

  void WakeUntilTheFirstAndAwaitAll() {
    start_.CountDown();
    Await([&] {
      if (done_ == 0) timers_->ScheduleAt(TimePoint::min(), kNothing);
      return done_ == kMassExpiry;
    });
  }

  Latch start_;
  std::atomic<int> done_{0};
  ThreadPool pool_{1};
  std::unique_ptr<TimerThread> timers_;
};

INSTANTIATE_TEST_SUITE_P(, BatchTest, testing::Bool());

TEST_P(BatchTest, OfATracker) {
  const auto tracker =
      IdleTracker::Create(*timers_, 100ms, 100ms, [this](uint64_t /*key*/) { Count(); }).value();
  for (int i = 0; i < kMassExpiry; ++i) ASSERT_TRUE(tracker->Add(0).ok());
  WakeUntilTheFirstAndAwaitAll();
}

}  // namespace
}  // namespace timer_thread
