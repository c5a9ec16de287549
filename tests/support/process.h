// For tests that change, or measure, the whole process.

#ifndef TIMER_THREAD_TESTS_SUPPORT_PROCESS_H_
#define TIMER_THREAD_TESTS_SUPPORT_PROCESS_H_

#include <cstdint>
#include <functional>

namespace timer_thread {

// Runs `body` on the main thread of a new process, in which Global() has not started. The name of
// the test suite must end in DeathTest.
void InNewProcess(const std::function<void()>& body);

void InForkedChild(const std::function<void()>& body);

int64_t ResidentBytes();

}  // namespace timer_thread

#endif  // TIMER_THREAD_TESTS_SUPPORT_PROCESS_H_
