#include <malloc.h>

#include "tests/integrations/asio/support.h"
#include "tools/stress/hold.h"

namespace timer_thread {
namespace {

class AsioSleepTest : public testing::Test {
 protected:
  auto Record(asio::cancellation_slot slot = {}) {
    const auto record = [this](ErrorCode error) { results_.push_back(error); };
    return On(io_, record, slot);
  }

  // Checks that nothing completed outside the loop, and returns what completes in it.
  Results Poll() {
    EXPECT_EQ(results_, Results());
    io_.restart();
    io_.poll();
    return std::exchange(results_, {});
  }

  Results results_;
  asio::cancellation_signal signal_;
  asio::io_context io_;
  std::unique_ptr<ManualScheduler> timers_ = NewManual();
};

TEST_F(AsioSleepTest, ElapsesAtItsTimeAndIsWorkUntilThen) {
  AsyncSleepFor(*timers_, 2s, Record());
  AsyncSleepUntil(*timers_, TimePoint(2s), Record());
  timers_->Advance(2s - 1ns);
  EXPECT_EQ(Poll(), Results());
  EXPECT_FALSE(io_.stopped());
  timers_->Advance(1ns);
  EXPECT_EQ(Poll(), Results({kSuccess, kSuccess}));
  EXPECT_TRUE(io_.stopped());
}

TEST_F(AsioSleepTest, IsNotCompletedInlineOnTheLoopsOwnThreadEither) {
  asio::post(io_, [&] {
    AsyncSleepFor(*timers_, -1s, Record());
    timers_->Advance(0s);
    AsyncSleepFor(*timers_, 1s, Record(signal_.slot()));
    signal_.emit(asio::cancellation_type::terminal);
    timers_->Stop();
    AsyncSleepFor(*timers_, 1s, Record());
    EXPECT_EQ(results_, Results());
  });
  EXPECT_EQ(Poll(), Results({kSuccess, kAborted, kAborted}));
}

TEST_F(AsioSleepTest, EachTypeOfCancellationAbortsItOnceAndFreesTheTimer) {
  using Type = asio::cancellation_type;
  for (const Type type : {Type::terminal, Type::partial, Type::total}) {
    AsyncSleepFor(*timers_, 99'999'999h, Record(signal_.slot()));
    signal_.emit(Type::none);
    timers_->Advance(1h);
    EXPECT_EQ(Poll(), Results());
    signal_.emit(type);
    signal_.emit(type);
    EXPECT_EQ(timers_->GetStats().pending, 0U);
    EXPECT_EQ(Poll(), Results({kAborted}));
  }
}

TEST_F(AsioSleepTest, ALateSignalChangesNothingEvenWithTheSchedulerGone) {
  AsyncSleepFor(*timers_, 1s, Record(signal_.slot()));
  timers_->Advance(1s);
  signal_.emit(asio::cancellation_type::all);
  EXPECT_EQ(Poll(), Results({kSuccess}));
  timers_.reset();
  signal_.emit(asio::cancellation_type::all);
  EXPECT_EQ(Poll(), Results());
}

TEST_F(AsioSleepTest, DestroyingTheSchedulerOrDiscardingTheJobAbortsIt) {
  timers_ = NewManual(WithExecutor([](Callback) {}));
  AsyncSleepFor(*timers_, 1s, Record());
  AsyncSleepFor(*timers_, 2s, Record());
  timers_->Advance(1s);
  EXPECT_EQ(Poll(), Results({kAborted}));
  timers_.reset();
  EXPECT_EQ(Poll(), Results({kAborted}));
}

TEST_F(AsioSleepTest, ARefusalSaysWhy) {
  timers_ = NewManual(WithMaxPending(1));
  AsyncSleepFor(*timers_, std::chrono::duration<double>(NAN), Record());
  AsyncSleepFor(*timers_, 1s, Record());
  AsyncSleepFor(*timers_, 1s, Record(signal_.slot()));
  signal_.emit(asio::cancellation_type::all);
  EXPECT_EQ(Poll(), Results({asio::error::invalid_argument, asio::error::no_buffer_space}));
}

TEST_F(AsioSleepTest, DestroyingTheContextCancelsTheTimersAndOnlyDestroysTheHandlers) {
  Probe probe;
  const auto on_run = [&] { ++probe.runs; };
  const auto watched = [&] { return Watched(on_run, [&] { ++probe.destroyed; }); };
  {
    asio::io_context io;
    const auto sleep_again = [this, &io, &watched] {
      AsyncSleepFor(*timers_, 1h, On(io, watched()));
    };
    AsyncSleepFor(*timers_, 1s, On(io, watched()));
    AsyncSleepFor(*timers_, 1h, On(io, watched()));
    AsyncSleepFor(*timers_, 1h, On(io, Watched(on_run, sleep_again)));
    // Its service is made after ours, so it shuts down first.
    AsyncSleepFor(*timers_, 1h, asio::bind_executor(asio::make_strand(io), watched()));
    timers_->Advance(1s);
  }
  EXPECT_EQ(probe.runs, 0);
  EXPECT_EQ(probe.destroyed, 4);
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({.fired = 1, .cancelled = 4}));
}

TEST_F(AsioSleepTest, CompletesInsideTheHandlersStrand) {
  int inside = 0;
  const auto sleep_in = [&](auto strand) {
    Completion check = [&, strand](ErrorCode) {
      inside += strand.running_in_this_thread() ? 1 : 0;
    };
    AsyncSleepFor(*timers_, 1s, asio::bind_executor(strand, std::move(check)));
  };
  sleep_in(asio::make_strand(io_));
  sleep_in(asio::io_context::strand(io_));
  timers_->Advance(1s);
  io_.run();
  EXPECT_EQ(inside, 2);
}

template <class T>
struct CountingAllocator {
  using value_type = T;

  explicit CountingAllocator(int& count) : live(&count) {}
  template <class U>
  explicit CountingAllocator(const CountingAllocator<U>& other) : live(other.live) {}

  T* allocate(size_t count) {
    ++*live;
    return std::allocator<T>().allocate(count);
  }
  void deallocate(T* memory, size_t count) {
    --*live;
    std::allocator<T>().deallocate(memory, count);
  }

  int* live;
};

struct HandlerWithAllocator {
  using allocator_type = CountingAllocator<char>;
  using executor_type = asio::io_context::executor_type;

  allocator_type get_allocator() const { return allocator_type(*live); }
  executor_type get_executor() const { return io->get_executor(); }
  void operator()(ErrorCode /*error*/) const { *live_in_call = *live; }

  asio::io_context* io;
  int* live;
  int* live_in_call;
};

TEST_F(AsioSleepTest, UsesTheHandlersAllocatorAndReleasesItBeforeTheCall) {
  int live = 0;
  int live_in_call = -1;
  const HandlerWithAllocator handler = {&io_, &live, &live_in_call};
  AsyncSleepFor(*timers_, 1s, handler);
  timers_->Advance(1s);
  EXPECT_EQ(live, 1);
  io_.run();
  EXPECT_EQ(live_in_call, 0);
}

TEST_F(AsioSleepTest, AFutureNeedsNoLoop) {
  std::future<void> elapsed = AsyncSleepFor(*timers_, 1s, asio::use_future);
  timers_->Advance(1s);
  EXPECT_NO_THROW(elapsed.get());
}

TEST_F(AsioSleepTest, WithNoExecutorItIsRefusedAndSaysWhatToDo) {
  Probe probe;
  const auto start = [&] {
    AsyncSleepFor(*timers_, 1s, Watched([&] { ++probe.runs; }, [&] { ++probe.destroyed; }));
  };
  try {
    start();
    ADD_FAILURE() << "it was accepted";
  } catch (const SystemError& error) {
    EXPECT_THAT(error.what(), testing::HasSubstr("no executor to complete on; name one"));
  }
  EXPECT_EQ(timers_->GetStats().scheduled, 0U);
  EXPECT_EQ(probe.runs, 0);
  EXPECT_EQ(probe.destroyed, 1);
}

TEST_F(AsioSleepTest, ALoopWithoutLocksRefusesOnlyATimerThread) {
  asio::io_context io(kUnsafeHint);
  const auto record = [this](ErrorCode error) { results_.push_back(error); };
  const auto thread = NewThread();
  try {
    AsyncSleepFor(*thread, 1h, On(io, record));
    FAIL() << "it was accepted";
  } catch (const SystemError& error) {
    EXPECT_THAT(error.what(), testing::HasSubstr("a loop without locks; use an AsioDriver"));
  }
  AsyncSleepFor(*timers_, 1s, On(io, record));
  timers_->Advance(1s);
  const auto driver = AsioDriver::Create(io).value();
  AsyncSleepFor(driver->scheduler(), 1ms, On(io, record));
  while (results_.size() < 2) io.run_one();
  EXPECT_EQ(results_, Results({kSuccess, kSuccess}));
}

TEST_F(AsioSleepTest, ABareHandlerCompletesOnTheNamedExecutor) {
  const auto record = [this](ErrorCode error) { results_.push_back(error); };
  AsyncSleepFor(io_.get_executor(), *timers_, 1s, Completion(record));
  AsyncSleepUntil(io_.get_executor(), *timers_, TimePoint(1s), Completion(record));
  EXPECT_EQ(Poll(), Results());
  EXPECT_FALSE(io_.stopped());
  timers_->Advance(1s);
  EXPECT_EQ(Poll(), Results({kSuccess, kSuccess}));
}

TEST_F(AsioSleepTest, AHandlerOfAnotherLoopCompletesThere) {
  asio::io_context other;
  AsyncSleepFor(other.get_executor(), *timers_, 1s, Record());
  timers_->Advance(1s);
  EXPECT_EQ(Poll(), Results());
  while (results_.empty()) {
    other.poll();
    EXPECT_EQ(results_, Results());
    io_.poll();
  }
  EXPECT_EQ(results_, Results({kSuccess}));
}

#ifdef TIMER_THREAD_BOOST_ASIO
TEST_F(AsioSleepTest, TakesTheStandardFormsOfHandler) {
  using Erased = asio::any_completion_handler<void(ErrorCode)>;
  AsyncSleepFor(*timers_, 1s, Erased(Record()));
  AsyncSleepFor(*timers_, 1h, Erased(Record(signal_.slot())));
  timers_->Advance(1s);
  signal_.emit(asio::cancellation_type::terminal);
  EXPECT_EQ(Poll(), Results({kSuccess, kAborted}));

  AsyncSleepFor(*timers_, 1h, asio::cancel_after(1ms, Record()));
  io_.restart();
  io_.run();
  EXPECT_EQ(results_, Results({kAborted}));
}
#endif

struct Witness : asio::execution_context::service {
  static inline asio::execution_context::id id;
  explicit Witness(asio::execution_context& context) : service(context) {}
  void shutdown() override { on_shutdown(); }
  std::function<void()> on_shutdown;
};

// Asio shuts its services down in the reverse of the order in which they were first used.
TEST_F(AsioSleepTest, AHandlerInALaterStrandIsDestroyedWhileItsSocketStillCanBe) {
  for (const auto delay : {1s, 2s}) {  // Due by then, or pending.
    bool destroyed = false;
    asio::io_context io;
    asio::use_service<Witness>(io).on_shutdown = [&] { EXPECT_TRUE(destroyed); };
    AsyncSleepFor(*timers_, 1h, On(io, [](ErrorCode) {}));
    AsyncSleepFor(*timers_, delay,
                  asio::bind_executor(asio::io_context::strand(io),
                                      Watched([wire = std::make_shared<Wire>(io.get_executor())] {},
                                              [&] { destroyed = true; })));
    timers_->Advance(1s);
  }
}

TEST_F(AsioSleepTest, InAForkedChildItIsAbortedAndInTheParentItGoesOn) {
  AsyncSleepFor(*timers_, 1s, Record());
  AsyncSleepFor(*timers_, 2s, Record());
  const auto ends_in_child = [&] {
    io_.run();
    return testing::Value(results_, testing::UnorderedElementsAre(kSuccess, kAborted));
  };
  EXPECT_TRUE(HoldsInChildOf(io_, ends_in_child, [&] { timers_->Advance(1s); }));
  EXPECT_EQ(Poll(), Results({kSuccess}));
  timers_->Advance(1s);
  EXPECT_EQ(Poll(), Results({kSuccess}));
}

// Appends 0 for each byte that comes within a second, and 1 for each second with none.
asio::awaitable<void> ReadTwice(asio::posix::stream_descriptor& pipe, Scheduler& timers,
                                std::vector<size_t>& winners) {
  for (char byte = 0; winners.size() < 2;) {
    const auto first =
        co_await (pipe.async_read_some(asio::buffer(&byte, 1), asio::use_awaitable) ||
                  AsyncSleepFor(timers, 1s, asio::use_awaitable));
    winners.push_back(first.index());
  }
}

TEST_F(AsioSleepTest, AReadAndASleepRaceAndTheLoserIsCancelled) {
  int fds[2];
  ASSERT_EQ(pipe(fds), 0);
  asio::posix::stream_descriptor reader(io_, fds[0]);
  const asio::posix::stream_descriptor writer(io_, fds[1]);
  std::vector<size_t> winners;
  asio::co_spawn(io_, ReadTwice(reader, *timers_, winners), asio::detached);
  Poll();
  ASSERT_EQ(write(fds[1], "x", 1), 1);
  Poll();
  timers_->Advance(1s);
  io_.run();
  EXPECT_THAT(winners, testing::ElementsAre(0, 1));
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({.fired = 1, .cancelled = 1}));
}

TEST_F(AsioSleepTest, ADelayCountsFromTheCoAwait) {
  asio::awaitable<void> sleep = AsyncSleepFor(*timers_, 1s, asio::use_awaitable);
  timers_->Advance(1h);
  asio::co_spawn(io_, std::move(sleep), asio::detached);
  Poll();
  timers_->Advance(1s - 1ns);
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({.pending = 1}));
  timers_->Advance(1ns);
  Poll();
  EXPECT_TRUE(io_.stopped());
}

TEST(AsioSleepThreadTest, ExpiryASignalAndStopRaceToCompleteItOnce) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937 random(seed);
    const auto jitter = [&] { return 1us * (random() % 200); };
    const auto timers = NewThread();
    std::thread stopper([&timers, pause = jitter()] {
      std::this_thread::sleep_for(pause);
      timers->Stop();
    });
    asio::cancellation_signal signals[8];
    int completions = 0;
    {
      asio::io_context io;
      for (asio::cancellation_signal& signal : signals) {
        const TimePoint deadline = timers->DeadlineAfter(jitter());
        const auto check = [&, deadline](ErrorCode error) {
          EXPECT_TRUE(error == kAborted || (error == kSuccess && timers->Now() >= deadline));
          ++completions;
          signals[random() % 8].emit(asio::cancellation_type::terminal);
        };
        AsyncSleepUntil(*timers, deadline, On(io, check, signal.slot()));
      }
      io.run();
    }
    stopper.join();
    ASSERT_EQ(completions, 8);
  }
}

TEST(AsioSleepThreadTest, ExpiryRacesTheDestructionOfTheContext) {
  const auto timers = NewThread();
  for (unsigned seed = 0; seed < 500; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937 random(seed);
    int destroyed = 0;
    const auto count = [&] { ++destroyed; };
    {
      asio::io_context io;
      for (int i = 0; i < 8; ++i) {
        AsyncSleepFor(*timers, 1us * (random() % 100), On(io, Watched(Nothing, count)));
      }
      std::this_thread::sleep_for(1us * (random() % 50));
    }
    ASSERT_EQ(destroyed, 8);
  }
}

// Each allocation is made on one thread and freed on another, which must not hoard it.
TEST(AsioSleepThreadTest, MemoryStaysFlatWhenOtherThreadsStartTheSleeps) {
  if (kSanitized) GTEST_SKIP() << "mallinfo2 does not see the sanitizer's allocator";
  asio::io_context io;
  const auto driver = AsioDriver::Create(io).value();
  std::atomic<int> asleep{0};
  std::thread loop([&] { io.run(); });
  const auto in_use_after = [&](int sleeps) {
    RunThreads(3, [&](int) {
      for (int i = 0; i < sleeps; ++i) {
        while (asleep >= 1000) std::this_thread::yield();
        ++asleep;
        AsyncSleepFor(driver->scheduler(), 0s, Completion([&](ErrorCode) { --asleep; }));
      }
    });
    Await([&] { return asleep == 0; });
    return static_cast<int64_t>(mallinfo2().uordblks);
  };
  const int64_t before = in_use_after(2000);
  EXPECT_LT(in_use_after(30'000) - before, 256 * 1024);
  driver->Stop();
  loop.join();
}

TEST(AsioSleepThreadTest, AFrozenSleeperDoesNotHoldUpTheTimerThread) {
  if (!stress::kCanHold) GTEST_SKIP() << "the thread could be frozen in the sanitizer's allocator";
  const auto timers = NewThread();
  std::atomic<int> beats{0};
  asio::io_context io;
  const auto work = asio::make_work_guard(io);
  std::thread loop([&] { io.run(); });
  std::atomic<bool> done{false};
  std::atomic<int> calls{0};
  std::atomic<int> asleep{0};
  std::thread victim([&] {
    for (; !done; ++calls) {
      if (asleep == 1000) continue;
      ++asleep;
      AsyncSleepFor(*timers, 100us, On(io, [&](ErrorCode) { --asleep; }));
    }
  });
  const TimerId heartbeat = timers->ScheduleEvery(100us, [&] { ++beats; });
  for (int round = 0; round < Scaled(400); ++round) {
    Await([&, before = calls.load()] { return calls != before; });
    const stress::Hold hold(victim);
    Await([&, before = beats.load()] { return beats > before + 2; });
  }
  timers->CancelAndWait(heartbeat);
  done = true;
  victim.join();
  Await([&] { return asleep == 0; });
  io.stop();
  loop.join();
}

}  // namespace
}  // namespace timer_thread
