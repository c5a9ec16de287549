// Running timers a few at a time, and in which order: RunDueUpTo, AdvanceToNext and ties.

#include <numeric>

#include "tests/support/support.h"

namespace timer_thread {
namespace {

using testing::ElementsAre;

class SteppingTest : public testing::TestWithParam<QueueKind> {
 protected:
  auto Note(int number) {
    return [this, number] { order_.push_back(number); };
  }

  static std::vector<int> CountTo(int end) {
    std::vector<int> numbers(static_cast<size_t>(end));
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
  }

  std::vector<int> order_;
  const std::unique_ptr<ManualScheduler> timers_ = NewManual(WithQueue(GetParam()));
};

INSTANTIATE_TEST_SUITE_P(, SteppingTest, testing::ValuesIn(kAllQueues),
                         testing::PrintToStringParamName());

TEST_P(SteppingTest, TiesRunInTheOrderOfScheduling) {
  for (const int count : {8, 3000}) {  // The second round reuses tasks.
    order_.clear();
    for (int i = 0; i < count; ++i) {
      timers_->Cancel(timers_->ScheduleAfter(10ms, kNothing));
      timers_->ScheduleAfter(10ms, Note(i));
    }
    timers_->Advance(10ms);
    EXPECT_EQ(order_, CountTo(count));
  }
}

TEST_P(SteppingTest, TiesKeepTheirOrderWhenArmedAtDifferentTimesOrMoved) {
  const TimePoint deadline(1h + 300us);
  const TimerId moved = timers_->ScheduleAt(deadline, Note(5));
  for (int i = 0; i < 5; ++i) {
    timers_->ScheduleAt(deadline, Note(i));
    timers_->ScheduleAfter(1ms, kNothing);  // It takes its neighbours to the queue.
    timers_->Advance(11min);
  }
  timers_->RescheduleAt(moved, deadline);
  timers_->Advance(1h);
  EXPECT_EQ(order_, CountTo(6));
}

TEST_P(SteppingTest, AdvanceToNextStopsAtEachLiveDeadline) {
  EXPECT_FALSE(timers_->AdvanceToNext());
  timers_->ScheduleAfter(1h, Note(2));
  timers_->ScheduleAfter(5ms, Note(0));
  timers_->ScheduleAfter(5ms, Note(1));
  timers_->ScheduleAt(TimePoint::max(), Note(3));
  timers_->Cancel(timers_->ScheduleAfter(1ms, kNothing));
  const TimerId last = timers_->ScheduleAfter(2h, kNothing);

  EXPECT_TRUE(timers_->AdvanceToNext());
  EXPECT_EQ(timers_->Now(), TimePoint(5ms));
  EXPECT_EQ(order_, CountTo(2));
  EXPECT_TRUE(timers_->AdvanceToNext());
  EXPECT_EQ(order_, CountTo(3));
  timers_->Cancel(last);
  EXPECT_FALSE(timers_->AdvanceToNext());
  EXPECT_EQ(timers_->Now(), TimePoint(1h));
}

TEST_P(SteppingTest, RunDueUpToLeavesTheRestDueAndInOrder) {
  const auto timers = NewPollable(WithQueue(GetParam()));
  const TimePoint start = timers->Now() - 2s;
  for (int i = 0; i < 1000; ++i) {
    const int number = i * 37 % 1000;
    timers->ScheduleAt(start + 1ms * number, Note(number));
  }
  EXPECT_EQ(timers->RunDueUpTo(0), 0U);
  for (size_t done = 0; done < 1000; done += 100) {
    ASSERT_EQ(order_.size(), done);
    ASSERT_TRUE(IsReadable(timers->fd(), 10s));
    ASSERT_EQ(timers->RunDueUpTo(100), 100U);
  }
  EXPECT_EQ(order_, CountTo(1000));
  timers->RunDue();
  EXPECT_FALSE(IsReadable(timers->fd()));
}

TEST_P(SteppingTest, AMoveToThePastIsDueAtOnceAlsoInTheMiddleOfATick) {
  const TimerId id = timers_->ScheduleAfter(100us, Note(0));
  timers_->Advance(200us);
  timers_->RescheduleAfter(id, 0s);
  timers_->Advance(0s);
  EXPECT_EQ(order_, CountTo(1));
}

TEST(DueTimerTest, MovesToThePastDoNotPutItOff) {
  // The executor's queue is 2 ms long.
  std::deque<std::pair<TimePoint, Callback>> jobs;
  std::unique_ptr<ManualScheduler> timers;
  timers = NewManual(
      WithExecutor([&](Callback job) { jobs.emplace_back(timers->Now() + 2ms, std::move(job)); }));
  std::vector<int64_t> times;
  const TimerId id = timers->ScheduleAfter(100ms, RecordTime(*timers, times));
  for (int i = 0; i < 1000; ++i) {
    timers->RescheduleAt(id, std::min(timers->DeadlineAfter(100ms), TimePoint(500ms)));
    timers->Advance(1ms);
    for (; !jobs.empty() && jobs.front().first <= timers->Now(); jobs.pop_front()) {
      jobs.front().second();
    }
  }
  EXPECT_THAT(times, ElementsAre(502));
}

}  // namespace
}  // namespace timer_thread
