#include "absl/cleanup/cleanup.h"
#include "tests/integrations/asio/support.h"

// In plugin.cc.
void SleepInPlugin(timer_thread::Scheduler& timers, void (*on_wake)(void*), void* argument);

namespace timer_thread {
namespace {

class AsioDriverTest : public testing::Test {
 protected:
  Scheduler& timers() { return driver_->scheduler(); }

  asio::io_context io_;
  std::unique_ptr<AsioDriver> driver_ = AsioDriver::Create(io_).value();
};

TEST_F(AsioDriverTest, BadOptionsAreNamed) {
  EXPECT_THAT(AsioDriver::Create(io_, {.num_buckets = 1025}).status(),
              IsError(absl::StatusCode::kInvalidArgument, "num_buckets"));
}

TEST_F(AsioDriverTest, RunsOnTheLoopWhatAnyThreadSchedules) {
  constexpr int kRounds = 200;
  std::atomic<int> on_loop{0};
  std::thread producer([&] {
    for (int i = 0; i < kRounds; ++i) {
      Latch fired;
      const TimePoint deadline = timers().DeadlineAfter(1us * i);
      timers().ScheduleAt(deadline, [&] {
        if (io_.get_executor().running_in_this_thread() && Clock::now() >= deadline) ++on_loop;
        fired.CountDown();
      });
      fired.Wait();
    }
    asio::post(io_, [&] { driver_->Stop(); });
  });
  io_.run();
  producer.join();
  EXPECT_EQ(on_loop, kRounds);
}

TEST_F(AsioDriverTest, StopAbortsTheSleepsAndLetsRunReturn) {
  Results results;
  const auto record = [&](ErrorCode error) {
    results.push_back(error);
    driver_->Stop();
  };
  AsyncSleepFor(timers(), 1ms, On(io_, record));
  AsyncSleepFor(timers(), 1h, On(io_, record));
  io_.run();
  EXPECT_EQ(results, Results({kSuccess, kAborted}));
}

TEST_F(AsioDriverTest, ASleepWithABareHandlerCompletesOnTheLoop) {
  std::atomic<bool> on_loop{false};
  AsyncSleepFor(timers(), 1ms, Completion([&](ErrorCode) {
                  on_loop = io_.get_executor().running_in_this_thread();
                  io_.stop();
                }));
  io_.run();
  EXPECT_TRUE(on_loop);
}

TEST_F(AsioDriverTest, ASleepInAParallelGroupCancelsTheReadFromTheLoop) {
  Wire wire(io_.get_executor());
  std::thread::id slept_on;
  Results results;
  asio::experimental::make_parallel_group(wire.socket.async_read_some(wire.buffer(), kDeferred),
                                          AsyncSleepFor(timers(), 1ms, kDeferred))
      .async_wait(
          [&](auto... /*first_results*/) {
            if (slept_on == std::thread::id()) slept_on = std::this_thread::get_id();
            return asio::cancellation_type::all;
          },
          [&](std::array<size_t, 2>, ErrorCode read, size_t, ErrorCode slept) {
            results = {read, slept};
            io_.stop();
          });
  io_.run();
  EXPECT_EQ(slept_on, std::this_thread::get_id());
  EXPECT_EQ(results, Results({kAborted, kSuccess}));
}

TEST_F(AsioDriverTest, ASharedObjectWithHiddenSymbolsFindsTheLoop) {
  SleepInPlugin(
      timers(), [](void* driver) { static_cast<AsioDriver*>(driver)->Stop(); }, driver_.get());
  io_.run();
  EXPECT_THAT(timers().GetStats(), HasOutcomes({.fired = 1}));
}

TEST_F(AsioDriverTest, ASchedulerThatTakesAnOldDriversAddressHasNoLoop) {
  driver_.reset();
  const auto pollable = NewPollable();
  EXPECT_THROW(AsyncSleepFor(*pollable, 1s, Completion([](ErrorCode) {})), SystemError);
}

TEST_F(AsioDriverTest, AfterAStallItServesTheSocketsBeforeItsCallbacks) {
  std::deque<Wire> wires;
  size_t replies = 0;
  while (wires.size() < kManyWires) {
    wires.emplace_back(io_.get_executor())
        .socket.async_wait(asio::posix::descriptor_base::wait_read,
                           Completion([&](ErrorCode) { ++replies; }));
  }
  io_.poll();
  size_t replies_by_then = 0;
  timers().ScheduleAfter(0s, kNothing);  // Puts the driver's descriptor first in line.
  Linger();
  for (const Wire& wire : wires) wire.Reply();
  timers().ScheduleAfter(0s, [&] {
    replies_by_then = replies;
    driver_->Stop();
  });
  io_.run();
  EXPECT_EQ(replies_by_then, kManyWires);
}

// The timeout is hardly late, so it gets no grace, and its timerfd is ahead of the socket in epoll.
// Each stall has a new loop, because a loop that keeps stalling counts as saturated.
TEST_F(AsioDriverTest, AReplyBeatsATimeoutThatComesDueAtTheEndOfAStall) {
  for (int i = 0; i < 5; ++i) {
    asio::io_context io;
    const auto driver = AsioDriver::Create(io).value();
    Scheduler& timers = driver->scheduler();
    Wire wire(io.get_executor());
    std::optional<ErrorCode> result;
    asio::post(io, [&] {
      ReadCompletion record = [&](ErrorCode error, size_t) { result = error; };
      wire.socket.async_read_some(wire.buffer(), WithTimeout(timers, 15ms, std::move(record)));
      const TimePoint deadline = timers.DeadlineAfter(15ms);
      Linger();
      wire.Reply();
      while (Clock::now() < deadline) {
      }
    });
    while (!result) io.run_one();
    EXPECT_FALSE(*result);
  }
}

TEST_F(AsioDriverTest, InAForkedChildItStopsAndLetsRunReturn) {
  Results results;
  const TimerId id = timers().ScheduleAfter(1h, [&] { driver_->Stop(); });
  AsyncSleepFor(timers(), 2h, On(io_, [&](ErrorCode error) { results.push_back(error); }));
  EXPECT_TRUE(HoldsInChildOf(io_, [&] {
    io_.run();
    return results == Results({kAborted});
  }));
  io_.poll();
  EXPECT_EQ(results, Results());
  timers().RescheduleAfter(id, 1ms);
  io_.run();
  EXPECT_EQ(results, Results({kAborted}));
}

TEST_F(AsioDriverTest, ACallbackMayDestroyTheDriver) {
  Probe probe;
  timers().ScheduleAfter(0s, [&] { driver_.reset(); });
  timers().ScheduleAfter(1h, probe.MakeCallback());
  io_.run();
  EXPECT_EQ(driver_, nullptr);
  EXPECT_EQ(probe.destroyed, 1);
}

TEST_F(AsioDriverTest, MayBeDestroyedWithItsWakeUpAlreadyQueued) {
  // Both descriptors are ready at the loop's first look, so the second handler is queued by the
  // time that the first destroys its driver.
  auto other = AsioDriver::Create(io_).value();
  int runs = 0;
  const auto destroy_both = [&] {
    ++runs;
    driver_.reset();
    other.reset();
  };
  timers().ScheduleAfter(0s, destroy_both);
  other->scheduler().ScheduleAfter(0s, destroy_both);
  Linger();
  io_.run();
  EXPECT_EQ(runs, 1);
}

int LowestFreeDescriptor() {
  const int fd = dup(STDERR_FILENO);
  close(fd);
  return fd;
}

TEST_F(AsioDriverTest, ClosesItsDescriptorOnceAndNotBeforeItIsDestroyed) {
  const int fd = LowestFreeDescriptor();
  auto driver = AsioDriver::Create(io_).value();
  driver->Stop();
  EXPECT_NE(LowestFreeDescriptor(), fd);
  driver.reset();
  ASSERT_EQ(dup(STDERR_FILENO), fd);  // A second close would hit this.
  driver_.reset();
  io_.run();
  EXPECT_EQ(close(fd), 0);
}

// The timerfd, the reactor and the marker each need descriptors. Each runs out in turn.
TEST_F(AsioDriverTest, WithTooFewDescriptorsCreateSaysSo) {
  if (kSanitized) GTEST_SKIP() << "UBSan needs a pipe for each type that it has not seen";
  rlimit limit = {};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
  const absl::Cleanup restore = [&] { setrlimit(RLIMIT_NOFILE, &limit); };
  const int lowest = LowestFreeDescriptor();
  for (int spare = 0;; ++spare) {
    const rlimit few = {static_cast<rlim_t>(lowest + spare), limit.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &few), 0);
    asio::io_context io;
    const auto driver = AsioDriver::Create(io);
    if (driver.ok()) break;
    ASSERT_THAT(driver.status(), IsError(absl::StatusCode::kResourceExhausted));
  }
}

TEST(AsioDriverThreadTest, AnyThreadMayStopOrDestroyItWhileSeveralRunTheLoop) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937 random(seed);
    asio::io_context io;
    auto driver = AsioDriver::Create(io).value();
    std::atomic<int> ended{0};
    std::atomic<bool> stopped{false};
    int runs = 0;  // Not atomic: callbacks do not overlap.
    for (int i = 0; i < 8; ++i) {
      driver->scheduler().ScheduleEvery(20us, [&] {
        ++runs;
        EXPECT_FALSE(stopped);
      });
      AsyncSleepFor(driver->scheduler(), 1us * (random() % 600),
                    Completion([&](ErrorCode) { ++ended; }));
    }
    std::thread loop([&] { RunThreads(4, [&](int) { io.run(); }); });
    std::this_thread::sleep_for(1us * (random() % 600));
    if (seed % 2 == 0) RunThreads(2, [&](int) { driver->Stop(); });
    driver.reset();
    stopped = true;
    loop.join();
    ASSERT_EQ(ended, 8);
  }
}

}  // namespace
}  // namespace timer_thread
