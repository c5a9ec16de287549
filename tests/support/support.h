// What the tests of all layers share.

#ifndef TIMER_THREAD_TESTS_SUPPORT_SUPPORT_H_
#define TIMER_THREAD_TESTS_SUPPORT_SUPPORT_H_

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <iosfwd>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/base/config.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "timer_thread/manual_scheduler.h"
#include "timer_thread/pollable_scheduler.h"
#include "timer_thread/timer_thread.h"

namespace timer_thread {

using namespace std::chrono_literals;

#if defined(ABSL_HAVE_THREAD_SANITIZER) || defined(ABSL_HAVE_ADDRESS_SANITIZER)
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

#ifdef TIMER_THREAD_EMULATED
inline constexpr bool kSlow = true;
#else
inline constexpr bool kSlow = kSanitized;
#endif

// A large count, cut down under a sanitizer or an emulator.
constexpr int Scaled(int count) { return kSlow ? count / 20 : count; }

inline constexpr QueueKind kAllQueues[] = {QueueKind::kHeap, QueueKind::kTree, QueueKind::kList,
                                           QueueKind::kHashedWheel, QueueKind::kHierarchicalWheel};
void PrintTo(QueueKind kind, std::ostream* out);

constexpr bool IsWheel(QueueKind kind) {
  return kind == QueueKind::kHashedWheel || kind == QueueKind::kHierarchicalWheel;
}

SchedulerOptions WithQueue(QueueKind kind);
SchedulerOptions WithExecutor(std::function<void(Callback)> executor);
SchedulerOptions WithMaxPending(size_t max_pending);
ThreadOptions WithSpares(size_t count);

std::unique_ptr<ManualScheduler> NewManual(SchedulerOptions options = {});
std::unique_ptr<PollableScheduler> NewPollable(SchedulerOptions options = {});
std::unique_ptr<TimerThread> NewThread(SchedulerOptions options = {}, ThreadOptions thread = {});

// Matches an absl::Status with this code whose message contains `text`.
testing::Matcher<absl::Status> IsError(absl::StatusCode code, const char* text = "");

// The outcomes in Stats. Matches only if they also add up to `scheduled`.
struct Outcomes {
  uint64_t fired = 0;
  uint64_t cancelled = 0;
  uint64_t dropped = 0;
  uint64_t pending = 0;
};
testing::Matcher<Stats> HasOutcomes(Outcomes outcomes);

// A one-shot timer stores the function as a Callback, and the lambda as a plain callable.
inline void Nothing() {}
inline constexpr auto kNothing = [] {};

// Whole milliseconds on the scheduler's clock.
int64_t NowMs(const Scheduler& timers);

// A callback that appends NowMs to `times`.
Callback RecordTime(const Scheduler& timers, std::vector<int64_t>& times);

// A callback that calls `on_run` when it runs and `on_destroy` when it is destroyed.
Callback WithDestructor(std::function<void()> on_run, std::function<void()> on_destroy);

// Counts the runs and the destructions of the callbacks that it makes.
struct Probe {
  Callback MakeCallback();

  std::atomic<int> runs{0};
  std::atomic<int> destroyed{0};
};

// The waits below abort the program after this long, which only a hang takes.
inline constexpr std::chrono::seconds kPatience{60};

class Latch {
 public:
  explicit Latch(int count = 1) : count_(count) {}

  void CountDown();
  void Wait();

 private:
  std::mutex mutex_;
  std::condition_variable reached_zero_;
  int count_;
};

void Await(const std::function<bool()>& condition);

// Holds a thread inside user code until the test lets it go.
struct Gate {
  void Pass() {
    entered.CountDown();
    open.Wait();
    passed = true;
  }

  Latch entered;
  Latch open;
  std::atomic<bool> passed{false};
};

// Gives other threads the time to do something wrong. No test needs it in order to pass.
inline void Linger() { std::this_thread::sleep_for(10ms); }

void SpinFor(std::chrono::nanoseconds time);

// Calls body(0) to body(count - 1), each on a thread of its own, and joins them.
void RunThreads(int count, const std::function<void(int)>& body);

// Calls `body` in a callback, and waits for it.
void RunOn(Scheduler& timers, const std::function<void()>& body);

class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();  // Runs the jobs that are left.

  std::function<void(Callback)> executor();

 private:
  void Work();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Callback> jobs_;
  bool closing_ = false;
  std::vector<std::thread> threads_;
};

enum class Driver { kThread, kPollable, kManual };
inline constexpr Driver kAllDrivers[] = {Driver::kThread, Driver::kPollable, Driver::kManual};
void PrintTo(Driver driver, std::ostream* out);

// A scheduler under any of the drivers.
class Driven {
 public:
  explicit Driven(Driver driver, SchedulerOptions options = {});

  Scheduler* operator->() const { return timers_.get(); }
  Scheduler& operator*() const { return *timers_; }

  // Lets time pass, and does the driving if the driver has no thread.
  void RunUntil(const std::function<bool()>& condition);

  void Destroy() { timers_.reset(); }

 private:
  const Driver driver_;
  std::unique_ptr<Scheduler> timers_;
};

bool IsReadable(int fd, std::chrono::milliseconds timeout = 0ms);

}  // namespace timer_thread

#endif  // TIMER_THREAD_TESTS_SUPPORT_SUPPORT_H_
