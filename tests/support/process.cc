#include "tests/support/process.h"

#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <iostream>

#include "tests/support/support.h"

namespace timer_thread {
namespace {

[[noreturn]] void RunAndExitWithVerdict(const std::function<void()>& body) {
  alarm(kPatience.count());
  body();
  // GoogleTest does not print failures in the process of a death test.
  const testing::TestResult& result =
      *testing::UnitTest::GetInstance()->current_test_info()->result();
  for (int i = 0; i < result.total_part_count(); ++i) std::cerr << result.GetTestPartResult(i);
  _exit(testing::Test::HasFailure() ? 1 : 0);
}

}  // namespace

void InNewProcess(const std::function<void()>& body) {
  testing::FLAGS_gtest_death_test_style = "threadsafe";
  EXPECT_EXIT(RunAndExitWithVerdict(body), testing::ExitedWithCode(0), "");
}

void InForkedChild(const std::function<void()>& body) {
  const pid_t child = fork();
  if (child == 0) RunAndExitWithVerdict(body);
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

int64_t ResidentBytes() {
  int64_t size = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

}  // namespace timer_thread
