#include "tests/integrations/asio/support.h"

// The linker sends the allocations of this program's own code here.
namespace {
thread_local int allocations_here = 0;
}  // namespace

extern "C" {
void* __real_aligned_alloc(size_t alignment, size_t size);
int __real_posix_memalign(void** memory, size_t alignment, size_t size);

void* __wrap_aligned_alloc(size_t alignment, size_t size) {
  ++allocations_here;
  return __real_aligned_alloc(alignment, size);
}
int __wrap_posix_memalign(void** memory, size_t alignment, size_t size) {
  ++allocations_here;
  return __real_posix_memalign(memory, alignment, size);
}
}

namespace timer_thread {
namespace {

using Transfer = std::pair<ErrorCode, size_t>;
using Transfers = std::vector<Transfer>;
using ReadCompletion = absl::AnyInvocable<void(ErrorCode, size_t)>;

// With no executor of its own.
auto Bare(ReadCompletion completion, asio::cancellation_slot slot = {}) {
  return asio::bind_cancellation_slot(slot, std::move(completion));
}

class AsioTimeoutTest : public testing::Test {
 protected:
  auto Record() {
    // A socket's success has a category of its own.
    const auto record = [this](ErrorCode error, size_t bytes) {
      ends_.emplace_back(error ? error : kSuccess, bytes);
    };
    return Bare(record, signal_.slot());
  }

  void ReadSome(Delay delay = 1s) {
    wire_.socket.async_read_some(wire_.buffer(), WithTimeout(*timers_, delay, Record()));
  }

  // Checks that nothing completed outside the loop, and returns what completes in it.
  Transfers Poll() {
    EXPECT_EQ(ends_, Transfers());
    io_.restart();
    io_.poll();
    return std::exchange(ends_, {});
  }

  static Transfers Ended(ErrorCode error, size_t bytes = 0) { return {{error, bytes}}; }

  Transfers ends_;
  asio::cancellation_signal signal_;
  asio::io_context io_;
  Wire wire_{io_.get_executor()};
  std::unique_ptr<ManualScheduler> timers_ = NewManual();
};

TEST_F(AsioTimeoutTest, TimesOutAtItsTimeAndLeavesTheSocketUsable) {
  ReadSome();
  timers_->Advance(1s - 1ns);
  EXPECT_EQ(Poll(), Transfers());
  timers_->Advance(1ns);
  EXPECT_EQ(Poll(), Ended(kTimedOut));
  EXPECT_TRUE(io_.stopped());

  wire_.socket.async_read_some(wire_.buffer(), WithDeadline(*timers_, TimePoint(3s), Record()));
  timers_->Advance(2s - 1ns);
  wire_.Reply(2);
  EXPECT_EQ(Poll(), Ended(kSuccess, 2));
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({.fired = 1, .cancelled = 1}));
}

TEST_F(AsioTimeoutTest, TheOperationsOwnErrorsComeAtOnce) {
  ReadSome();
  wire_.HangUp();
  EXPECT_EQ(Poll(), Ended(asio::error::eof));
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({.cancelled = 1}));
}

TEST_F(AsioTimeoutTest, TheSocketMayBeClosedWithTheTimeoutOnItsWay) {
  auto wire = std::make_unique<Wire>(io_.get_executor());
  wire->socket.async_read_some(wire_.buffer(), WithTimeout(*timers_, 1s, Record()));
  timers_->Advance(1s);
  wire->socket.close();
  EXPECT_EQ(Poll(), Ended(kAborted));

  wire = std::make_unique<Wire>(io_.get_executor());
  wire->socket.async_read_some(wire_.buffer(), WithTimeout(*timers_, 1s, Record()));
  timers_->Stop();  // The order of many a shutdown.
  wire.reset();
  EXPECT_EQ(Poll(), Ended(kAborted));
}

// A loop that has run out of work may be destroyed.
TEST_F(AsioTimeoutTest, NothingComesToTheHandlersLoopOnceItHasRunOutOfWork) {
  asio::io_context other;
  wire_.socket.async_read_some(wire_.buffer(),
                               WithTimeout(*timers_, 1s, asio::bind_executor(other, Record())));
  timers_->Advance(1s);
  io_.poll();
  wire_.Reply();
  for (other.poll(); !other.stopped(); other.poll()) io_.poll_one();
  EXPECT_EQ(std::exchange(ends_, {}), Ended(kSuccess, 1));
  EXPECT_EQ(Poll(), Transfers());
  other.restart();
  EXPECT_EQ(other.poll(), 0U);
}

TEST_F(AsioTimeoutTest, AComposedReadSaysHowFarItCame) {
  asio::async_read(wire_.socket, wire_.buffer(), WithTimeout(*timers_, 1s, Record()));
  wire_.Reply(1);
  EXPECT_EQ(Poll(), Transfers());
  wire_.Reply(2);
  timers_->Advance(1s);
  EXPECT_EQ(Poll(), Ended(kTimedOut, 3));
}

TEST_F(AsioTimeoutTest, NoOperationRunsOnWithoutItsTimeout) {
  timers_ = NewManual(WithMaxPending(1));
  ReadSome(std::chrono::duration<double>(NAN));
  EXPECT_EQ(Poll(), Ended(asio::error::invalid_argument));

  const TimerId other = timers_->ScheduleAfter(1h, kNothing);
  ReadSome();
  EXPECT_EQ(Poll(), Ended(asio::error::no_buffer_space));
  timers_->Cancel(other);

  ReadSome();
  timers_->Stop();
  EXPECT_EQ(Poll(), Ended(kAborted));
  ReadSome();
  EXPECT_EQ(Poll(), Ended(kAborted));

  timers_ = NewManual(WithExecutor([](Callback) {}));
  ReadSome();
  timers_->Advance(1s);
  EXPECT_EQ(Poll(), Ended(kAborted));
  ReadSome();
  timers_.reset();
  EXPECT_EQ(Poll(), Ended(kAborted));
}

TEST_F(AsioTimeoutTest, EveryReplyThatHasComeBeatsItsTimeout) {
  std::deque<Wire> wires;
  while (wires.size() < kManyWires) {
    Wire& wire = wires.emplace_back(io_.get_executor());
    wire.socket.async_read_some(wire.buffer(), WithTimeout(*timers_, 200ms, Record()));
  }
  ReadSome(10ms);
  Poll();
  asio::post(io_, [&] {  // The loop stalls.
    timers_->Advance(10ms);
    for (const Wire& wire : wires) wire.Reply();
    timers_->Advance(390ms);
  });
  const Transfers ends = Poll();
  EXPECT_EQ(std::count(ends.begin(), ends.end(), Transfer(kSuccess, 1)), ptrdiff_t{kManyWires});
  EXPECT_EQ(std::count(ends.begin(), ends.end(), Transfer(kTimedOut, 0)), 1);
}

TEST_F(AsioTimeoutTest, ItStillTimesOutWithNoDescriptorToSpare) {
  ReadSome();
  timers_->Advance(1s);
  rlimit limit = {};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
  const rlimit none = {0, limit.rlim_max};
  // UBSan needs a pipe for each type that it has not seen.
  if (!kSanitized) setrlimit(RLIMIT_NOFILE, &none);
  const Transfers ends = Poll();
  setrlimit(RLIMIT_NOFILE, &limit);
  EXPECT_EQ(ends, Ended(kTimedOut));
}

TEST_F(AsioTimeoutTest, TheCallersSlotStillCancels) {
  ReadSome();
  signal_.emit(asio::cancellation_type::total);
  EXPECT_EQ(Poll(), Ended(kAborted));
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({.cancelled = 1}));

  // A late signal does not reach the next operation, and one that is ignored leaves the timeout.
  asio::cancellation_signal ignored;
  const auto record = [this](ErrorCode error, size_t bytes) { ends_.emplace_back(error, bytes); };
  asio::async_read(wire_.socket, wire_.buffer(),
                   WithTimeout(*timers_, 1s, Bare(record, ignored.slot())));
  signal_.emit(asio::cancellation_type::all);
  ignored.emit(asio::cancellation_type::total);
  EXPECT_EQ(Poll(), Transfers());
  ignored.slot().clear();
  timers_->Advance(1s);
  EXPECT_EQ(Poll(), Ended(kTimedOut));
}

TEST_F(AsioTimeoutTest, TimeoutsNest) {
  const auto read = [&](Delay first, Delay second) {
    wire_.socket.async_read_some(
        wire_.buffer(), WithTimeout(*timers_, first, WithTimeout(*timers_, second, Record())));
  };
  read(1s, 1h);
  timers_->Advance(1s);
  EXPECT_EQ(Poll(), Ended(kTimedOut));
  read(1h, 1s);
  timers_->Advance(1s);
  EXPECT_EQ(Poll(), Ended(kTimedOut));
  read(1h, 1h);
  signal_.emit(asio::cancellation_type::terminal);
  EXPECT_EQ(Poll(), Ended(kAborted));
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({.fired = 2, .cancelled = 4}));
}

TEST_F(AsioTimeoutTest, ItPostsNothingAndAllocatesNothingUnlessItFires) {
  {  // What the thread keeps from another loop must not stand in the way.
    asio::io_context other;
    for (int i = 0; i < 100; ++i) AsyncSleepFor(*timers_, 1h, On(other, [](ErrorCode) {}));
  }
  constexpr size_t kWarm = 2000;
  constexpr size_t kReads = 2 * kWarm;
  size_t reads = 0;
  int allocations_when_warm = 0;
  int allocations_at_end = 0;
  std::function<void()> read = [&] {
    if (reads == kWarm) allocations_when_warm = allocations_here;
    allocations_at_end = allocations_here;
    if (reads++ == kReads) return;
    wire_.Reply();
    const auto next = [&](ErrorCode, size_t) { read(); };
    wire_.socket.async_read_some(
        wire_.buffer(),
        WithTimeout(*timers_, 1s, WithTimeout(*timers_, 1s, Bare(next, signal_.slot()))));
  };
  read();
  EXPECT_EQ(io_.run(), kReads);
  EXPECT_EQ(allocations_at_end, allocations_when_warm);
  EXPECT_TRUE(kSanitized || allocations_when_warm > 0) << "nothing was counted";
}

TEST_F(AsioTimeoutTest, ItWorksOnASleepAndOnAChannel) {
  const auto record = [this](ErrorCode error) { ends_.emplace_back(error, 0); };
  AsyncSleepFor(*timers_, 1h, WithTimeout(*timers_, 1s, On(io_, record)));
  timers_->Advance(1s);
  EXPECT_EQ(Poll(), Ended(kTimedOut));

  asio::experimental::channel<void(ErrorCode, size_t)> channel(io_);
  channel.async_receive(WithTimeout(*timers_, 1s, Record()));
  timers_->Advance(1s);
  EXPECT_EQ(Poll(), Ended(kTimedOut));
}

asio::awaitable<void> ReadUntilCancelled(Wire& wire, Scheduler& timers, Transfers& ends) {
  for (;;) {
    ErrorCode error;
    const size_t bytes = co_await wire.socket.async_read_some(
        wire.buffer(), WithTimeout(timers, 1s, asio::redirect_error(asio::use_awaitable, error)));
    ends.emplace_back(error ? error : kSuccess, bytes);
    if (error == kAborted) throw SystemError(error);
  }
}

TEST_F(AsioTimeoutTest, ACoroutineHasTimeoutsInsideAndAroundIt) {
  ErrorCode thrown;
  asio::co_spawn(io_, ReadUntilCancelled(wire_, *timers_, ends_),
                 WithTimeout(*timers_, 1500ms, [&](const std::exception_ptr& exception) {
                   try {
                     std::rethrow_exception(exception);
                   } catch (const SystemError& error) {
                     thrown = error.code();
                   }
                 }));
  wire_.Reply();
  EXPECT_EQ(Poll(), Ended(kSuccess, 1));
  timers_->Advance(1s);
  EXPECT_EQ(Poll(), Ended(kTimedOut));
  timers_->Advance(500ms);
  EXPECT_EQ(Poll(), Ended(kAborted));
  EXPECT_EQ(thrown, kTimedOut);
}

TEST_F(AsioTimeoutTest, AnAsTupleAroundItSeesTheCause) {
  const auto record = [this](std::tuple<ErrorCode, size_t> end) {
    ends_.emplace_back(std::get<0>(end), std::get<1>(end));
  };
  wire_.socket.async_read_some(
      wire_.buffer(), as_tuple(WithTimeout(*timers_, 1s, asio::bind_executor(io_, record))));
  timers_->Advance(1s);
  EXPECT_EQ(Poll(), Ended(kTimedOut));
}

TEST_F(AsioTimeoutTest, ADeferredOperationsDelayCountsFromItsStart) {
  const auto token = WithTimeout(*timers_, 1s, kDeferred);
  auto read = wire_.socket.async_read_some(wire_.buffer(), token);
  timers_->Advance(1h);
  std::move(read)(Record());
  timers_->Advance(1s - 1ns);
  EXPECT_EQ(Poll(), Transfers());
  timers_->Advance(1ns);
  EXPECT_EQ(Poll(), Ended(kTimedOut));
}

#ifdef TIMER_THREAD_BOOST_ASIO
TEST_F(AsioTimeoutTest, TheHandlerMayBeErasedOrCompleteInsideTheStart) {
  using Erased = asio::any_completion_handler<void(ErrorCode, size_t)>;
  wire_.socket.async_read_some(wire_.buffer(), WithTimeout(*timers_, 1s, Erased(Record())));
  timers_->Advance(1s);
  EXPECT_EQ(Poll(), Ended(kTimedOut));

  wire_.socket.async_write_some(
      wire_.buffer(),
      WithTimeout(*timers_, 1s, asio::bind_immediate_executor(asio::system_executor(), Record())));
  EXPECT_EQ(ends_, Ended(kSuccess, 4));
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({.fired = 1, .cancelled = 1}));
}
#endif

TEST_F(AsioTimeoutTest, InAForkedChildItIsAborted) {
  ReadSome();
  EXPECT_TRUE(HoldsInChildOf(io_, [&] { return Poll() == Ended(kAborted); }));
  timers_->Advance(1s);
  EXPECT_EQ(Poll(), Ended(kTimedOut));
}

TEST(AsioTimeoutThreadTest, AFutureIsStartedOffTheLoopAndTimesOutOnIt) {
  const auto timers = NewThread();
  asio::io_context io;
  Wire wire(io.get_executor());
  auto work = asio::make_work_guard(io);
  std::thread loop([&] { io.run(); });
  for (int i = 0; i < 200; ++i) {
    auto read =
        wire.socket.async_read_some(wire.buffer(), WithTimeout(*timers, 0s, asio::use_future));
    read.wait();
    // Read on the loop, which made the exception: its count of owners is hidden from TSan.
    asio::post(io, [read = std::move(read)]() mutable {
      try {
        read.get();
        ADD_FAILURE() << "it read a byte";
      } catch (const SystemError& error) {
        EXPECT_EQ(error.code(), kTimedOut);
      }
    });
  }
  work.reset();
  loop.join();
}

// Each reader is in a strand, where it races a reply against a timeout, again and again.
TEST(AsioTimeoutThreadTest, RepliesAndTimeoutsRaceInStrandsOnSeveralThreads) {
  struct Reader {
    Reader(asio::io_context& io, Scheduler& scheduler, unsigned seed)
        : strand(io.get_executor()), wire(io.get_executor()), timers(scheduler), random(seed) {}

    void Read() {
      deadline = timers.DeadlineAfter(1us * (random() % 100));
      ReadCompletion next = [this](ErrorCode error, size_t bytes) {
        EXPECT_TRUE(strand.running_in_this_thread());
        EXPECT_TRUE(bytes > 0 ? !error : error == kTimedOut && timers.Now() >= deadline) << error;
        unread -= bytes;
        if (--left > 0) Read();
      };
      wire.socket.async_read_some(
          wire.buffer(),
          WithDeadline(timers, deadline, asio::bind_executor(strand, std::move(next))));
      if (left == 1 || unread > 0 || random() % 2 == 0) return;
      ++unread;
      wire.Reply();
    }

    asio::strand<asio::io_context::executor_type> strand;
    Wire wire;
    Scheduler& timers;
    std::mt19937 random;
    TimePoint deadline;
    size_t unread = 0;
    int left = 200;
  };
  const auto timers = NewThread();
  asio::io_context io;
  std::deque<Reader> readers;
  for (unsigned seed = 0; seed < 8; ++seed) {
    Reader& reader = readers.emplace_back(io, *timers, seed);
    asio::post(reader.strand, [&reader] { reader.Read(); });
  }
  RunThreads(3, [&](int) { io.run(); });
  for (const Reader& reader : readers) EXPECT_EQ(reader.left, 0);
  EXPECT_EQ(timers->GetStats().pending, 0U);
}

TEST(AsioTimeoutThreadTest, ExpiryRacesTheDestructionOfTheContext) {
  const auto timers = NewThread();
  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937 random(seed);
    std::vector<std::weak_ptr<Wire>> wires;
    {
      asio::io_context io;
      for (int i = 0; i < 4; ++i) {
        const auto wire = std::make_shared<Wire>(io.get_executor());
        wires.push_back(wire);
        if (i % 2 == 0) wire->Reply();  // Its handler then waits in the loop's own queue.
        const auto fail = [wire](ErrorCode, size_t) { ADD_FAILURE() << "the loop has not run"; };
        wire->socket.async_read_some(wire->buffer(),
                                     WithTimeout(*timers, 1us * (random() % 100), Bare(fail)));
      }
    }
    for (const std::weak_ptr<Wire>& wire : wires) ASSERT_TRUE(wire.expired());
    ASSERT_EQ(timers->GetStats().pending, 0U);
  }
}

}  // namespace
}  // namespace timer_thread
