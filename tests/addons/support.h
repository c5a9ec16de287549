// What the tests of the add-ons share.

#ifndef TIMER_THREAD_TESTS_ADDONS_SUPPORT_H_
#define TIMER_THREAD_TESTS_ADDONS_SUPPORT_H_

#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "timer_thread/manual_scheduler.h"
#include "timer_thread/timer_thread.h"

namespace timer_thread {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

inline std::unique_ptr<ManualScheduler> MakeManual(SchedulerOptions options = {}) {
  return ManualScheduler::Create(std::move(options)).value();
}

inline void ExpectError(const absl::Status& status, absl::StatusCode code, const char* part) {
  EXPECT_EQ(status.code(), code) << status;
  EXPECT_THAT(std::string(status.message()), testing::HasSubstr(part));
}

class Latch {
 public:
  void Open() { promise_.set_value(); }
  void Wait() const { future_.wait(); }

 private:
  std::promise<void> promise_;
  const std::shared_future<void> future_ = promise_.get_future();
};

// Holds a callback in the middle of its run, to see whether another call waits for it.
class Gate {
 public:
  // For the callback.
  void Pass() {
    entered_.Open();
    released_.Wait();
    passed_ = true;
  }

  void AwaitEntry() { entered_.Wait(); }

  // The pause only gives a `call` that does not wait the time to show it.
  void ExpectWaitedForBy(const std::function<void()>& call) {
    auto waited = std::async(std::launch::async, [&] {
      call();
      return passed_;
    });
    waited.wait_for(20ms);
    released_.Open();
    EXPECT_TRUE(waited.get());
  }

 private:
  Latch entered_;
  Latch released_;
  bool passed_ = false;  // Plain, so that ThreadSanitizer checks the order too.
};

// Calls a function when the last copy of the result is destroyed.
inline std::shared_ptr<void> OnDestruction(std::function<void()> function) {
  return {nullptr, [function = std::move(function)](void*) { function(); }};
}

// An executor that keeps its jobs, for the test to run or to discard.
struct HeldJobs {
  SchedulerOptions Options() {
    SchedulerOptions options;
    options.executor = [this](Callback job) { jobs.push_back(std::move(job)); };
    return options;
  }

  void Run() {
    for (Callback& job : std::exchange(jobs, {})) job();
  }
  void Discard() { std::exchange(jobs, {}); }

  std::vector<Callback> jobs;
};

inline bool HoldsInForkedChild(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) _exit(check() ? 0 : 1);
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace timer_thread

#endif  // TIMER_THREAD_TESTS_ADDONS_SUPPORT_H_
