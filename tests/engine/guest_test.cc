// Living in someone else's process: its signals, its scheduling and its fork handlers.

#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <csignal>
#include <cstdio>

#include "tests/support/process.h"
#include "tests/support/support.h"

namespace timer_thread {
namespace {

using absl::StatusCode;

sigset_t SetOf(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

bool Blocks(int signal) {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  return sigismember(&mask, signal) == 1;
}

void ExpectBlocksOnlyAsynchronousSignals() {
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGCHLD, SIGPIPE, SIGALRM, SIGUSR1, SIGRTMIN}) {
    EXPECT_TRUE(Blocks(signal)) << signal;
  }
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT, SIGPROF}) {
    EXPECT_FALSE(Blocks(signal)) << signal;
  }
}

TEST(SignalDeathTest, TheHostCanWaitForASignalThatItBlocksAfterGlobalHasStarted) {
  InNewProcess([] {
    TimerThread::Global();
    const sigset_t term = SetOf(SIGTERM);
    pthread_sigmask(SIG_BLOCK, &term, nullptr);
    kill(getpid(), SIGTERM);
    int signal = 0;
    sigwait(&term, &signal);
    EXPECT_EQ(signal, SIGTERM);
  });
}

TEST(SignalDeathTest, GlobalNeitherTakesNorChangesItsStartersMask) {
  InNewProcess([] {
    const sigset_t profiler = SetOf(SIGPROF);
    pthread_sigmask(SIG_SETMASK, &profiler, nullptr);
    RunOn(TimerThread::Global(), ExpectBlocksOnlyAsynchronousSignals);
    EXPECT_TRUE(Blocks(SIGPROF));
    EXPECT_FALSE(Blocks(SIGTERM));
  });
}

TEST(SignalTest, CreateInheritsTheMaskUnlessToldToBlock) {
  std::thread([] {
    const sigset_t user = SetOf(SIGUSR2);
    pthread_sigmask(SIG_SETMASK, &user, nullptr);
    RunOn(*NewThread(), [] { EXPECT_TRUE(Blocks(SIGUSR2) && !Blocks(SIGTERM)); });

    ThreadOptions options;
    options.block_signals = true;
    options.on_start = ExpectBlocksOnlyAsynchronousSignals;
    RunOn(*NewThread({}, options), ExpectBlocksOnlyAsynchronousSignals);
    EXPECT_TRUE(Blocks(SIGUSR2) && !Blocks(SIGTERM));
  }).join();
}

int AllowedCpus() {
  cpu_set_t cpus;
  EXPECT_EQ(sched_getaffinity(0, sizeof(cpus), &cpus), 0);
  return CPU_COUNT(&cpus);
}

void PinToThisCpu() {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(static_cast<size_t>(sched_getcpu()), &cpus);
  EXPECT_EQ(sched_setaffinity(0, sizeof(cpus), &cpus), 0);
}

// System calls, since musl's sched_getscheduler and sched_setscheduler only fail.
int Policy() { return static_cast<int>(syscall(SYS_sched_getscheduler, 0)); }

bool SetPolicy(int policy, int priority = 0) {
  sched_param parameters = {};
  parameters.sched_priority = priority;
  return syscall(SYS_sched_setscheduler, 0, policy, &parameters) == 0;
}

int Nice() { return getpriority(PRIO_PROCESS, 0); }

// `change` is applied to a new thread, which then is the first to call Global().
void ExpectGlobalIgnoresItsStarter(const std::function<void()>& change) {
  InNewProcess([&] {
    const auto lot = [] { return std::tuple(AllowedCpus(), Policy(), Nice(), std::fegetround()); };
    const auto of_process = lot();
    std::thread([&] {
      change();
      const auto of_starter = lot();
      RunOn(TimerThread::Global(), [&] { EXPECT_EQ(lot(), of_process); });
      EXPECT_EQ(lot(), of_starter);
    }).join();
  });
}

TEST(StarterDeathTest, GlobalHasTheAffinityAndPolicyOfTheProcess) {
  ExpectGlobalIgnoresItsStarter([] {
    PinToThisCpu();
    EXPECT_TRUE(SetPolicy(SCHED_BATCH));
    std::fesetround(FE_UPWARD);
  });
}

TEST(StarterDeathTest, GlobalRisesFromAStarterOfLowPriority) {
  bool may_rise = false;
  std::thread([&] { may_rise = SetPolicy(SCHED_IDLE) && SetPolicy(SCHED_OTHER); }).join();
  if (!may_rise) GTEST_SKIP() << "leaving SCHED_IDLE needs CAP_SYS_NICE or RLIMIT_NICE";
  ExpectGlobalIgnoresItsStarter([] {
    EXPECT_EQ(setpriority(PRIO_PROCESS, 0, 19), 0);
    EXPECT_TRUE(SetPolicy(SCHED_IDLE));
  });
}

TEST(StarterTest, CreateTakesAfterItsCaller) {
  std::thread([] {
    PinToThisCpu();
    EXPECT_TRUE(SetPolicy(SCHED_BATCH));
    RunOn(*NewThread(), [] {
      EXPECT_EQ(AllowedCpus(), 1);
      EXPECT_EQ(Policy(), SCHED_BATCH);
    });
  }).join();
}

// How many timers `timers` accepts, up to 10.
int Capacity(Scheduler& timers) {
  std::vector<TimerId> ids(10);
  for (TimerId& id : ids) id = timers.ScheduleAfter(1h, kNothing);
  int accepted = 0;
  for (const TimerId id : ids) accepted += timers.Cancel(id) == CancelResult::kCancelled ? 1 : 0;
  return accepted;
}

TEST(ConfigureGlobalDeathTest, TheLastGoodCallBeforeTheStartCounts) {
  InNewProcess([] {
    std::atomic<int> starts{0};
    ThreadOptions thread;
    thread.on_start = [&] {
      ++starts;
      EXPECT_TRUE(SetPolicy(SCHED_BATCH));
      TimerThread::Global();
    };
    EXPECT_TRUE(TimerThread::ConfigureGlobal(WithMaxPending(1)).ok());
    EXPECT_TRUE(TimerThread::ConfigureGlobal(WithMaxPending(2), thread).ok());
    EXPECT_THAT(TimerThread::ConfigureGlobal({/*num_buckets=*/1025}),
                IsError(StatusCode::kInvalidArgument, "num_buckets"));
    thread.slack = -1s;
    EXPECT_THAT(TimerThread::ConfigureGlobal({}, thread),
                IsError(StatusCode::kInvalidArgument, "slack"));

    Latch ready(8);
    RunThreads(8, [&](int /*thread*/) {
      ready.CountDown();
      ready.Wait();
      TimerThread::Global();
    });
    EXPECT_THAT(TimerThread::ConfigureGlobal({}),
                IsError(StatusCode::kFailedPrecondition, "already started"));
    EXPECT_EQ(Capacity(TimerThread::Global()), 2);
    RunOn(TimerThread::Global(), [] {
      ExpectBlocksOnlyAsynchronousSignals();
      EXPECT_EQ(Policy(), SCHED_BATCH);
    });
    EXPECT_EQ(starts, 1);
  });
}

// ThreadSanitizer ends a child of several threads if it starts one.
#ifndef ABSL_HAVE_THREAD_SANITIZER

TEST(ConfigureGlobalDeathTest, AChildInheritsTheOptionsAndMaySetOthers) {
  InNewProcess([] {
    EXPECT_TRUE(TimerThread::ConfigureGlobal(WithMaxPending(2)).ok());
    RunOn(TimerThread::Global(), Nothing);
    InForkedChild([] {
      EXPECT_EQ(Capacity(TimerThread::Global()), 2);
      EXPECT_FALSE(TimerThread::ConfigureGlobal({}).ok());
    });
    InForkedChild([] {
      EXPECT_TRUE(TimerThread::ConfigureGlobal(WithMaxPending(3)).ok());
      EXPECT_EQ(Capacity(TimerThread::Global()), 3);
    });
  });
}

// The host's handlers, which run once. Registered before the library's, they run inside them: its
// prepare handler later, and the other two earlier.
enum Handler { kPrepare, kInParent, kInChild };
const std::function<void()>* host_handlers[3];

template <Handler kWhich>
void RunHostHandler() {
  if (const auto* handler = std::exchange(host_handlers[kWhich], nullptr)) (*handler)();
}

[[gnu::constructor(101)]] void RegisterHostHandlers() {
  pthread_atfork(RunHostHandler<kPrepare>, RunHostHandler<kInParent>, RunHostHandler<kInChild>);
}

void ForkWithChildHandler(const std::function<void()>& handler, const std::function<void()>& then) {
  const std::function<void()> bounded = [&] {
    alarm(kPatience.count());
    handler();
  };
  host_handlers[kInChild] = &bounded;
  InForkedChild(then);
  host_handlers[kInChild] = nullptr;
}

TEST(ForkHandlerTest, AnEarlierChildHandlerMayCreateAScheduler) {
  const auto inherited = NewPollable();
  std::unique_ptr<TimerThread> fresh;
  ForkWithChildHandler([&] { fresh = NewThread(); }, [&] { RunOn(*fresh, Nothing); });
}

TEST(ForkHandlerTest, AnEarlierChildHandlerMayCallGlobal) {
  RunOn(TimerThread::Global(), Nothing);
  Latch fired;
  ForkWithChildHandler(
      [&] { EXPECT_TRUE(TimerThread::Global().ScheduleAfter(1ms, [&] { fired.CountDown(); })); },
      [&] { fired.Wait(); });
}

TEST(ForkHandlerTest, AnEarlierChildHandlerMayDestroyAnInheritedScheduler) {
  for (const Driver driver : kAllDrivers) {
    Probe probe;
    Driven timers(driver);
    timers->ScheduleAfter(0s, probe.MakeCallback());
    timers.RunUntil([&] { return probe.destroyed == 1; });
    timers->ScheduleAfter(1h, probe.MakeCallback());
    ForkWithChildHandler(
        [&] {
          EXPECT_FALSE(timers->ScheduleAfter(1h, kNothing));
          timers.Destroy();
        },
        [&] { EXPECT_EQ(probe.destroyed, 1); });
  }
}

TEST(ForkHandlerTest, WhatIsCreatedDuringAForkBelongsToTheParent) {
  std::unique_ptr<PollableScheduler> timers;
  const std::function<void()> prepare = [&] { timers = NewPollable(); };
  const std::function<void()> in_parent = [&] { EXPECT_TRUE(timers->ScheduleAfter(0s, kNothing)); };
  host_handlers[kPrepare] = &prepare;
  host_handlers[kInParent] = &in_parent;
  InForkedChild([&] { EXPECT_TRUE(timers->IsStopped()); });
  EXPECT_EQ(timers->RunDue(), 1U);
}

#endif  // ABSL_HAVE_THREAD_SANITIZER

}  // namespace
}  // namespace timer_thread
