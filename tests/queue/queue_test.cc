// The five queues by themselves, each beside a naive model.

#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <set>

#include "tests/support/support.h"
#include "timer_thread/internal/queue/make_queue.h"

namespace timer_thread::queue {
namespace {

using internal::Add;
using internal::kMillisecond;
using internal::kSecond;

// Passes each operation to a queue and to the model, and fails the test where they disagree.
class Checked {
 public:
  Checked(QueueKind kind, Nanos tick)
      : tick_(IsWheel(kind) ? tick : 1),
        queue_(
            MakeQueue(kind, tick, [this](uint64_t ticket) { return live_.count(ticket) == 0; })) {}

  Nanos now() const { return now_; }
  size_t live() const { return live_.size(); }
  Queue& queue() { return *queue_; }

  uint64_t Push(Nanos deadline) {
    const uint64_t ticket = returned_.size();
    returned_.push_back(false);
    live_[ticket] = deadline;
    due_times_.insert(DueTime(deadline));
    queue_->Push({deadline, ticket}, now_);
    return ticket;
  }

  void Cancel(uint64_t ticket) {
    const auto found = live_.find(ticket);
    if (found == live_.end()) return;
    due_times_.erase(due_times_.find(DueTime(found->second)));
    live_.erase(found);
  }

  // Takes all that is due at `now`, up to `batch` entries at a time.
  void PopAt(Nanos now, size_t batch = 64) {
    now_ = std::clamp(now, now_, kNever - 1);
    std::vector<Entry> out(batch);
    Nanos previous = internal::kLongAgo;
    while (const size_t count = queue_->PopDue(now_, absl::MakeSpan(out))) {
      for (size_t i = 0; i < count; ++i) {
        const auto [deadline, ticket] = out.at(i);
        ASSERT_FALSE(returned_.at(ticket)) << "returned twice";
        returned_[ticket] = true;
        if (live_.count(ticket) == 0) continue;
        ASSERT_EQ(deadline, live_[ticket]);
        ASSERT_LE(deadline, now_) << "early";
        ASSERT_GE(DueTime(deadline), previous) << "out of order";
        previous = DueTime(deadline);
        Cancel(ticket);
      }
    }
    ASSERT_GT(FirstDueTime(), now_) << "late";
    ASSERT_GE(queue_->size(), live_.size());
  }

  Nanos NextWake() {
    const Nanos wake = queue_->NextWake();
    EXPECT_LE(wake, FirstDueTime()) << "would oversleep";
    return wake;
  }

  // Acts as a driver does until the queue asks for no more, and returns the number of wake-ups.
  size_t RunOut() {
    const size_t limit = 2 * queue_->size() + 100;
    size_t wakeups = 0;
    for (Nanos wake = NextWake(); wake != kNever && !testing::Test::HasFailure();
         wake = NextWake()) {
      PopAt(wake);
      EXPECT_LE(++wakeups, limit) << "makes no progress";
    }
    return wakeups;
  }

  // Returns the number of steps.
  size_t SweepAll(size_t budget) {
    size_t steps = 1;
    while (!queue_->Sweep(budget)) ++steps;
    return steps;
  }

 private:
  // The end of the tick that holds `deadline`.
  Nanos DueTime(Nanos deadline) const {
    if (deadline <= 0 || deadline % tick_ == 0) return deadline;
    return Add(deadline - deadline % tick_, tick_);
  }

  Nanos FirstDueTime() const { return due_times_.empty() ? kNever : *due_times_.begin(); }

  const Nanos tick_;
  Nanos now_ = 0;
  std::map<uint64_t, Nanos> live_;
  std::multiset<Nanos> due_times_;
  std::vector<bool> returned_;  // By ticket.
  const std::unique_ptr<Queue> queue_;
};

class QueueTest : public testing::TestWithParam<QueueKind> {};

INSTANTIATE_TEST_SUITE_P(, QueueTest, testing::ValuesIn(kAllQueues),
                         testing::PrintToStringParamName());

TEST_P(QueueTest, RandomOperationsAgreeWithTheModel) {
  constexpr std::array<Nanos, 4> kTicks = {1, 7, kMillisecond, 3600 * kSecond};
  for (uint64_t seed = 0; seed < (kSanitized ? 8 : 32) && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937_64 random(seed);
    Checked checked(GetParam(), kTicks[seed % kTicks.size()]);
    // Spans of every magnitude up to a limit, which makes some runs dense and others sparse.
    const uint64_t bits = 16 + seed * 13 % 40;
    const auto span = [&](uint64_t max_bits) {
      const uint64_t limit = uint64_t{2} << random() % max_bits;
      return static_cast<Nanos>(random() % limit);
    };
    uint64_t last = 0;
    for (int step = 0; step < 2000 && !HasFailure(); ++step) {
      const uint64_t choice = random() % 100;
      if (choice < 50) {
        last = checked.Push(Add(checked.now(), span(bits)));
      } else if (choice < 55) {
        last = checked.Push(checked.now() - span(bits));
      } else if (choice < 56) {
        const Nanos shared = Add(checked.now(), span(bits));
        for (int i = 0; i < 70; ++i) last = checked.Push(shared);
      } else if (choice < 75) {
        checked.Cancel(last - std::min(last, random() % 200));
      } else if (choice < 85) {
        checked.PopAt(Add(checked.now(), span(bits - 6)), 1 + random() % 64);
      } else if (choice < 95) {
        const Nanos wake = checked.NextWake();
        if (wake != kNever) checked.PopAt(wake - static_cast<Nanos>(random() % 2));
      } else {
        checked.queue().Sweep(random() % 100);
      }
    }
    checked.RunOut();
    EXPECT_EQ(checked.live(), 0U);
    EXPECT_EQ(checked.queue().size(), 0U);
  }
}

TEST_P(QueueTest, IsRightAroundEveryLevelBoundary) {
  // Those of the hierarchical wheel, one revolution of the hashed wheel, and past both ranges.
  constexpr std::array<int, 8> kBoundaryBits = {8, 12, 14, 20, 26, 32, 33, 40};
  for (const int start_bits : kBoundaryBits) {
    for (const Nanos start_offset : {-2, -1, 0, 1}) {
      const Nanos start = (Nanos{1} << start_bits) + start_offset;
      SCOPED_TRACE(testing::Message() << "from tick " << start);
      Checked checked(GetParam(), kMillisecond);
      checked.Push(start * kMillisecond);  // Brings a wheel's cursor there.
      checked.RunOut();
      for (const int bits : kBoundaryBits) {
        const Nanos width = Nanos{1} << bits;
        for (const Nanos tick : {start + width, (start / width + 1) * width}) {
          for (const Nanos offset : {-kMillisecond, Nanos{-1}, Nanos{0}, Nanos{1}, kMillisecond}) {
            checked.Push(tick * kMillisecond + offset);
          }
        }
      }
      checked.RunOut();
      ASSERT_EQ(checked.live(), 0U);
    }
  }
}

TEST_P(QueueTest, TakesTheEndsOfTime) {
  for (const Nanos tick : {Nanos{1}, kMillisecond, kNever - 1}) {
    Checked checked(GetParam(), tick);
    for (int i = 0; i < 20; ++i) {
      for (const Nanos deadline : {internal::kLongAgo, Nanos{0}, kNever / 2, kNever - 1, kNever}) {
        checked.Push(deadline);
      }
    }
    checked.RunOut();
    checked.PopAt(kNever - 1);
    // The last millisecond ends after the end of time.
    EXPECT_EQ(checked.live(), IsWheel(GetParam()) && tick == kMillisecond ? 40U : 20U);
  }
}

TEST_P(QueueTest, SleepsThroughLongGaps) {
  // At a tick of 1 ns, a queue that walked the gaps would take years.
  Checked checked(GetParam(), 1);
  for (int bits = 0; bits < 62; ++bits) checked.Push((Nanos{1} << bits) + 12345);
  EXPECT_EQ(checked.RunOut(), 62U);
  checked.PopAt(kNever / 2);
  checked.Push(kNever / 2 + 300);
  EXPECT_EQ(checked.RunOut(), 1U);
}

TEST_P(QueueTest, KeepsOrderInADenseBurst) {
  for (const bool stalled : {false, true}) {
    std::mt19937_64 random(1);
    Checked checked(GetParam(), kMillisecond);
    for (int i = 0; i < 3000; ++i) {
      checked.Push(100 * kSecond + static_cast<Nanos>(random() % 300) * 10'000);
      if (i % 3 == 0) checked.Push(50 * kSecond);
    }
    if (stalled) checked.PopAt(200 * kSecond);
    checked.RunOut();
    EXPECT_EQ(checked.live(), 0U);
  }
}

TEST_P(QueueTest, SweepsDropExactlyTheStaleEntries) {
  std::mt19937_64 random(1);
  Checked checked(GetParam(), kMillisecond);
  const size_t empty_bytes = checked.queue().memory_bytes();
  for (int i = 0; i < 5000; ++i) {
    const uint64_t ticket = checked.Push(kSecond + static_cast<Nanos>(random() % 1000) * kSecond);
    if (i % 10 != 0) checked.Cancel(ticket);
  }
  EXPECT_GE(checked.queue().memory_bytes(), empty_bytes + 5000 * sizeof(Entry));

  const size_t steps = checked.SweepAll(100);
  EXPECT_EQ(checked.queue().size(), 500U);
  if (GetParam() != QueueKind::kList) {
    EXPECT_GE(steps, 45U) << "ignores its budget";
  }

  for (uint64_t ticket = 0; ticket < 5000; ++ticket) checked.Cancel(ticket);
  checked.SweepAll(1);
  EXPECT_EQ(checked.queue().size(), 0U);
  EXPECT_EQ(checked.NextWake(), kNever);
}

}  // namespace
}  // namespace timer_thread::queue
