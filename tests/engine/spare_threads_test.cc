// ThreadOptions::spare_threads on real threads. tests/explore has the races of the protocol.

#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "tests/support/features.h"
#include "tests/support/process.h"
#include "timer_thread/c_api.h"

namespace timer_thread {
namespace {

// Returns once a callback is stuck in the gate.
TimerId Hang(Scheduler& timers, Gate& gate) {
  const TimerId id = timers.ScheduleAfter(0s, [&gate] { gate.Pass(); });
  gate.entered.Wait();
  return id;
}

class SpareTest : public testing::TestWithParam<size_t> {};

INSTANTIATE_TEST_SUITE_P(, SpareTest, testing::Values(1, 2, 32));

TEST_P(SpareTest, AsManyCallbacksMayHangAsThereAreSpares) {
  std::vector<Gate> gates(GetParam());
  const auto timers = NewThread({}, WithSpares(GetParam()));
  // These are all due together, so the last one is already due when the others hang.
  const TimePoint deadline = timers->DeadlineAfter(5ms);
  std::set<TimerId> hung;
  for (Gate& gate : gates) hung.insert(timers->ScheduleAt(deadline, [&gate] { gate.Pass(); }));
  Probe probe;
  timers->ScheduleAt(deadline + 1ns, probe.MakeCallback());
  for (Gate& gate : gates) gate.entered.Wait();
  Await([&] { return probe.destroyed == 1; });

  for (int i = 0; i < 20; ++i) {
    const TimePoint later = timers->DeadlineAfter(i * 50us);
    Latch ran;
    const TimerId id = timers->ScheduleAt(later, [&] {
      EXPECT_GE(Clock::now(), later);
      ran.CountDown();
    });
    ran.Wait();
    timers->CancelAndWait(id);
  }

  const Stats stats = timers->GetStats();
  EXPECT_GE(stats.takeovers, GetParam());
  std::set<TimerId> shown;
  std::set<int64_t> threads;
  for (const RunningCallback& run : stats.all_running) {
    shown.insert(run.id);
    threads.insert(run.thread_id);
    EXPECT_THAT(run.name, testing::HasSubstr("lambda"));
  }
  EXPECT_EQ(shown, hung);
  EXPECT_EQ(threads.size(), GetParam());
  EXPECT_EQ(stats.running->since, stats.all_running.front().since);
  for (Gate& gate : gates) gate.open.CountDown();
  timers->Stop();
}

// The threads that hang are not the first ones any more.
TEST_P(SpareTest, ThatHoldsWhileHungCallbacksComeAndGo) {
  std::deque<Gate> gates;
  const auto timers = NewThread({}, WithSpares(GetParam()));
  std::vector<std::pair<Gate*, TimerId>> hung;
  for (size_t round = 0; round < 100; ++round) {
    if (hung.size() == GetParam()) {
      const auto oldest = hung.begin() + static_cast<ptrdiff_t>(round * 7 % hung.size());
      oldest->first->open.CountDown();
      hung.erase(oldest);
    }
    Gate& gate = gates.emplace_back();
    hung.emplace_back(&gate, Hang(*timers, gate));
    RunOn(*timers, Nothing);
  }
  for (const auto& [gate, id] : hung) gate->open.CountDown();
  timers->Stop();
}

TEST_P(SpareTest, OnStartRunsOnEachThreadAndStopWaitsForIt) {
  std::mutex mutex;
  std::set<std::thread::id> threads;
  Latch all_are_in(static_cast<int>(GetParam() + 1));
  ThreadOptions options = WithSpares(GetParam());
  options.on_start = [&] {
    all_are_in.CountDown();
    all_are_in.Wait();
    Linger();
    const std::lock_guard<std::mutex> lock(mutex);
    threads.insert(std::this_thread::get_id());
  };
  const auto timers = NewThread({}, options);
  timers->Stop();
  EXPECT_EQ(threads.size(), GetParam() + 1);
}

TEST_P(SpareTest, NoThreadWakesWhileNoTimerIsNear) {
  const auto timers = NewThread({}, WithSpares(GetParam()));
  RunOn(*timers, Nothing);
  timers->ScheduleAfter(1h, kNothing);
  Await([&] {  // A thread that polled would never let the count stand still.
    const uint64_t before = timers->GetStats().wakeups;
    for (int i = 0; i < 1000; ++i) timers->Cancel(timers->ScheduleAfter(2h, kNothing));
    std::this_thread::sleep_for(50ms);
    return timers->GetStats().wakeups == before;
  });
}

TEST(SpareThreadsTest, TheTimerThreadRunsCallbacksItselfOnceItIsBack) {
  Gate gate;
  const auto timers = NewThread({}, WithSpares(1));
  const auto runs_on_the_timer_thread = [&] {
    bool on_it = false;
    RunOn(*timers, [&] { on_it = pthread_equal(pthread_self(), timers->native_handle()) != 0; });
    return on_it;
  };
  Await(runs_on_the_timer_thread);
  Hang(*timers, gate);
  RunOn(*timers, Nothing);
  gate.open.CountDown();
  Await(runs_on_the_timer_thread);
}

TEST(SpareThreadsTest, APeriodicTimerNeverOverlapsItself) {
  std::atomic<int> inside{0};
  std::atomic<int> runs{0};
  const auto timers = NewThread({}, WithSpares(3));
  for (const MissedTicks missed : {MissedTicks::kSkip, MissedTicks::kCatchUp}) {
    const auto slow = [&] {
      EXPECT_EQ(++inside, 1);
      std::this_thread::sleep_for(1ms);
      --inside;
      ++runs;
    };
    const TimerId id = timers->ScheduleEvery(100us, slow, missed);
    Await([&] { return runs > 30; });
    timers->CancelAndWait(id);
    runs = 0;
  }
}

TEST(SpareThreadsTest, CancelAndWaitAndStopWaitForACallbackOnASpare) {
  for (const bool by_stop : {false, true}) {
    Gate first;
    Gate second;
    const auto timers = NewThread({}, WithSpares(1));
    Hang(*timers, first);
    const TimerId id = Hang(*timers, second);
    first.open.CountDown();
    ExpectWaitsFor(second, [&] { by_stop ? timers->Stop() : void(timers->CancelAndWait(id)); });
  }
}

TEST(SpareThreadsTest, ACallbackMayDestroyItsSchedulerWhileAnotherHangs) {
  Gate gate;
  Latch all_ended(3);
  Latch destroyed;
  ThreadOptions options = WithSpares(2);
  options.on_start = [&] {
    static thread_local const Callback at_exit =
        WithDestructor(Nothing, [&] { all_ended.CountDown(); });
  };
  auto timers = NewThread({}, options);
  Hang(*timers, gate);
  timers->ScheduleAfter(0s, [&] {
    timers.reset();
    destroyed.CountDown();
  });
  destroyed.Wait();
  gate.open.CountDown();
  all_ended.Wait();
}

TEST(SpareThreadsTest, AnExecutorThatHangsIsTakenOverAndStopWaitsForIt) {
  Gate gate;
  std::atomic<int> calls{0};
  std::unique_ptr<TimerThread> timers;
  const auto executor = [&](Callback job) {
    if (calls++ == 0) {
      gate.Pass();
      Await([&] { return timers->IsStopped(); });  // Until then, the job would be right to run.
    }
    job();
  };
  timers = NewThread(WithExecutor(executor), WithSpares(1));
  Probe probe;
  timers->ScheduleAfter(0s, probe.MakeCallback());
  gate.entered.Wait();
  RunOn(*timers, Nothing);
  ExpectWaitsFor(gate, [&] { timers->Stop(); });
  EXPECT_EQ(probe.runs, 0);
}

TEST(SpareThreadsTest, AForkedChildFindsItStoppedAndMayDestroyIt) {
  Gate gate;
  auto timers = NewThread({}, WithSpares(2));
  Hang(*timers, gate);
  EXPECT_TRUE(HoldsInForkedChild([&] {
    const bool refused = !timers->ScheduleAfter(0s, kNothing);
    timers.reset();
    return refused;
  }));
  RunOn(*timers, Nothing);
  gate.open.CountDown();
  timers->Stop();
}

cpu_set_t CpusOf(pthread_t thread) {
  cpu_set_t cpus;
  EXPECT_EQ(pthread_getaffinity_np(thread, sizeof(cpus), &cpus), 0);
  return cpus;
}

TEST(SpareThreadsTest, AWaitingSpareKeepsOffTheTimerThreadsCpuButItsCallbacksDoNot) {
  const cpu_set_t given = CpusOf(pthread_self());
  if (CPU_COUNT(&given) < 2) GTEST_SKIP() << "it needs two CPUs";
  Gate gate;
  ThreadOptions options = WithSpares(1);
  options.short_slice = true;
  std::array<pthread_t, 2> threads = {};
  std::atomic<size_t> started{0};
  Latch both_started(2);
  options.on_start = [&] {
    threads[started++] = pthread_self();
    both_started.CountDown();
  };
  const auto timers = NewThread({}, options);
  both_started.Wait();
  const pthread_t spare = threads[pthread_equal(threads[0], timers->native_handle()) != 0 ? 1 : 0];

  for (size_t cpu = 0, tried = 0; tried < 2; ++cpu) {
    if (!CPU_ISSET(cpu, &given)) continue;
    ++tried;
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    ASSERT_EQ(pthread_setaffinity_np(timers->native_handle(), sizeof(only), &only), 0);
    cpu_set_t others;
    CPU_XOR(&others, &given, &only);
    Await([&] {
      RunOn(*timers, Nothing);
      const cpu_set_t now = CpusOf(spare);
      return CPU_EQUAL(&now, &others);
    });
  }

  const auto expect_all_cpus_on_the_spare = [&] {
    const cpu_set_t now = CpusOf(pthread_self());
    EXPECT_TRUE(pthread_equal(pthread_self(), spare) == 0 || CPU_EQUAL(&now, &given));
  };
  timers->ScheduleAfter(0s, [&] {  // One of these two runs on the spare.
    expect_all_cpus_on_the_spare();
    gate.Pass();
  });
  gate.entered.Wait();
  RunOn(*timers, expect_all_cpus_on_the_spare);
  gate.open.CountDown();
  timers->Stop();
}

// As `taskset -a` does. The new affinity is the very one that the spare had narrowed itself to.
TEST(SpareDeathTest, ASpareStaysOffACpuThatIsTakenFromTheProcess) {
  const cpu_set_t given = CpusOf(pthread_self());
  if (CPU_COUNT(&given) < 2) GTEST_SKIP() << "it needs two CPUs";
  InNewProcess([&] {
    Gate gate;
    ThreadOptions options = WithSpares(1);
    options.short_slice = true;
    const auto timers = NewThread({}, options);
    pthread_t spare = timers->native_handle();
    const auto find_spare = [&] {
      if (pthread_equal(pthread_self(), timers->native_handle()) == 0) spare = pthread_self();
    };
    timers->ScheduleAfter(0s, [&] { find_spare(), gate.Pass(); });
    gate.entered.Wait();
    RunOn(*timers, find_spare);
    gate.open.CountDown();

    cpu_set_t left;
    Await([&] {
      RunOn(*timers, Nothing);
      Linger();
      left = CpusOf(spare);
      return !CPU_EQUAL(&left, &given);
    });
    for (const pthread_t thread : {pthread_self(), timers->native_handle(), spare}) {
      ASSERT_EQ(pthread_setaffinity_np(thread, sizeof(left), &left), 0);
    }
    for (int i = 0; i < 5; ++i) RunOn(*timers, Linger);
    cpu_set_t allowed_or_used = CpusOf(spare);
    CPU_OR(&allowed_or_used, &allowed_or_used, &left);
    EXPECT_TRUE(CPU_EQUAL(&allowed_or_used, &left));
  });
}

TEST(SpareThreadsTest, TooManyAreRefusedWithTheLimit) {
  const auto is_refusal = IsError(absl::StatusCode::kInvalidArgument, "spare_threads is 33; the");
  EXPECT_THAT(TimerThread::Create({}, WithSpares(33)).status(), is_refusal);
  EXPECT_THAT(TimerThread::ConfigureGlobal({}, WithSpares(33)), is_refusal);
  EXPECT_FALSE(TimerThread::Create({}, WithSpares(SIZE_MAX)).ok());
}

ptrdiff_t CountThreads() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST(SpareDeathTest, AThreadThatCannotBeStartedLeavesNothingRunning) {
  if (kSanitized) GTEST_SKIP() << "the sanitizer needs address space of its own";
  InNewProcess([] {
    std::atomic<int> started{0};
    ThreadOptions options = WithSpares(32);
    options.on_start = [&] { ++started; };
    // More and more address space, until there is enough for some of the stacks but not for all.
    absl::Status status;
    rlimit usual = {};
    ASSERT_EQ(getrlimit(RLIMIT_AS, &usual), 0);
    for (rlim_t megabytes = 1; status.message().find("spare") == std::string::npos; ++megabytes) {
      const rlimit limit = {megabytes << 20, usual.rlim_max};
      ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
      status = TimerThread::Create({}, options).status();
      ASSERT_EQ(setrlimit(RLIMIT_AS, &usual), 0);
      ASSERT_FALSE(status.ok());
    }
    EXPECT_THAT(status, IsError(absl::StatusCode::kResourceExhausted, "cannot start a spare"));
    EXPECT_EQ(started, 0);
    Await([] { return CountThreads() == 1; });  // The kernel lists a joined thread for a moment.
  });
}

TEST(SpareDeathTest, GlobalTakesThem) {
  InNewProcess([] {
    static std::atomic<int> started{0};
    static Gate gate;
    ThreadOptions options = WithSpares(2);
    options.on_start = [] { ++started; };
    ASSERT_TRUE(TimerThread::ConfigureGlobal({}, options).ok());
    const TimerId id = Hang(TimerThread::Global(), gate);
    RunOn(TimerThread::Global(), Nothing);
    Await([] { return started == 3; });
    gate.open.CountDown();
    TimerThread::Global().CancelAndWait(id);
  });
}

TEST(SpareThreadsTest, TheCInterfaceTakesThem) {
  tt_options options = {};
  options.spare_threads = 1;
  tt_scheduler* timers = nullptr;
  EXPECT_EQ(tt_create_pollable(&options, &timers, nullptr, 0), TT_ERROR_BAD_OPTION);
  ASSERT_EQ(tt_create(&options, &timers, nullptr, 0), TT_OK);
  std::array<Gate, 2> gates;
  for (Gate& gate : gates) {
    const tt_callback hang = [](void* own) { static_cast<Gate*>(own)->Pass(); };
    tt_schedule_after(timers, 0, hang, &gate, nullptr);
    gate.entered.Wait();
  }
  EXPECT_EQ(tt_get_stats(timers).running_count, 2U);
  EXPECT_GE(tt_get_stats(timers).takeovers, 1U);
  for (Gate& gate : gates) gate.open.CountDown();
  tt_destroy(timers);
}

}  // namespace
}  // namespace timer_thread
