// What the headers promise of the timer thread also holds of a spare, wherever the timer thread is
// stuck.

#include <pthread.h>

#include <array>
#include <csignal>
#include <fstream>
#include <string>

#include "tests/support/features.h"
#include "tests/support/process.h"

namespace timer_thread {
namespace {

std::unique_ptr<TimerThread> NewTeam(SchedulerOptions options = {}, ThreadOptions thread = {}) {
  thread.spare_threads = 2;
  return NewThread(std::move(options), std::move(thread));
}

bool OnTimerThread(const TimerThread& timers) {
  return pthread_equal(pthread_self(), timers.native_handle()) != 0;
}

// Hangs the timer thread, and no spare, in a callback.
class HungTimerThread {
 public:
  explicit HungTimerThread(TimerThread& timers) : timers_(timers) {
    id_ = timers.ScheduleEvery(1ms, [this] {
      if (OnTimerThread(timers_)) gate_.Pass();
    });
    gate_.entered.Wait();
  }
  ~HungTimerThread() {
    gate_.open.CountDown();
    timers_.CancelAndWait(id_);
  }

 private:
  TimerThread& timers_;
  Gate gate_;
  TimerId id_;
};

TEST(TakeoverTest, AHungDestructorOrSlowRunHookHoldsUpNoOtherTimer) {
  Gate in_hook;
  Gate in_destructor;
  std::atomic<bool> hang_the_hook{true};
  SchedulerOptions options;
  options.slow_callback_threshold = 0s;
  options.on_slow_run = [&](const RunningCallback& /*run*/) {
    if (hang_the_hook.exchange(false)) in_hook.Pass();
  };
  const auto timers = NewTeam(options);
  timers->ScheduleAfter(0s, Linger);
  in_hook.entered.Wait();
  timers->ScheduleAfter(0s, WithDestructor(Nothing, [&] { in_destructor.Pass(); }));
  in_destructor.entered.Wait();
  RunOn(*timers, Nothing);
  in_destructor.open.CountDown();
  ExpectWaitsFor(in_hook, [&] { timers->Stop(); });
}

bool IsAsleep(int64_t thread_id) {
  std::string line;
  std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread_id) + "/stat"), line);
  return line.find(") S ") != std::string::npos;
}

TEST(TakeoverDeathTest, ATimerThreadThatStallsInItsSleepHoldsUpNoTimer) {
  InNewProcess([] {
    static std::atomic<bool> stalled{false};
    static std::atomic<bool> released{false};
    std::signal(SIGUSR1, [](int /*signal*/) {
      for (stalled = true; !released;) usleep(1000);
    });
    const auto timers = NewTeam();
    int64_t thread_id = 0;
    {
      const HungTimerThread hung(*timers);
      RunOn(*timers, Nothing);
      thread_id = timers->GetStats().running->thread_id;
    }
    Await([&] {
      const uint64_t before = timers->GetStats().wakeups;
      Linger();
      return IsAsleep(thread_id) && timers->GetStats().wakeups == before;
    });
    pthread_kill(timers->native_handle(), SIGUSR1);
    Await([] { return stalled.load(); });
    Latch fired(1000);
    for (int i = 0; i < 1000; ++i) timers->ScheduleAfter(i * 10us, [&] { fired.CountDown(); });
    fired.Wait();
    timers->Stop();
    released = true;
  });
}

TEST(TakeoverTest, ASpareHasTheNameAndBlocksEverySignalButTheFaults) {
  ThreadOptions thread;
  thread.name = "deadlines";
  thread.block_signals = true;
  const auto timers = NewTeam({}, thread);
  const HungTimerThread hung(*timers);
  RunOn(*timers, [] {
    std::array<char, 16> name = {};
    pthread_getname_np(pthread_self(), name.data(), name.size());
    EXPECT_STREQ(name.data(), "deadlines");
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    std::vector<int> open;
    for (int signal = 1; signal <= SIGSYS; ++signal) {
      if (sigismember(&mask, signal) == 0) open.push_back(signal);
    }
    EXPECT_THAT(open, testing::IsSubsetOf({SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS,
                                           SIGABRT, SIGPROF, SIGKILL, SIGSTOP}));
    EXPECT_THAT(open, testing::IsSupersetOf({SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGPROF}));
    EXPECT_EQ(sigismember(&mask, SIGRTMIN), 1);
  });
}

TEST(TakeoverTest, ASpareSeesNeverAsNeverAndTheDistantPastAsDue) {
  Probe never;
  ThreadOptions thread;
  thread.slack = 1ms;
  const auto timers = NewTeam({}, thread);
  const HungTimerThread hung(*timers);
  timers->ScheduleAfter(std::chrono::hours::max(), never.MakeCallback());
  timers->ScheduleAt(TimePoint::max() - 1us, never.MakeCallback());
  Latch fired(2);
  timers->ScheduleAt(TimePoint::min() + 1ns, [&] { fired.CountDown(); });
  timers->ScheduleAfter(std::chrono::hours::min(), [&] { fired.CountDown(); });
  fired.Wait();
  RunOn(*timers, Linger);
  EXPECT_EQ(never.runs, 0);
}

#ifdef __cpp_exceptions
TEST(TakeoverDeathTest, AnExceptionFromACallbackOnASpareOrFromTheSlowRunHookEndsTheProcess) {
  testing::FLAGS_gtest_death_test_style = "threadsafe";
  const auto throw_on_a_spare = [] {
    const auto timers = NewTeam();
    const HungTimerThread hung(*timers);
    RunOn(*timers, [] { throw std::bad_alloc(); });
  };
  EXPECT_DEATH(throw_on_a_spare(), "bad_alloc");
  const auto throw_from_the_hook = [] {
    SchedulerOptions options;
    options.on_slow_run = [](const RunningCallback& /*run*/) { throw std::bad_alloc(); };
    const auto timers = NewManual(options);
    timers->ScheduleAfter(0s, [&] { timers->Advance(1s); });
    timers->Advance(0s);
  };
  EXPECT_DEATH(throw_from_the_hook(), "bad_alloc");
}
#endif

TEST(TakeoverDeathTest, GlobalAndItsOptionsOutliveEveryStaticObject) {
  testing::FLAGS_gtest_death_test_style = "threadsafe";
  const auto exit_while_it_runs = [] {
    // Handlers run in reverse order, so this one runs after the library's statics would have gone.
    std::atexit([] {
      RunOn(TimerThread::Global(), Nothing);
      std::_Exit(42);
    });
    ThreadOptions thread = WithSpares(2);
    thread.on_start = [guard = std::shared_ptr<void>(nullptr, [](void*) { std::_Exit(1); })] {};
    TimerThread::ConfigureGlobal({}, std::move(thread)).IgnoreError();
    TimerThread::Global().ScheduleEvery(100us, kNothing);
    std::exit(2);
  };
  EXPECT_EXIT(exit_while_it_runs(), testing::ExitedWithCode(42), "");
}

}  // namespace
}  // namespace timer_thread
