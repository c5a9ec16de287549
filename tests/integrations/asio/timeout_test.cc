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

// A name server that knows no names, and answers when the test lets it.
timer_thread::Gate* name_server = nullptr;
int __wrap_getaddrinfo(const char*, const char*, const addrinfo*, addrinfo**) {
  name_server->Pass();
  return EAI_NONAME;
}
}

namespace timer_thread {
namespace {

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
  for (int steps = 0; steps < 6; ++steps) {  // How far the timeout has come when the reply does.
    Wire wire(io_.get_executor());
    {
      asio::io_context other;
      wire.socket.async_read_some(wire.buffer(),
                                  WithTimeout(*timers_, 1s, asio::bind_executor(other, Record())));
      timers_->Advance(1s);
      io_.restart();
      for (int i = 0; i < steps; ++i) io_.poll_one();
      wire.Reply();
      for (other.poll(); !other.stopped(); other.poll()) io_.poll_one();
    }
    EXPECT_THAT(std::exchange(ends_, {}), testing::AnyOf(Ended(kSuccess, 1), Ended(kTimedOut)));
    EXPECT_EQ(Poll(), Transfers());
  }
}

TEST_F(AsioTimeoutTest, ALateTimeoutKeepsNoWorkOnTheHandlersLoop) {
  asio::io_context other;
  wire_.socket.async_read_some(wire_.buffer(),
                               WithTimeout(*timers_, 1s, asio::bind_executor(other, Record())));
  wire_.Reply();
  io_.run();
  timers_->Advance(1s);  // It posts to io_, which nothing runs any more.
  other.poll();
  EXPECT_EQ(ends_, Ended(kSuccess, 1));
  EXPECT_TRUE(other.stopped());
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
    wire_.socket.async_read_some(wire_.buffer(),
                                 WithTimeout(*timers_, 1s, Bare(next, signal_.slot())));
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

auto Catch(ErrorCode& error) {
  return [&error](const std::exception_ptr& thrown) { error = CodeOf(thrown); };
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
                 WithTimeout(*timers_, 1500ms, Catch(thrown)));
  wire_.Reply();
  EXPECT_EQ(Poll(), Ended(kSuccess, 1));
  timers_->Advance(1s);
  EXPECT_EQ(Poll(), Ended(kTimedOut));
  timers_->Advance(500ms);
  EXPECT_EQ(Poll(), Ended(kAborted));
  EXPECT_EQ(thrown, kTimedOut);
}

asio::awaitable<void> Hedge(Wire& first, Wire& second) {
  co_await (first.socket.async_read_some(first.buffer(), asio::use_awaitable) ||
            second.socket.async_read_some(second.buffer(), asio::use_awaitable));
}

TEST_F(AsioTimeoutTest, AHedgedCallTimesOut) {
  Wire other(io_.get_executor());
  ErrorCode thrown;
  asio::co_spawn(io_, Hedge(wire_, other), WithTimeout(*timers_, 1s, Catch(thrown)));
  Poll();
  timers_->Advance(1s);
  Poll();
  EXPECT_EQ(thrown, kTimedOut);
}

TEST_F(AsioTimeoutTest, AnOperationWithNoTimeLeftIsNotStarted) {
  timers_->Advance(10s);
  for (const TimePoint deadline : {TimePoint(5s), TimePoint(10s), TimePoint::min() + 1ns}) {
    wire_.socket.async_write_some(wire_.buffer(), WithDeadline(*timers_, deadline, Record()));
    EXPECT_EQ(Poll(), Ended(kTimedOut));
  }
  EXPECT_FALSE(IsReadable(wire_.peer));

  wire_.Reply();
  for (const auto delay : {0s, -1s}) {
    signal_.slot().assign([](auto) { ADD_FAILURE() << "the slot of an earlier operation"; });
    ReadSome(delay);
    signal_.emit(asio::cancellation_type::terminal);
    EXPECT_EQ(Poll(), Ended(kTimedOut));
  }
  ErrorCode thrown;
  asio::co_spawn(io_, Hedge(wire_, wire_), WithTimeout(*timers_, 0s, Catch(thrown)));
  Poll();
  EXPECT_EQ(thrown, kTimedOut);
  ReadSome(1ns);
  EXPECT_EQ(Poll(), Ended(kSuccess, 1));
}

TEST_F(AsioTimeoutTest, WithNoTimeLeftAnAcceptIsStartedAndCancelled) {
  asio::ip::tcp::acceptor acceptor(io_, {asio::ip::address_v4::loopback(), 0});
  acceptor.async_accept(WithTimeout(*timers_, 0s, [this](ErrorCode error, asio::ip::tcp::socket) {
    ends_.emplace_back(error, 0);
  }));
  EXPECT_EQ(Poll(), Ended(kTimedOut));
}

TEST_F(AsioTimeoutTest, ASlowResolveIsAbandoned) {
  using Resolver = asio::ip::tcp::resolver;
  Gate slow, quick, cancelled;
  const auto resolve = [&](Gate& gate) {
    name_server = &gate;
    auto resolver = std::make_unique<Resolver>(io_);
    const auto record = [this](ErrorCode error, const Resolver::results_type& results) {
      ends_.emplace_back(error, results.size());
    };
    resolver->async_resolve(
        "host.invalid", "80",
        WithTimeout(*timers_, 100ms, asio::bind_cancellation_slot(signal_.slot(), record)));
    gate.entered.Wait();
    return resolver;
  };
  const auto answer = [&](Gate& gate) {
    gate.open.CountDown();
    io_.restart();
    io_.run();
    return std::exchange(ends_, {});
  };
  auto resolver = resolve(slow);
  timers_->Advance(100ms);
  EXPECT_EQ(Poll(), Ended(kTimedOut));
  resolver.reset();
  EXPECT_EQ(answer(slow), Transfers());

  resolver = resolve(quick);
  EXPECT_EQ(answer(quick), Ended(asio::error::host_not_found));

  resolver = resolve(cancelled);
  signal_.emit(asio::cancellation_type::terminal);
  EXPECT_EQ(Poll(), Ended(kAborted));
  EXPECT_EQ(answer(cancelled), Transfers());
}

TEST_F(AsioTimeoutTest, ASlotBoundOutsideTheTokenTurnsTheTimeoutOff) {
  asio::cancellation_signal outer;
  wire_.socket.async_read_some(
      wire_.buffer(),
      asio::bind_cancellation_slot(outer.slot(),
                                   WithTimeout(*timers_, 1s, asio::bind_executor(io_, Record()))));
  while (timers_->AdvanceToNext()) EXPECT_EQ(Poll(), Transfers());
  wire_.Reply();
  EXPECT_EQ(Poll(), Ended(kSuccess, 1));
}

// use_future's executor runs functions inline too.
TEST_F(AsioTimeoutTest, WithAnInlineExecutorEachStepRunsInTheSocketsStrand) {
  const auto strand = asio::make_strand(io_);
  Wire wire(strand);
  int outside = 0;
  const std::function<size_t(ErrorCode, size_t)> step = [&](ErrorCode error, size_t so_far) {
    if (so_far > 0 && !strand.running_in_this_thread()) ++outside;
    return OneByteAtATime(error, so_far);
  };
  asio::async_read(
      wire.socket, wire.buffer(), step,
      WithTimeout(*timers_, 1s, asio::bind_executor(asio::system_executor(), Record())));
  wire.Reply(3);
  EXPECT_EQ(Poll(), Transfers());
  timers_->Advance(1s);
  EXPECT_EQ(Poll(), Ended(kTimedOut, 3));
  EXPECT_EQ(outside, 0);
}

TEST_F(AsioTimeoutTest, ACancellationThatThrowsLosesNoOtherTimeout) {
  ReadCompletion kept;
  auto token = WithTimeout(*timers_, 1s, asio::bind_executor(io_, Record()));
  asio::async_initiate<decltype(token), void(ErrorCode, size_t)>(
      [&](auto handler) {
        asio::get_associated_cancellation_slot(handler).assign(
            [](auto) { throw std::domain_error(""); });
        kept = std::move(handler);
      },
      token);
  ReadSome(2s);
  timers_->Advance(2s);
  EXPECT_THROW(io_.poll(), std::domain_error);
  EXPECT_EQ(Poll(), Ended(kTimedOut));
}

TEST_F(AsioTimeoutTest, APartialTokenTakesATokenLater) {
  wire_.socket.async_read_some(wire_.buffer(), WithTimeout(*timers_, 1s)(Record()));
  timers_->Advance(1s);
  EXPECT_EQ(Poll(), Ended(kTimedOut));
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
asio::awaitable<void> UsePartialTokens(Wire& wire, Scheduler& timers, Transfers& ends) {
  auto& socket = wire.socket;
  ends.emplace_back(kSuccess,
                    co_await socket.async_read_some(wire.buffer(), WithTimeout(timers, 1s)));
  const auto [first, none] =
      co_await socket.async_read_some(wire.buffer(), WithTimeout(timers, 1s))(as_tuple);
  ends.emplace_back(first, none);
  const auto [second, nothing] = co_await (socket.async_read_some(wire.buffer()) |
                                           WithDeadline(timers, TimePoint(2s)) | as_tuple);
  ends.emplace_back(second, nothing);
  const auto [third] = co_await AsyncSleepFor(timers, 1h, as_tuple(WithTimeout(timers, 1s)));
  ends.emplace_back(third, 0);
  co_await asio::async_read(socket, wire.buffer(), WithDeadline(timers, TimePoint(4s)));
}

TEST_F(AsioTimeoutTest, APartialTokenStandsWhereCancelAfterDoes) {
  ErrorCode thrown;
  asio::co_spawn(io_, UsePartialTokens(wire_, *timers_, ends_),
                 WithTimeout(*timers_, 1h))(Catch(thrown));
  wire_.Reply();
  EXPECT_EQ(Poll(), Ended(kSuccess, 1));
  for (int second = 1; second <= 4; ++second) {
    timers_->Advance(1s);
    EXPECT_EQ(Poll(), second < 4 ? Ended(kTimedOut) : Transfers());
  }
  EXPECT_EQ(thrown, kTimedOut);
}

// In older versions it does not compile: see strand_wrap.cc.
TEST_F(AsioTimeoutTest, WithStrandWrapEachStepRunsInTheStrand) {
  asio::io_context::strand strand(io_);
  int outside = 0;
  const std::function<size_t(ErrorCode, size_t)> step = [&](ErrorCode error, size_t so_far) {
    if (so_far > 0 && !strand.running_in_this_thread()) ++outside;
    return OneByteAtATime(error, so_far);
  };
  const auto record = [this](ErrorCode error, size_t bytes) { ends_.emplace_back(error, bytes); };
  asio::async_read(wire_.socket, wire_.buffer(), step,
                   WithTimeout(*timers_, 1s, strand.wrap(record)));
  wire_.Reply(3);
  EXPECT_EQ(Poll(), Transfers());
  timers_->Advance(1s);
  EXPECT_EQ(Poll(), Ended(kTimedOut, 3));
  EXPECT_EQ(outside, 0);
}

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
        wire.socket.async_read_some(wire.buffer(), WithTimeout(*timers, 1ns, asio::use_future));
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

// Our cancellation runs in the timer's strand, and uses the timer. The owner may free the timer
// once the future is ready, so that must not happen while the strand is running something else.
TEST(AsioTimeoutThreadTest, AFutureBecomesReadyOnlyInTheStrandOfItsOperation) {
  const auto timers = NewManual();
  asio::io_context io;
  asio::steady_timer timer(asio::make_strand(io), 1h);
  const std::future<void> wait = timer.async_wait(WithTimeout(*timers, 1h, asio::use_future));
  asio::post(timer.get_executor(), [&] {
    timer.cancel();
    EXPECT_EQ(wait.wait_for(20ms), std::future_status::timeout);
  });
  RunThreads(2, [&](int) { io.run(); });
  EXPECT_EQ(wait.wait_for(0s), std::future_status::ready);
}

// Each reader is in a strand, where it races a reply against a timeout, again and again.
TEST(AsioTimeoutThreadTest, RepliesAndTimeoutsRaceInStrandsOnSeveralThreads) {
  struct Reader {
    Reader(asio::io_context& io, Scheduler& scheduler, unsigned seed, Latch& latch)
        : strand(io.get_executor()),
          wire(io.get_executor()),
          timers(scheduler),
          random(seed),
          done(latch) {}

    void Read() {
      deadline = timers.DeadlineAfter(1us * (random() % 100));
      ReadCompletion next = [this](ErrorCode error, size_t bytes) {
        EXPECT_TRUE(strand.running_in_this_thread());
        EXPECT_TRUE(bytes > 0 ? !error : error == kTimedOut && timers.Now() >= deadline) << error;
        unread -= bytes;
        --left > 0 ? Read() : done.CountDown();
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
    Latch& done;
    TimePoint deadline;
    size_t unread = 0;
    int left = 200;
  };
  ThreadPool pool(2);
  const auto thread = NewThread();
  const auto pooled = NewThread(WithExecutor(pool.executor()));
  asio::io_context io;
  const auto driver = AsioDriver::Create(io).value();
  Scheduler* const schedulers[] = {thread.get(), pooled.get(), &driver->scheduler()};
  Latch done(12);
  std::deque<Reader> readers;
  for (unsigned seed = 0; seed < 12; ++seed) {
    Reader& reader = readers.emplace_back(io, *schedulers[seed % 3], seed, done);
    asio::post(reader.strand, [&reader] { reader.Read(); });
  }
  std::thread loop([&] { RunThreads(4, [&](int) { io.run(); }); });
  done.Wait();
  for (const Scheduler* timers : schedulers) EXPECT_EQ(timers->GetStats().pending, 0U);
  driver->Stop();
  loop.join();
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
                                     WithTimeout(*timers, 1us * (1 + random() % 100), Bare(fail)));
      }
    }
    for (const std::weak_ptr<Wire>& wire : wires) ASSERT_TRUE(wire.expired());
    ASSERT_EQ(timers->GetStats().pending, 0U);
  }
}

}  // namespace
}  // namespace timer_thread
