// The five queues by themselves, each beside a naive model.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <set>

#include "tests/support/process.h"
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
    for (size_t calls = 0, count = 1; count > 0 || queue_->NextWake() <= now_; ++calls) {
      ASSERT_LE(calls, 2 * returned_.size() + 100) << "makes no progress";
      count = queue_->PopDue(now_, absl::MakeSpan(out));
      for (size_t i = 0; i < count; ++i) {
        const auto [deadline, ticket] = out.at(i);
        ASSERT_FALSE(returned_.at(static_cast<size_t>(ticket))) << "returned twice";
        returned_[static_cast<size_t>(ticket)] = true;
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
  for (uint64_t seed = 0; seed < (kSlow ? 8 : 32) && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937_64 random(seed);
    Checked checked(GetParam(), kTicks[static_cast<size_t>(seed) % kTicks.size()]);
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
      } else if (choice < 96) {
        checked.queue().Shrink();
      } else {
        checked.queue().Sweep(static_cast<size_t>(random() % 100));
      }
    }
    checked.RunOut();
    EXPECT_EQ(checked.live(), 0U);
    EXPECT_EQ(checked.queue().size(), 0U);
  }
}

TEST_P(QueueTest, IsRightAroundEveryLevelBoundary) {
  // Those of the hierarchical wheel, one revolution of the hashed wheel, and past both ranges.
  constexpr std::array<int, 9> kBoundaryBits = {6, 7, 12, 13, 18, 24, 30, 31, 40};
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

TEST_P(QueueTest, AStaleEntryCostsAtMostOneWakeUp) {
  Checked checked(GetParam(), kMillisecond);
  for (int bits = 20; bits < 60; ++bits) checked.Cancel(checked.Push(Nanos{1} << bits));
  EXPECT_LE(checked.RunOut(), 40U);
  EXPECT_EQ(checked.queue().size(), 0U);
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

// Crowds of every width and distance, so that ranges and slots cascade ahead of their time while
// other entries come and go.
TEST_P(QueueTest, KeepsOrderWhileCrowdsCascade) {
  if (GetParam() == QueueKind::kList) GTEST_SKIP() << "it is for few entries";
  for (uint64_t seed = 0; seed < (kSlow ? 2 : 6) && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    std::mt19937_64 random(seed);
    const auto span = [&] {
      return static_cast<Nanos>(random() % (uint64_t{16} << random() % 30));
    };
    Checked checked(GetParam(), 3);
    for (int crowd = 0; crowd < 6; ++crowd) {
      const Nanos first = checked.now() + span();
      const auto width = static_cast<uint64_t>(1 + span() / 16);
      for (int i = 0; i < 2200; ++i) checked.Push(first + static_cast<Nanos>(random() % width));
      for (int step = 0; step < 40 && !HasFailure(); ++step) {
        checked.Cancel(checked.Push(checked.now() + span()) - random() % 100);
        const Nanos wake = checked.NextWake();
        if (wake != kNever) checked.PopAt(wake + (step % 8 == 0 ? span() / 64 : 0));
        if (step % 16 == 0) checked.queue().Sweep(500);
      }
    }
    checked.RunOut();
    EXPECT_EQ(checked.live(), 0U);
  }
}

// More than the heap holds, so that it sets sorted runs aside.
TEST_P(QueueTest, KeepsOrderAmongManyNearEntriesThroughSweeps) {
  const int count = GetParam() == QueueKind::kList ? 1000 : 14'000;
  for (const Nanos start : {Nanos{0}, 2 * kMillisecond}) {  // Before the deadlines, and after.
    std::mt19937_64 random(1);
    Checked checked(GetParam(), kMillisecond);
    checked.PopAt(start);
    for (int i = 0; i < count; ++i) {
      const uint64_t ticket = checked.Push(1 + static_cast<Nanos>(random() % 2000) * 1000);
      if (i % 8 == 0) checked.Cancel(random() % (ticket + 1));
      if (i > count * 3 / 4 && i % 500 == 0) checked.queue().Sweep(100);
    }
    checked.PopAt(kMillisecond / 2);
    checked.SweepAll(100);
    checked.SweepAll(100);  // The first may have been under way.
    EXPECT_EQ(checked.queue().size(), checked.live());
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

// A queue of many entries, with no model. It notes the most work that one call has done.
class Large {
 public:
  explicit Large(QueueKind kind)
      : queue_(MakeQueue(kind, kMillisecond, [this](uint64_t ticket) {
          ++tests_;
          return ticket % live_one_in_ != 0;
        })) {}

  Queue& queue() { return *queue_; }
  Nanos now() const { return now_; }
  size_t calls() const { return calls_; }
  size_t most_tests() const { return most_tests_; }
  size_t most_bytes_changed() const { return most_bytes_changed_; }

  // Returns what `call` returns.
  template <class Call>
  auto Measure(Call call) {
    const size_t before = queue_->memory_bytes();
    tests_ = 0;
    const auto result = call();
    const size_t after = queue_->memory_bytes();
    ++calls_;
    most_tests_ = std::max(most_tests_, tests_);
    most_bytes_changed_ =
        std::max(most_bytes_changed_, std::max(before, after) - std::min(before, after));
    return result;
  }

  // The deadlines are spread over [first, first + spread), in no order.
  void Fill(uint64_t count, Nanos first, Nanos spread) {
    for (uint64_t ticket = 1; ticket <= count; ++ticket) {
      const Nanos deadline = first + static_cast<Nanos>(ticket * 1'000'003) % spread;
      Measure([&] {
        queue_->Push({deadline, ticket}, now_);
        return true;
      });
    }
  }

  void CancelAllButOneIn(uint64_t count) { live_one_in_ = count; }

  void SweepAll() {
    while (!Measure([&] { return queue_->Sweep(1024); })) {
    }
  }

  void ShrinkAll() {
    while (Measure([&] {
      const size_t before = queue_->memory_bytes();
      queue_->Shrink();
      return queue_->memory_bytes() + Queue::kShrinkStepBytes <= before;
    })) {
    }
  }

  size_t PopOnce(Nanos now) {
    now_ = now;
    std::array<Entry, 64> out;
    return Measure([&] { return queue_->PopDue(now, absl::MakeSpan(out)); });
  }

  // Calls PopDue whenever the queue asks for it, up to `end`. Returns the entries that came out.
  size_t RunUntil(Nanos end) {
    size_t count = 0;
    for (Nanos wake = now_; wake <= end; wake = Measure([&] { return queue_->NextWake(); })) {
      count += PopOnce(std::max(wake, now_));
    }
    now_ = end;
    return count;
  }

 private:
  uint64_t live_one_in_ = 1;
  Nanos now_ = 0;
  size_t tests_ = 0;
  size_t calls_ = 0;
  size_t most_tests_ = 0;
  size_t most_bytes_changed_ = 0;
  const std::unique_ptr<Queue> queue_;
};

class LargeQueueTest : public testing::TestWithParam<QueueKind> {};

INSTANTIATE_TEST_SUITE_P(, LargeQueueTest,
                         testing::Values(QueueKind::kHeap, QueueKind::kTree,
                                         QueueKind::kHashedWheel, QueueKind::kHierarchicalWheel),
                         testing::PrintToStringParamName());

TEST_P(LargeQueueTest, NoCallDoesWorkInProportionToTheSize) {
  constexpr uint64_t kCount = 40'000;
  for (const Nanos first : {-kSecond, Nanos{1}, 100 * kSecond}) {
    for (const Nanos spread : {Nanos{1}, kMillisecond, kSecond}) {
      for (const bool sweep : {false, true}) {
        SCOPED_TRACE(testing::Message() << first << " + " << spread << ", sweep " << sweep);
        Large large(GetParam());
        large.Fill(kCount, first, spread);
        large.CancelAllButOneIn(1000);
        if (sweep) large.SweepAll();
        EXPECT_GE(large.RunUntil(200 * kSecond), kCount / 1000);
        EXPECT_EQ(large.queue().size(), 0U);
        EXPECT_LE(large.most_tests(), 6000U);
        // A vector that doubled, or a slot that cascaded at once, would exceed this.
        EXPECT_LE(large.most_bytes_changed(),
                  GetParam() == QueueKind::kHashedWheel ? 600'000U : 200'000U);
      }
    }
  }
}

// A call that returns nothing while an entry is due stands for lateness. Here that would be the
// cascade of a wide slot, with thousands of entries, at the moment when the first of them is due.
TEST_P(LargeQueueTest, ACrowdIsSortedBeforeItIsDue) {
  if (GetParam() == QueueKind::kHashedWheel) GTEST_SKIP() << "it has no wide slots";
  for (const Nanos first : {kSecond, 17 * kSecond, 1100 * kSecond, 70'000 * kSecond}) {
    SCOPED_TRACE(first);
    Large large(GetParam());
    large.Fill(40'000, first + kMillisecond, 10 * kMillisecond);
    large.queue().Push({first, 0}, 0);
    EXPECT_EQ(large.RunUntil(first - 1), 0U);
    int empty_calls = 0;
    while (large.PopOnce(first) == 0) ++empty_calls;
    EXPECT_LE(empty_calls, 1);
  }
}

TEST(QueueStepsTest, ACrowdIsInsertedAgainOverManyCalls) {
  // All in one range or slot, and only the first is due. 4,096 ticks later is the same hashed slot.
  for (const QueueKind kind : {QueueKind::kHashedWheel, QueueKind::kHierarchicalWheel}) {
    Large large(kind);
    const Nanos first = 16'384 * kMillisecond;
    large.queue().Push({first, 0}, 0);
    large.Fill(40'000, first + 4096 * kMillisecond, 1);
    const size_t before = large.calls();
    EXPECT_EQ(large.RunUntil(first + 4095 * kMillisecond), 1U);
    EXPECT_GE(large.calls() - before, 39U);
  }
  // The driver was away, so a large range is due before it has cascaded.
  Large large(QueueKind::kHeap);
  large.Fill(40'000, 100 * kSecond, kMillisecond);
  for (int call = 0; call < 40; ++call) {
    EXPECT_LT(large.PopOnce(200 * kSecond), 64U);
    EXPECT_LE(large.queue().NextWake(), large.now());
  }
}

TEST_P(LargeQueueTest, MemoryGoesBackToTheSystemOnShrinkAfterFiringOrASweep) {
  for (const bool fire : {false, true}) {
    SCOPED_TRACE(fire ? "fired" : "swept");
    Large large(GetParam());
    const size_t empty = large.queue().memory_bytes();
    large.Fill(GetParam() == QueueKind::kTree ? 120'000 : 400'000, fire ? kSecond : 3600 * kSecond,
               kSecond);
    const size_t peak = large.queue().memory_bytes() - empty;
    const int64_t resident_peak = ResidentBytes();
    // Malloc cannot trim its heap past a block that is in use.
    const std::vector<char> above(100'000, 1);
    if (!fire) {
      large.CancelAllButOneIn(10'000);  // The survivors lie all over the memory.
      large.SweepAll();
    }
    large.RunUntil(4 * kSecond);
    EXPECT_GE(large.queue().memory_bytes(), peak * 9 / 10) << "the load may come back";

    large.ShrinkAll();
    EXPECT_LE(large.queue().memory_bytes() - empty, peak / 10);
    EXPECT_LE(large.most_bytes_changed(), 1'200'000U);
    // A sanitizer keeps memory of its own for each byte.
    if (!kSanitized) {
      EXPECT_LE(ResidentBytes(), resident_peak - static_cast<int64_t>(peak * 2 / 3));
    }
  }
}

TEST_P(QueueTest, ASmallQueueKeepsItsMemoryWithNoWakeUpUntilShrink) {
  Large large(GetParam());
  const size_t empty = large.queue().memory_bytes();
  large.Fill(2000, kSecond, 10 * kMillisecond);
  EXPECT_EQ(large.RunUntil(2 * kSecond), 2000U);
  EXPECT_EQ(large.queue().NextWake(), kNever);
  EXPECT_GT(large.queue().memory_bytes(), empty);
  large.queue().Shrink();
  EXPECT_EQ(large.queue().memory_bytes(), empty);
}

TEST_P(LargeQueueTest, ALargeShrinkTakesSeveralCalls) {
  Large large(GetParam());
  const size_t empty = large.queue().memory_bytes();
  large.Fill(100'000, kSecond, 1);
  large.RunUntil(2 * kSecond);
  large.queue().Shrink();
  EXPECT_GT(large.queue().memory_bytes(), empty);
  large.ShrinkAll();
  EXPECT_EQ(large.queue().memory_bytes(), empty);
  EXPECT_EQ(large.queue().NextWake(), kNever);
}

}  // namespace
}  // namespace timer_thread::queue
