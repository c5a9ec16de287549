// Helpers for the tests of features that are built on a Scheduler.

#ifndef TIMER_THREAD_TESTS_SUPPORT_FEATURES_H_
#define TIMER_THREAD_TESTS_SUPPORT_FEATURES_H_

#include <sys/wait.h>
#include <unistd.h>

#include <functional>
#include <future>
#include <utility>
#include <vector>

#include "tests/support/support.h"  // IWYU pragma: export

namespace timer_thread {

// For a gate that holds a callback: `call` must not return before that callback has passed.
inline void ExpectWaitsFor(Gate& gate, const std::function<void()>& call) {
  std::thread caller([&] {
    call();
    EXPECT_TRUE(gate.passed);
  });
  Linger();
  gate.open.CountDown();
  caller.join();
}

// An executor that keeps its jobs, for the test to run or to discard.
struct HeldJobs {
  SchedulerOptions Options() {
    return WithExecutor([this](Callback job) { jobs.push_back(std::move(job)); });
  }

  void Run() {
    for (Callback& job : std::exchange(jobs, {})) job();
  }
  void Discard() { jobs.clear(); }

  std::vector<Callback> jobs;
};

inline bool HoldsInForkedChild(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) _exit(check() ? 0 : 1);
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace timer_thread

#endif  // TIMER_THREAD_TESTS_SUPPORT_FEATURES_H_
