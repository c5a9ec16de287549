#include "timer_thread/sleep.h"

#include <algorithm>
#include <cmath>
#include <exception>
#include <map>
#include <random>

#include "tests/support/features.h"

#ifdef __linux__
#include "tests/support/replace_timerfd.h"

// If set, the thread stalls there at its next timerfd_settime. A PollableScheduler makes that call
// at the end of Schedule*, when the timer is already armed.
static thread_local timer_thread::Gate* stall_at = nullptr;

// No test here polls the descriptor, so this need not set it.
extern "C" int timerfd_settime(int /*fd*/, int /*flags*/, const itimerspec* /*value*/,
                               itimerspec* /*old_value*/) noexcept(noexcept(timerfd_create(0, 0))) {
  if (timer_thread::Gate* const gate = std::exchange(stall_at, nullptr)) gate->Pass();
  return 0;
}
#endif

namespace timer_thread {
namespace {

// Starts at once, and frees itself at its end.
struct Task {
  struct promise_type {
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };

  std::coroutine_handle<> handle;
};

// The least that a stoppable token of C++26 needs, for one thread. It points to its source.
class OwnSource {
 public:
  template <class F>
  class Registration;

  struct Token {
    template <class F>
    using callback_type = Registration<F>;

    bool stop_possible() const { return source != nullptr; }
    bool stop_requested() const { return source != nullptr && source->requested_; }

    OwnSource* source = nullptr;
  };

  template <class F>
  class Registration {
   public:
    Registration(Token token, F on_stop) : source_(*token.source) {
      if (source_.requested_) {
        on_stop();
      } else {
        source_.callbacks_[this] = on_stop;
      }
    }
    Registration(const Registration&) = delete;
    ~Registration() { source_.callbacks_.erase(this); }

   private:
    OwnSource& source_;
  };

  ~OwnSource() { EXPECT_TRUE(callbacks_.empty()); }

  Token get_token() { return {this}; }

  void request_stop() {
    requested_ = true;
    while (!callbacks_.empty()) callbacks_.extract(callbacks_.begin()).mapped()();
  }

 private:
  bool requested_ = false;
  std::map<const void*, std::function<void()>> callbacks_;
};

// A task whose promise offers the coroutine's first argument as its stop token.
template <class Token>
struct StoppableTask {
  struct promise_type : Task::promise_type {
    template <class... Rest>
    explicit promise_type(Token stop, Rest&... /*rest*/) : token(std::move(stop)) {}

    StoppableTask get_return_object() {
      return {std::coroutine_handle<promise_type>::from_promise(*this)};
    }
    const Token& get_stop_token() const { return token; }

    Token token;
  };

  std::coroutine_handle<> handle;
};

// NOLINTBEGIN(performance-unnecessary-value-param): a coroutine must own its arguments.
template <class Token, class AnySleep>
StoppableTask<Token> AwaitInTask(Token /*task_stop*/, AnySleep sleep,
                                 std::function<void(SleepResult)> then) {
  const SleepResult result = co_await sleep;
  then(result);
}
// NOLINTEND(performance-unnecessary-value-param)

class SleepTokenTest : public testing::Test {
 protected:
  template <class AnySleep>
  std::coroutine_handle<> Start(const AnySleep& sleep, OwnSource::Token task_stop = {}) {
    return AwaitInTask(task_stop, sleep, [this](SleepResult result) { results_.push_back(result); })
        .handle;
  }

  std::vector<SleepResult> results_;
  OwnSource stop_;
  OwnSource task_stop_;
  std::unique_ptr<ManualScheduler> timers_ = NewManual();
};

using testing::ElementsAre;

TEST_F(SleepTokenTest, ATokenOfAnyTypeCancelsIt) {
  Start(SleepFor(*timers_, 1s).WithStopToken(stop_.get_token()));
  Start(SleepUntil(*timers_, TimePoint(2s)).WithStopToken(stop_.get_token()));
  timers_->Advance(1s);
  stop_.request_stop();
  Start(SleepFor(*timers_, 1s).WithStopToken(stop_.get_token()));
  EXPECT_THAT(results_,
              ElementsAre(SleepResult::kElapsed, SleepResult::kCancelled, SleepResult::kCancelled));
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({.fired = 1, .cancelled = 1}));
}

TEST_F(SleepTokenTest, TheTasksOwnTokenCancelsIt) {
  Start(SleepFor(*timers_, 1s), task_stop_.get_token());
  Start(SleepUntil(*timers_, TimePoint(2s)), task_stop_.get_token());
  timers_->Advance(1s);
  task_stop_.request_stop();
  Start(SleepFor(*timers_, 1s), task_stop_.get_token());
  EXPECT_THAT(results_,
              ElementsAre(SleepResult::kElapsed, SleepResult::kCancelled, SleepResult::kCancelled));
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({.fired = 1, .cancelled = 1}));
}

TEST_F(SleepTokenTest, WithTwoTokensTheFirstStopResumesItOnce) {
  Start(SleepFor(*timers_, 1s).WithStopToken(stop_.get_token()), task_stop_.get_token());
  Start(SleepFor(*timers_, 1s).WithStopToken(task_stop_.get_token()), stop_.get_token());
  Start(SleepFor(*timers_, 1s).WithStopToken(stop_.get_token()), stop_.get_token());
  stop_.request_stop();
  EXPECT_EQ(results_, std::vector(3, SleepResult::kCancelled));
  task_stop_.request_stop();
  EXPECT_EQ(results_.size(), 3U);
}

TEST_F(SleepTokenTest, DestroyingASleeperLeavesNothingWithEitherSource) {
  Start(SleepFor(*timers_, 1s).WithStopToken(stop_.get_token()), task_stop_.get_token()).destroy();
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({.cancelled = 1}));
  stop_.request_stop();
  task_stop_.request_stop();
  EXPECT_THAT(results_, ElementsAre());
}

#ifdef __cpp_lib_jthread  // The rest needs std::stop_token.

// NOLINTNEXTLINE(performance-unnecessary-value-param): a coroutine must own its arguments.
Task Await(Sleep sleep, std::function<void(SleepResult)> then) {
  const SleepResult result = co_await sleep;
  then(result);
}

class SleepTest : public testing::Test {
 protected:
  Task Start(const Sleep& sleep) {
    return Await(sleep, [this](SleepResult result) { results_.push_back(result); });
  }

  // Checks what was resumed since the last call.
  void ExpectResumed(const std::vector<SleepResult>& expected) {
    EXPECT_EQ(std::exchange(results_, {}), expected);
  }

  std::vector<SleepResult> results_;
  std::stop_source stop_;
  HeldJobs held_;
  std::unique_ptr<ManualScheduler> timers_ = NewManual();
};

TEST_F(SleepTest, ElapsesAtItsTimeAndNotBefore) {
  const Sleep two_seconds = SleepFor(*timers_, 2s, stop_.get_token());
  timers_->Advance(1s);
  Start(two_seconds);
  Start(SleepUntil(*timers_, TimePoint(3s)));
  timers_->Advance(2s - 1ns);
  ExpectResumed({});
  timers_->Advance(1ns);
  stop_.request_stop();
  timers_->Stop();
  ExpectResumed({SleepResult::kElapsed, SleepResult::kElapsed});
}

TEST_F(SleepTest, APastTimeStillResumesInACallback) {
  TimerId current;
  Await(SleepFor(*timers_, -1s), [&](SleepResult) { current = timers_->CurrentTimer(); });
  timers_->Advance(0s);
  EXPECT_TRUE(current);
}

TEST_F(SleepTest, AStopRequestResumesItAndFreesTheTimer) {
  Start(SleepFor(*timers_, std::chrono::hours::max(), stop_.get_token()));
  Start(SleepUntil(*timers_, TimePoint(1s), stop_.get_token()));
  stop_.request_stop();
  ExpectResumed({SleepResult::kCancelled, SleepResult::kCancelled});
  EXPECT_EQ(timers_->GetStats().pending, 0U);

  Start(SleepFor(*timers_, 1s, stop_.get_token()));
  ExpectResumed({SleepResult::kCancelled});
  EXPECT_EQ(timers_->GetStats().scheduled, 2U);
}

TEST_F(SleepTest, ACancelledSleeperMayDestroyTheScheduler) {
  Start(SleepFor(*timers_, 1s));
  Await(SleepFor(*timers_, 1s, stop_.get_token()), [&](SleepResult) { timers_.reset(); });
  stop_.request_stop();
  ExpectResumed({SleepResult::kStopped});
}

TEST_F(SleepTest, AStoppedSleeperMayDestroyTheSchedulerAndCancelAnother) {
  Await(SleepFor(*timers_, 1s), [&](SleepResult) {
    timers_.reset();
    stop_.request_stop();
  });
  Start(SleepFor(*timers_, 1s, stop_.get_token()));
  timers_->Stop();
  ExpectResumed({SleepResult::kCancelled});
}

TEST_F(SleepTest, StopResumesItAndLaterSleepsDoNotSuspend) {
  Await(SleepFor(*timers_, 1s, stop_.get_token()), [&](SleepResult result) {
    results_.push_back(result);
    Start(SleepFor(*timers_, 1s));
  });
  timers_->Stop();
  ExpectResumed({SleepResult::kStopped, SleepResult::kStopped});
  stop_.request_stop();
  ExpectResumed({});
}

TEST_F(SleepTest, ARefusalDoesNotSuspend) {
  timers_ = NewManual(WithMaxPending(1));
  Start(SleepFor(*timers_, std::chrono::duration<double>(NAN)));
  Start(SleepFor(*timers_, 1s));
  Start(SleepFor(*timers_, 1s));
  ExpectResumed({SleepResult::kRefused, SleepResult::kRefused});
}

TEST_F(SleepTest, AJobResumesItWhetherRunOrDiscardedUnlessCancelled) {
  timers_ = NewManual(held_.Options());
  Start(SleepFor(*timers_, 1s));
  Start(SleepFor(*timers_, 1s, stop_.get_token()));
  Start(SleepFor(*timers_, 2s));
  timers_->Advance(1s);
  stop_.request_stop();
  ExpectResumed({SleepResult::kCancelled});
  held_.Run();
  ExpectResumed({SleepResult::kElapsed});
  timers_->Advance(1s);
  held_.Discard();
  ExpectResumed({SleepResult::kStopped});
}

TEST_F(SleepTest, DestroyingASleeperCancelsItsTimer) {
  Start(SleepFor(*timers_, 1s, stop_.get_token())).handle.destroy();
  EXPECT_EQ(timers_->GetStats().cancelled, 1U);
  stop_.request_stop();
  timers_->Advance(1s);
  ExpectResumed({});
}

Task CountSleeps(Scheduler& timers, int count, std::promise<int>& done) {
  int in_callback = 0;
  for (int i = 0; i < count; ++i) {
    const SleepResult result = co_await SleepFor(timers, 0s);
    if (result == SleepResult::kElapsed && timers.CurrentTimer()) ++in_callback;
  }
  done.set_value(in_callback);
}

TEST(SleepThreadTest, ALoopOfSleepsStaysOnTheSchedulerAndDoesNotRecurse) {
  std::promise<int> done;
  std::future<int> in_callback = done.get_future();
  const auto timers = NewThread();
  CountSleeps(*timers, 50'000, done);
  EXPECT_EQ(in_callback.get(), 50'000);
}

#ifdef __linux__
// The thread that starts the sleep stalls inside co_await, with its timer armed.
class StalledSleepTest : public testing::Test {
 protected:
  void StartAndStall(Delay delay) {
    starter_ = std::thread([this, delay] {
      stall_at = &gate_;
      Await(SleepFor(*timers_, delay, stop_.get_token()),
            [this](SleepResult result) { results_.push_back(result); });
    });
    gate_.entered.Wait();
  }

  void Release() {
    gate_.open.CountDown();
    starter_.join();
  }

  std::vector<SleepResult> results_;
  std::stop_source stop_;
  Gate gate_;
  std::thread starter_;
  std::unique_ptr<PollableScheduler> timers_ = NewPollable();
};

TEST_F(StalledSleepTest, DoesNotHoldUpTheDriver) {
  StartAndStall(0s);
  Probe unrelated;
  timers_->ScheduleAfter(0s, unrelated.MakeCallback());
  EXPECT_EQ(timers_->RunDue(), 2U);
  EXPECT_EQ(unrelated.runs, 1);
  Release();
  EXPECT_THAT(results_, ElementsAre(SleepResult::kElapsed));
}

TEST_F(StalledSleepTest, DoesNotHoldUpAStopRequest) {
  StartAndStall(1h);
  stop_.request_stop();
  Release();
  EXPECT_THAT(results_, ElementsAre(SleepResult::kCancelled));
  EXPECT_THAT(timers_->GetStats(), HasOutcomes({.cancelled = 1}));
}

TEST_F(StalledSleepTest, IsResumedOnceIfStopFollowsAStopRequest) {
  StartAndStall(1h);
  stop_.request_stop();
  timers_->Stop();
  Release();
  EXPECT_THAT(results_, ElementsAre(SleepResult::kStopped));
}
#endif

TEST(SleepThreadTest, ExpiryAStopRequestAndShutdownRaceToResumeItOnce) {
  for (unsigned seed = 0; seed < 500; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937 random(seed);
    const auto jitter = [&] { return 1us * (random() % 200); };
    auto timers = NewThread();
    const pthread_t timer_thread = timers->native_handle();
    const pthread_t main_thread = pthread_self();
    std::stop_source stop;
    std::thread canceller([&stop, pause = jitter()] {
      std::this_thread::sleep_for(pause);
      stop.request_stop();
    });
    std::atomic<int> resumed = 0;
    for (int i = 0; i < 8; ++i) {
      Await(SleepFor(*timers, jitter(), stop.get_token()), [&](SleepResult result) {
        EXPECT_EQ(result == SleepResult::kElapsed, pthread_self() == timer_thread);
        EXPECT_TRUE(result != SleepResult::kStopped || pthread_self() == main_thread);
        ++resumed;
      });
    }
    std::this_thread::sleep_for(jitter() / 2);
    timers.reset();
    canceller.join();
    ASSERT_EQ(resumed, 8);
  }
}

TEST(SleepThreadTest, ThousandsOfSleepersOnAPoolAreEachResumedOnceAndNeverEarly) {
  constexpr int kThreads = 4;
  constexpr int kEach = Scaled(5000);
  ThreadPool pool(4);
  const auto timers = NewThread(WithExecutor(pool.executor()));
  std::stop_source stop;
  std::vector<std::atomic<int>> resumed(size_t{kThreads} * kEach);
  RunThreads(kThreads, [&](int thread) {
    for (int i = 0; i < kEach; ++i) {
      if (thread == 0 && i == kEach / 2) stop.request_stop();
      const TimePoint deadline = timers->DeadlineAfter(10us * (i % 100));
      Await(SleepUntil(*timers, deadline, i % 2 == 0 ? stop.get_token() : std::stop_token()),
            [&, deadline, index = static_cast<size_t>(thread) * kEach + static_cast<size_t>(i)](
                SleepResult result) {
              EXPECT_TRUE(result != SleepResult::kElapsed || timers->Now() >= deadline);
              ++resumed[index];
            });
    }
  });
  timers->Stop();
  EXPECT_EQ(std::count(resumed.begin(), resumed.end(), 1), kThreads * kEach);
}

TEST_F(SleepTest, AForkedChildDoesNotResumeTheSleepersThatItInherits) {
  Start(SleepFor(*timers_, 1s, stop_.get_token()));
  EXPECT_TRUE(HoldsInForkedChild([&] {
    timers_->Advance(1s);
    stop_.request_stop();
    timers_.reset();
    return results_.empty();
  }));
  timers_->Advance(1s);
  ExpectResumed({SleepResult::kElapsed});
}

TEST(SleepThreadTest, ExpiryAndTwoTokensRaceToResumeItOnce) {
  const auto timers = NewThread();
  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937 random(seed);
    const auto jitter = [&] { return 1us * (random() % 200); };
    const std::chrono::nanoseconds pauses[] = {jitter(), jitter()};
    std::stop_source stops[2];
    std::atomic<int> resumed = 0;
    RunThreads(3, [&](int thread) {
      if (thread < 2) {
        std::this_thread::sleep_for(pauses[thread]);
        stops[thread].request_stop();
        return;
      }
      for (int i = 0; i < 8; ++i) {
        AwaitInTask(stops[0].get_token(), SleepFor(*timers, jitter(), stops[1].get_token()),
                    [&](SleepResult) { ++resumed; });
      }
    });
    timer_thread::Await([&] { return resumed >= 8; });
    ASSERT_EQ(resumed, 8);
  }
}

#endif  // __cpp_lib_jthread

}  // namespace
}  // namespace timer_thread
