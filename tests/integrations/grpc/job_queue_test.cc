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
  std::shared_ptr<internal::JobQueue> line_ = std::make_shared<internal::JobQueue>();
  Callback first_turn_ = line_->Add(first_.MakeCallback());
  Callback second_turn_ = line_->Add(second_.MakeCallback());
};

TEST_F(JobQueueTest, EachTurnRunsTheOldestJobAndKeepsTheLineAlive) {
  line_.reset();
  second_turn_();
  EXPECT_EQ(first_.runs, 1);
  EXPECT_EQ(first_.destroyed, 1);
  second_turn_ = nullptr;
  EXPECT_EQ(second_.destroyed, 0);
  first_turn_();
  EXPECT_EQ(second_.runs, 1);
}

TEST_F(JobQueueTest, ATurnThatIsDiscardedDropsOneJobAndDelaysNoOther) {
  first_turn_ = nullptr;
  EXPECT_EQ(first_.runs, 0);
  EXPECT_EQ(first_.destroyed, 1);
  second_turn_();
  EXPECT_EQ(second_.runs, 1);
}

TEST_F(JobQueueTest, InAForkedChildATurnDoesNothing) {
  const pid_t child = fork();
  if (child == 0) {
    first_turn_();
    second_turn_ = nullptr;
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
    for (int i = 0; i < kEach; ++i) line_->Add(first_.MakeCallback())();
  });
  first_turn_();
  second_turn_();
  EXPECT_EQ(first_.runs, kThreads * kEach + 1);
  EXPECT_EQ(second_.runs, 1);
}

}  // namespace
}  // namespace timer_thread
