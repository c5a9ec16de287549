// What happens to timeouts when the loop is blocked past their deadlines. Real time is the subject.

#include "tests/integrations/asio/support.h"
#include "timer_thread/idle_tracker.h"

namespace timer_thread {
namespace {

enum class Timers { kDriver, kThread };
void PrintTo(Timers timers, std::ostream* out) {
  *out << (timers == Timers::kDriver ? "AsioDriver" : "TimerThread");
}

class AsioStallTest : public testing::TestWithParam<Timers> {
 protected:
  Scheduler& timers() { return GetParam() == Timers::kDriver ? driver_->scheduler() : *thread_; }

  // The peer sends `reply` while the loop is blocked, which it is for 55 ms past the deadline.
  void RunWithStall(const std::string& reply) {
    asio::post(io_, [&] {
      wire_.Send(reply);
      std::this_thread::sleep_until(deadline_ + 55ms);
    });
    io_.run();
  }

  ReadCompletion Record() {
    return [this](ErrorCode error, size_t bytes) {
      end_ = {error ? error : kSuccess, bytes};
      driver_->Stop();
    };
  }

  asio::io_context io_;
  const std::unique_ptr<AsioDriver> driver_ = AsioDriver::Create(io_).value();
  const std::unique_ptr<TimerThread> thread_ = NewThread();
  Wire wire_{io_.get_executor()};
  std::string line_;
  Transfer end_;
  // Far enough that a slow machine still starts the read in time.
  const TimePoint deadline_ = Clock::now() + 150ms;
};

INSTANTIATE_TEST_SUITE_P(, AsioStallTest, testing::Values(Timers::kDriver, Timers::kThread));

const std::string kLongLine = std::string(16 * 1024 - 1, 'x') + '\n';

TEST_P(AsioStallTest, AReplyOfManyStepsBeatsItsTimeout) {
  asio::async_read_until(wire_.socket, asio::dynamic_buffer(line_), '\n',
                         WithDeadline(timers(), deadline_, Record()));
  RunWithStall(kLongLine);
  EXPECT_EQ(end_, Transfer(kSuccess, kLongLine.size()));
}

asio::awaitable<void> ReadLine(Wire& wire, std::string& line) {
  for (char chunk[512]; line.empty() || line.back() != '\n';) {
    const size_t bytes =
        co_await wire.socket.async_read_some(asio::buffer(chunk), asio::use_awaitable);
    line.append(chunk, bytes);
  }
}

TEST_P(AsioStallTest, SoDoesOneThatACoroutineReads) {
  const auto record = [this](const std::exception_ptr& thrown) {
    Record()(CodeOf(thrown), line_.size());
  };
  asio::co_spawn(io_, ReadLine(wire_, line_), WithDeadline(timers(), deadline_, record));
  RunWithStall(kLongLine);
  EXPECT_EQ(end_, Transfer(kSuccess, kLongLine.size()));
}

TEST_P(AsioStallTest, APeerThatNeverFinishesStillTimesOut) {
  std::atomic<bool> done{false};
  std::thread peer([&] {
    for (; !done; std::this_thread::sleep_for(100us)) send(wire_.peer, "x", 1, MSG_DONTWAIT);
  });
  asio::async_read_until(wire_.socket, asio::dynamic_buffer(line_), '\n',
                         WithDeadline(timers(), deadline_, Record()));
  RunWithStall("x");
  done = true;
  peer.join();
  EXPECT_EQ(end_.first, kTimedOut);
}

// A read of one step loses only if a thread takes its socket's event and is then preempted, which
// is rare. So every other read has several steps, which fall behind the timeout in the same way.
// The grace lasts 50 ms. On a busy machine a thread may be preempted for longer, and its read then
// times out as documented.
TEST_P(AsioStallTest, RepliesOnSeveralThreadsBeatTheirTimeouts) {
  std::deque<Wire> wires;
  while (wires.size() < kManyWires) wires.emplace_back(asio::make_strand(io_));
  std::atomic<size_t> left{wires.size()};
  std::atomic<int> failures{0};
  TimePoint stall_end;
  const TimePoint deadline = timers().DeadlineAfter(kSlow ? 1s : 200ms);
  for (Wire& wire : wires) {
    ReadCompletion count = [&](ErrorCode error, size_t) {
      if (error && (error != kTimedOut || Clock::now() < stall_end + 50ms)) ++failures;
      if (--left == 0) driver_->Stop();
    };
    asio::async_read(wire.socket, asio::buffer(wire.data, wire.peer % 4 < 2 ? 1 : 4),
                     OneByteAtATime, WithDeadline(timers(), deadline, std::move(count)));
    wire.Reply(4);
  }
  std::this_thread::sleep_until(deadline + 55ms);
  stall_end = Clock::now();
  RunThreads(4, [&](int) { io_.run(); });
  EXPECT_EQ(failures, 0);
}

TEST(AsioVirtualStallTest, AJumpIsAStall) {
  asio::io_context io;
  const auto timers = NewManual();
  Wire talking(io.get_executor());
  Wire silent(io.get_executor());
  std::string reply(32, 'x');
  Transfers ends;
  for (Wire* wire : {&talking, &silent}) {
    ReadCompletion record = [&](ErrorCode error, size_t bytes) {
      ends.emplace_back(error ? error : kSuccess, bytes);
    };
    asio::async_read(wire->socket, asio::buffer(reply), OneByteAtATime,
                     WithTimeout(*timers, 50ms, std::move(record)));
  }
  talking.Send(reply);
  timers->Jump(105ms);
  io.poll();
  EXPECT_EQ(ends, Transfers({{kSuccess, 32}, {kTimedOut, 0}}));
}

// The set-up that the manual gives for several threads.
class AsioThreadsStallTest : public testing::Test {
 protected:
  static constexpr int kThreads = 4;

  // Blocks all the loop's threads, calls `meanwhile`, and lets them go after `length`.
  void RunWithStall(std::chrono::milliseconds length, const std::function<void()>& meanwhile) {
    Latch blocked(kThreads);
    Latch released;
    for (int i = 0; i < kThreads; ++i) {
      asio::post(io_, [&] {
        blocked.CountDown();
        released.Wait();
      });
    }
    std::thread loop([&] { RunThreads(kThreads, [&](int) { io_.run(); }); });
    blocked.Wait();
    meanwhile();
    std::this_thread::sleep_for(length);
    released.CountDown();
    loop.join();
  }

  asio::io_context io_;
  const std::unique_ptr<AsioDriver> driver_ = AsioDriver::Create(io_).value();
  Scheduler& timers_ = driver_->scheduler();
};

TEST_F(AsioThreadsStallTest, ClientsThatTalkDuringItAreNotIdle) {
  constexpr int kClients = 20;
  std::deque<Wire> wires;
  std::atomic<int> reported{0};
  std::atomic<int> served{0};
  const auto idle =
      IdleTracker::Create(timers_, 600ms, 20ms, [&](uint64_t) { ++reported; }).value();
  for (int i = 0; i < kClients; ++i) {
    Wire& wire = wires.emplace_back(asio::make_strand(io_));
    const IdleTracker::Handle handle = idle->Add(0).value();
    wire.socket.async_read_some(wire.buffer(), ReadCompletion([&, handle](ErrorCode, size_t) {
                                  EXPECT_TRUE(idle->Touch(handle));
                                  if (++served == kClients) driver_->Stop();
                                }));
  }
  RunWithStall(700ms, [&] {
    for (const Wire& wire : wires) wire.Reply();
  });
  EXPECT_EQ(served, kClients);
  EXPECT_EQ(reported, 0);
}

TEST_F(AsioThreadsStallTest, StatsShowHowLateATimeoutIs) {
  Wire wire(asio::make_strand(io_));
  ErrorCode result;
  RunWithStall(110ms, [&] {
    wire.socket.async_read_some(
        wire.buffer(), WithTimeout(timers_, 10ms, ReadCompletion([&](ErrorCode error, size_t) {
                                     result = error;
                                     driver_->Stop();
                                   })));
  });
  EXPECT_EQ(result, kTimedOut);
  EXPECT_GE(timers_.GetStats().lateness.max(), 100ms);
}

}  // namespace
}  // namespace timer_thread
