// Compiled once for standalone Asio and once for Boost's.

#include "timer_thread/integrations/asio.h"

#include <unistd.h>

#include <cmath>
#include <future>
#include <random>

#ifdef TIMER_THREAD_BOOST_ASIO
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/experimental/awaitable_operators.hpp>
#include <boost/asio/io_context_strand.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>
namespace asio = boost::asio;
using ErrorCode = boost::system::error_code;
#else
#include <asio/bind_cancellation_slot.hpp>
#include <asio/bind_executor.hpp>
#include <asio/co_spawn.hpp>
#include <asio/detached.hpp>
#include <asio/experimental/awaitable_operators.hpp>
#include <asio/io_context_strand.hpp>
#include <asio/strand.hpp>
#include <asio/use_awaitable.hpp>
#include <asio/use_future.hpp>
using ErrorCode = asio::error_code;
#endif

#include "tests/support/support.h"

namespace timer_thread {
namespace {

using asio::experimental::awaitable_operators::operator||;
using Results = std::vector<ErrorCode>;

const ErrorCode kElapsed;
const ErrorCode kAborted = asio::error::operation_aborted;

// Most tests share this one type of handler, because each type is slow to compile.
using Completion = absl::AnyInvocable<void(ErrorCode)>;

auto On(asio::io_context& io, Completion completion, asio::cancellation_slot slot = {}) {
  return asio::bind_cancellation_slot(slot, asio::bind_executor(io, std::move(completion)));
}

// Calls `on_run` when it runs and `on_destroy` when it is destroyed.
Completion Watched(std::function<void()> on_run, std::function<void()> on_destroy) {
  return [callback = WithDestructor(std::move(on_run), std::move(on_destroy))](ErrorCode) mutable {
    callback();
  };
}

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
  EXPECT_EQ(Poll(), Results({kElapsed, kElapsed}));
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
  EXPECT_EQ(Poll(), Results({kElapsed, kAborted, kAborted}));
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
  EXPECT_EQ(Poll(), Results({kElapsed}));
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
    // Its service is made after ours, so it shuts down first and destroys what it is given.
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

TEST_F(AsioSleepTest, AFutureAndABareHandlerNeedNoLoop) {
  std::future<void> elapsed = AsyncSleepFor(*timers_, 1s, asio::use_future);
  Latch called;
  AsyncSleepFor(*timers_, 1s, [&, caller = std::this_thread::get_id()](ErrorCode) {
    EXPECT_NE(std::this_thread::get_id(), caller);
    called.CountDown();
  });
  timers_->Advance(1s);
  EXPECT_NO_THROW(elapsed.get());
  called.Wait();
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
          EXPECT_TRUE(error == kAborted || (error == kElapsed && timers->Now() >= deadline));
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
  EXPECT_EQ(results, Results({kElapsed, kAborted}));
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

}  // namespace
}  // namespace timer_thread
