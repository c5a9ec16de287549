#include "timer_thread/integrations/grpc/job_queue.h"

#include <sys/wait.h>
#include <unistd.h>

#include <memory>

#include "tests/support/support.h"

namespace timer_thread {
namespace {

class JobQueueTest : public testing::Test {
 protected:
  Probe first_;
  Probe second_;
  std::shared_ptr<internal::JobQueue> queue_ = std::make_shared<internal::JobQueue>();
  Callback first_closure_ = queue_->Add(first_.MakeCallback());
  Callback second_closure_ = queue_->Add(second_.MakeCallback());
};

TEST_F(JobQueueTest, EachClosureRunsTheOldestJobAndKeepsTheQueueAlive) {
  queue_.reset();
  second_closure_();
  EXPECT_EQ(first_.runs, 1);
  EXPECT_EQ(first_.destroyed, 1);
  second_closure_ = nullptr;
  EXPECT_EQ(second_.destroyed, 0);
  first_closure_();
  EXPECT_EQ(second_.runs, 1);
}

TEST_F(JobQueueTest, AClosureThatIsDiscardedDropsOneJobAndDelaysNoOther) {
  first_closure_ = nullptr;
  EXPECT_EQ(first_.runs, 0);
  EXPECT_EQ(first_.destroyed, 1);
  second_closure_();
  EXPECT_EQ(second_.runs, 1);
}

TEST_F(JobQueueTest, InAForkedChildAClosureDoesNothing) {
  const pid_t child = fork();
  if (child == 0) {
    first_closure_();
    second_closure_ = nullptr;
    _exit(first_.destroyed + second_.destroyed);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST_F(JobQueueTest, EachJobRunsOnceAmongManyThreads) {
  constexpr int kThreads = 4;
  constexpr int kEach = 2000;
  RunThreads(kThreads, [&](int) {
    for (int i = 0; i < kEach; ++i) queue_->Add(first_.MakeCallback())();
  });
  first_closure_();
  second_closure_();
  EXPECT_EQ(first_.runs, kThreads * kEach + 1);
  EXPECT_EQ(second_.runs, 1);
}

}  // namespace
}  // namespace timer_thread
