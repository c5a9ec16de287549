#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <climits>
#include <future>
#include <thread>
#include <vector>

#include "bthread/timer_thread.h"

namespace {

std::atomic<time_t> wall_clock_step{0};
constexpr bool kLibcIsNoexcept = noexcept(clock());  // In glibc, but not in musl.

}  // namespace

// Takes the place of libc's in this program, so that a test can step the wall clock that it sees.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept(kLibcIsNoexcept) {
  const auto result = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  if (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE) time->tv_sec += wall_clock_step;
  return result;
}

namespace bthread {
namespace {

using std::chrono::nanoseconds;
using std::chrono::system_clock;
using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

timespec ToTimespec(system_clock::time_point time) {
  const int64_t nanos = nanoseconds{time.time_since_epoch()}.count();
  return {static_cast<time_t>(nanos / 1'000'000'000), static_cast<int>(nanos % 1'000'000'000)};
}

// Declare it before the TimerThread, whose callback may still be returning from it.
struct Probe {
  static void Fire(void* probe) {
    static_cast<Probe*>(probe)->fired.set_value(system_clock::now());
  }
  system_clock::time_point Await() { return time.get(); }

  std::promise<system_clock::time_point> fired;
  std::future<system_clock::time_point> time = fired.get_future();
};

void MustNotRun(void* /*arg*/) { ADD_FAILURE() << "a timer ran that must not"; }

TEST(BrpcCompat, RefusesOnlyBeforeStartAndAfterStop) {
  TimerThread timers;
  EXPECT_EQ(timers.schedule(MustNotRun, nullptr, {0, 0}), TimerThread::INVALID_TASK_ID);
  EXPECT_EQ(timers.unschedule(12345), -1);
  EXPECT_EQ(timers.thread_id(), pthread_t{});
  ASSERT_EQ(timers.start(nullptr), 0);
  EXPECT_NE(timers.schedule(nullptr, nullptr, {0, 0}), 0U);
  timers.stop_and_join();
  EXPECT_EQ(timers.start(nullptr), 0);
  EXPECT_EQ(timers.schedule(MustNotRun, nullptr, {0, 0}), 0U);
}

TEST(BrpcCompat, ATimerThatWasPendingAtTheStopCanBeUnscheduledOnce) {
  for (const bool from_a_callback : {false, true}) {
    struct State {
      std::promise<void> stopped;
      TimerThread timers;
    } state;
    TimerThread& timers = state.timers;
    ASSERT_EQ(timers.start(nullptr), 0);
    const auto far = timers.schedule(MustNotRun, nullptr, {INT_MAX, 0});
    if (from_a_callback) {
      const auto stop = [](void* arg) {
        static_cast<State*>(arg)->timers.stop_and_join();
        static_cast<State*>(arg)->stopped.set_value();
      };
      timers.schedule(stop, &state, {0, 0});
      state.stopped.get_future().wait();
    }
    timers.stop_and_join();
    EXPECT_EQ(timers.unschedule(far), 0);
    EXPECT_EQ(timers.unschedule(far), -1);
  }
}

TEST(BrpcCompat, EachTimerThatMeetsAStopRunsBeforeItOrIsUnscheduledAfterIt) {
  for (int round = 0; round < 100; ++round) {
    int runs = 0;
    TimerThread timers;
    ASSERT_EQ(timers.start(nullptr), 0);
    std::vector<TimerThread::TaskId> ids(200);
    for (TimerThread::TaskId& id : ids) {
      id = timers.schedule([](void* count) { ++*static_cast<int*>(count); }, &runs,
                           ToTimespec(system_clock::now() + round * 1us));
    }
    timers.stop_and_join();
    int outcomes = runs;
    for (const TimerThread::TaskId id : ids) outcomes += timers.unschedule(id) == 0 ? 1 : 0;
    ASSERT_EQ(outcomes, 200);
  }
}

TEST(BrpcCompat, ManyThreadsMayStartScheduleUnscheduleAndStopAtOnce) {
  constexpr int kThreads = 12;
  constexpr size_t kTimersEach = 500;
  for (int round = 0; round < 10; ++round) {
    std::atomic<int> accepted{0}, runs{0}, unscheduled{0};
    TimerThread timers;
    const auto use = [&](int thread) {
      EXPECT_EQ(timers.start(nullptr), 0);
      std::vector<TimerThread::TaskId> ids;
      for (size_t i = 0; i < kTimersEach; ++i) {
        ids.push_back(timers.schedule([](void* count) { ++*static_cast<std::atomic<int>*>(count); },
                                      &runs, ToTimespec(system_clock::now() + thread * 10us)));
        if (ids.back() != TimerThread::INVALID_TASK_ID) ++accepted;
        if (timers.unschedule(ids[i / 2]) == 0) ++unscheduled;
      }
      std::this_thread::sleep_for(round * 100us);
      timers.stop_and_join();
      const int runs_at_the_stop = runs;
      for (const TimerThread::TaskId id : ids) {
        const int result = timers.unschedule(id);
        EXPECT_NE(result, 1);
        if (result == 0) ++unscheduled;
      }
      EXPECT_EQ(runs, runs_at_the_stop);
    };
    std::vector<std::thread> threads;
    threads.reserve(kThreads);
    for (int thread = 0; thread < kThreads; ++thread) threads.emplace_back(use, thread);
    for (std::thread& thread : threads) thread.join();
    ASSERT_GT(accepted, 0);
    ASSERT_EQ(runs + unscheduled, accepted);
  }
}

TEST(BrpcCompat, NoTimerFollowsACallbackThatStopsThoughItIsDue) {
  struct State {
    std::promise<void> stopped;
    TimerThread::TaskId due = 0;
    TimerThread timers;
  } state;
  ASSERT_EQ(state.timers.start(nullptr), 0);
  const auto arm_both = [](void* arg) {
    State& shared = *static_cast<State*>(arg);
    const auto stop = [](void* inner) {
      static_cast<State*>(inner)->timers.stop_and_join();
      static_cast<State*>(inner)->stopped.set_value();
    };
    const system_clock::time_point now = system_clock::now();
    shared.timers.schedule(stop, arg, ToTimespec(now));
    shared.due = shared.timers.schedule(MustNotRun, nullptr, ToTimespec(now + 20ms));
    std::this_thread::sleep_until(now + 21ms);
  };
  state.timers.schedule(arm_both, &state, {0, 0});
  state.stopped.get_future().wait();
  state.timers.stop_and_join();
  EXPECT_EQ(state.timers.unschedule(state.due), 0);
}

TEST(BrpcCompat, ACallbackMayDestroyItsTimerThread) {
  static Probe destroyed;
  auto* timers = new TimerThread;
  ASSERT_EQ(timers->start(nullptr), 0);
  static std::promise<void> scheduled;
  const auto destroy = [](void* arg) {
    scheduled.get_future().wait();
    delete static_cast<TimerThread*>(arg);
    Probe::Fire(&destroyed);
  };
  timers->schedule(MustNotRun, nullptr, {INT_MAX, 0});
  timers->schedule(destroy, timers, {0, 0});
  scheduled.set_value();
  destroyed.Await();
}

TEST(BrpcCompat, InAForkedChildItCountsAsStopped) {
  TimerThread timers;
  ASSERT_EQ(timers.start(nullptr), 0);
  const pid_t child = fork();
  if (child == 0) {
    const TimerThread::TaskId id = timers.schedule(MustNotRun, nullptr, {0, 0});
    timers.stop_and_join();
    _exit(id == TimerThread::INVALID_TASK_ID ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST(BrpcCompat, TakesFrom1To1024Buckets) {
  for (const size_t buckets : {0U, 1U, 1024U, 1025U}) {
    TimerThreadOptions options;
    options.num_buckets = buckets;
    EXPECT_EQ(TimerThread().start(&options), buckets == 1 || buckets == 1024 ? 0 : EINVAL);
  }
}

TEST(BrpcCompat, RefusesABadIntervalOrSlice) {
  TimerThreadOptions interval, slice;
  interval.min_wake_interval_us = -1;
  slice.short_slice = 3;
  testing::internal::CaptureStderr();
  EXPECT_EQ(TimerThread().start(&interval), EINVAL);
  EXPECT_EQ(TimerThread().start(&slice), EINVAL);
  const std::string logged = testing::internal::GetCapturedStderr();
  EXPECT_NE(logged.find("min_wake_interval"), std::string::npos);
  EXPECT_NE(logged.find("short_slice"), std::string::npos);
}

TEST(BrpcCompat, TheWakeIntervalHoldsBackATimerButNotTheStop) {
  TimerThreadOptions options;
  options.min_wake_interval_us = 3'600'000'000;
  TimerThread timers;
  ASSERT_EQ(timers.start(&options), 0);
  // A timer that is due when the first batch ends still runs, so it may take a few.
  for (int armed = 0; timers.diagnose().overdue_ns < 300'000'000; ++armed) {
    ASSERT_LT(armed, 1000);
    timers.schedule(nullptr, nullptr, ToTimespec(system_clock::now() + 5ms));
    std::this_thread::sleep_for(10ms);
  }
  timers.stop_and_join();
}

TEST(BrpcCompat, TheStopWaitsForACallback) {
  const auto slow = [](void* done) {
    *static_cast<std::atomic<int>*>(done) = 1;
    std::this_thread::sleep_for(20ms);
    *static_cast<std::atomic<int>*>(done) = 2;
  };
  std::atomic<int> callback{0};
  TimerThread timers;
  ASSERT_EQ(timers.start(nullptr), 0);
  timers.schedule(slow, &callback, {0, 0});
  while (callback == 0) std::this_thread::sleep_for(1ms);
  timers.stop_and_join();
  EXPECT_EQ(callback, 2);
}

TEST(BrpcCompat, NeverFiresBeforeTheWallTime) {
  for (int round = 0; round < 200; ++round) {
    Probe probe;
    TimerThread timers;
    ASSERT_EQ(timers.start(nullptr), 0);
    const system_clock::time_point deadline = system_clock::now() + round * 10us;
    timers.schedule(Probe::Fire, &probe, ToTimespec(deadline));
    EXPECT_GE(probe.Await(), deadline);
  }
}

TEST(BrpcCompat, ExtremeTimesSaturate) {
  for (const timespec past : {timespec{0, 0}, {-1, -1}, {LONG_MIN, LONG_MIN}}) {
    Probe probe;
    TimerThread timers;
    ASSERT_EQ(timers.start(nullptr), 0);
    const auto far = timers.schedule(MustNotRun, nullptr, {INT_MAX, 0});
    const auto never = timers.schedule(MustNotRun, nullptr, {LONG_MAX, LONG_MAX});
    timers.schedule(Probe::Fire, &probe, past);
    probe.Await();
    EXPECT_EQ(timers.unschedule(far), 0);
    EXPECT_EQ(timers.unschedule(never), 0);
  }
}

TEST(BrpcCompat, ConvertsByTheWallClockAsItStandsAtSchedule) {
  Probe after_forward_step, after_backward_step;
  TimerThread timers;
  ASSERT_EQ(timers.start(nullptr), 0);
  const auto before = timers.schedule(MustNotRun, nullptr, ToTimespec(system_clock::now() + 1h));

  wall_clock_step = 7200;  // With the old offset, the next timer would wait for two hours.
  timers.schedule(Probe::Fire, &after_forward_step, ToTimespec(system_clock::now() + 1ms));
  after_forward_step.Await();

  wall_clock_step = 0;  // And this one would fire at once.
  const system_clock::time_point deadline = system_clock::now() + 20ms;
  timers.schedule(Probe::Fire, &after_backward_step, ToTimespec(deadline));
  EXPECT_GE(after_backward_step.Await(), deadline);
  EXPECT_EQ(timers.unschedule(before), 0);
}

TEST(BrpcCompat, UnscheduleDoesNotWaitAndACallbackMayStop) {
  struct State {
    std::promise<void> entered, may_go_on;
    TimerThread timers;
  } state;
  ASSERT_EQ(state.timers.start(nullptr), 0);
  const auto callback = [](void* arg) {
    State& shared = *static_cast<State*>(arg);
    shared.entered.set_value();
    shared.may_go_on.get_future().wait();
    EXPECT_EQ(shared.timers.thread_id(), pthread_self());
    shared.timers.stop_and_join();
    EXPECT_EQ(shared.timers.schedule(MustNotRun, nullptr, {0, 0}), 0U);
  };
  const TimerThread::TaskId id = state.timers.schedule(callback, &state, {0, 0});
  state.entered.get_future().wait();
  EXPECT_EQ(state.timers.unschedule(id), 1);
  EXPECT_EQ(state.timers.diagnose().stats.running_id, id);
  const auto waiting = state.timers.schedule(MustNotRun, nullptr, ToTimespec(system_clock::now()));
  while (state.timers.diagnose().overdue_ns < 1'000'000) std::this_thread::sleep_for(1ms);
  EXPECT_EQ(state.timers.unschedule(waiting), 0);
  state.may_go_on.set_value();
  state.timers.stop_and_join();
  EXPECT_EQ(state.timers.unschedule(id), -1);
  EXPECT_EQ(state.timers.diagnose().stats.fired, 1U);
}

TEST(BrpcCompat, ThreadsThatRaceToStartTheGlobalThreadGetTheSameOne) {
  EXPECT_EQ(get_global_timer_thread(), nullptr);
  std::vector<std::future<TimerThread*>> racers(8);
  for (auto& racer : racers)
    racer = std::async(std::launch::async, get_or_create_global_timer_thread);
  TimerThread* global = get_or_create_global_timer_thread();
  ASSERT_NE(global, nullptr);
  for (auto& racer : racers) EXPECT_EQ(racer.get(), global);
  EXPECT_EQ(get_global_timer_thread(), global);
}

}  // namespace
}  // namespace bthread
