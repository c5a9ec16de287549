// The value types, and the checks on options.

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <sstream>
#include <type_traits>
#include <unordered_set>

#include "absl/hash/hash.h"
#include "tests/support/support.h"

namespace timer_thread {
namespace {

using std::chrono::nanoseconds;
using Seconds = std::chrono::duration<double>;
using Picos = std::chrono::duration<int64_t, std::pico>;

constexpr int64_t kNever = std::numeric_limits<int64_t>::max();
constexpr int64_t kLongAgo = -kNever;

TEST(DelayTest, KeepsExactValues) {
  static_assert(Delay(3ms).nanos() == 3'000'000);
  EXPECT_EQ(Delay(0s).nanos(), 0);
  EXPECT_EQ(Delay(-2s).nanos(), -2'000'000'000);
  EXPECT_EQ(Delay(Seconds(0.25)).nanos(), 250'000'000);
  EXPECT_EQ(Delay(absl::Minutes(1)).nanos(), 60'000'000'000);
  EXPECT_EQ(Delay(nanoseconds(kNever - 1)).nanos(), kNever - 1);
}

TEST(DelayTest, RoundsLate) {
  EXPECT_EQ(Delay(Picos(1)).nanos(), 1);
  EXPECT_EQ(Delay(Picos(1001)).nanos(), 2);
  EXPECT_EQ(Delay(Picos(-1999)).nanos(), -1);
  EXPECT_EQ(Delay(Seconds(1e-300)).nanos(), 1);
  EXPECT_EQ(Delay(std::chrono::duration<int, std::ratio<1, 3>>(1)).nanos(), 333'333'334);
  EXPECT_EQ(Delay(absl::Nanoseconds(1) / 4).nanos(), 1);
  EXPECT_EQ(Delay(absl::Nanoseconds(-7) / 4).nanos(), -1);
}

TEST(DelayTest, Saturates) {
  for (const Delay delay : std::initializer_list<Delay>{
           nanoseconds::max(), std::chrono::hours::max(), std::chrono::hours(300 * 366 * 24),
           std::chrono::duration<uint64_t>::max(), Seconds(1e300), Seconds(HUGE_VAL),
           absl::InfiniteDuration(), absl::Hours(int64_t{1} << 40)}) {
    EXPECT_EQ(delay.nanos(), kNever);
  }
  for (const Delay delay :
       std::initializer_list<Delay>{nanoseconds::min(), std::chrono::hours::min(),
                                    Seconds(-HUGE_VAL), -absl::InfiniteDuration()}) {
    EXPECT_EQ(delay.nanos(), kLongAgo);
    EXPECT_FALSE(delay.is_nan());
  }
}

TEST(DelayTest, RemembersNan) {
  EXPECT_TRUE(Delay(Seconds(NAN)).is_nan());
  EXPECT_TRUE(Delay(std::chrono::duration<float, std::milli>(NAN)).is_nan());
  EXPECT_LT(Delay(Seconds(NAN)).nanos(), 0);
}

TEST(DeadlineTest, ConvertsAsDelayDoes) {
  using std::chrono::time_point;
  EXPECT_EQ(Deadline(TimePoint(5ms)).nanos(), 5'000'000);
  EXPECT_EQ(Deadline(time_point<Clock, Picos>(Picos(1))).nanos(), 1);
  EXPECT_EQ(Deadline(time_point<Clock, std::chrono::hours>::max()).nanos(), kNever);
  EXPECT_EQ(Deadline(TimePoint::min()).nanos(), kLongAgo);
  EXPECT_FALSE(Deadline(TimePoint::min()).is_nan());
  EXPECT_TRUE(Deadline(time_point<Clock, Seconds>(Seconds(NAN))).is_nan());
  static_assert(!std::is_constructible_v<Deadline, std::chrono::system_clock::time_point>);
  static_assert(!std::is_constructible_v<Delay, int>);
}

TEST(TimerIdTest, NullNamesNoTimer) {
  static_assert(sizeof(TimerId) == 8 && std::is_trivially_copyable_v<TimerId>);
  EXPECT_FALSE(TimerId());
  EXPECT_EQ(TimerId().value(), 0U);
  EXPECT_THAT(TimerId().status(), IsError(absl::StatusCode::kNotFound));
}

TEST(TimerIdTest, ValueIsZeroExactlyWhenFalse) {
  for (uint64_t value = 0; value < 100; ++value) {
    const TimerId id = TimerId::FromValue(value);
    EXPECT_EQ(id.value(), id ? value : 0);
    EXPECT_EQ(id.status().code(), id ? absl::StatusCode::kOk : absl::StatusCode::kNotFound);
  }
}

TEST(TimerIdTest, IsComparedHashedAndPrintedByValue) {
  const TimerId low = TimerId::FromValue(1000);
  const TimerId high = TimerId::FromValue(~uint64_t{0});
  EXPECT_TRUE(low < high && low <= high && high > low && high >= low && low != high);
  EXPECT_FALSE(high < low || high <= low || low > high || low >= high || low == high);
  EXPECT_EQ((std::ostringstream() << low).str(), "1000");

  const TimerId refused = NewManual()->ScheduleAfter(1s, nullptr);
  EXPECT_EQ(refused, TimerId());
  EXPECT_EQ(absl::Hash<TimerId>()(refused), absl::Hash<TimerId>()(TimerId()));
  EXPECT_EQ((std::unordered_set<TimerId>{low, high, low, refused, TimerId()}).size(), 3U);
}

TEST(HistogramTest, IsZeroWhenEmpty) {
  const Histogram histogram;
  EXPECT_EQ(histogram.count(), 0U);
  EXPECT_EQ(histogram.max(), 0ns);
  EXPECT_EQ(histogram.Percentile(50), 0ns);
  EXPECT_EQ(histogram.CountUpTo(nanoseconds::max()), 0U);
}

TEST(HistogramTest, TakesTheExtremes) {
  Histogram histogram;
  histogram.Record(nanoseconds::min());
  EXPECT_EQ(histogram.Percentile(100), 0ns);
  EXPECT_EQ(histogram.sum(), 0ns);
  histogram.Record(nanoseconds::max());
  histogram.Record(nanoseconds::max());
  EXPECT_EQ(histogram.count(), 3U);
  EXPECT_EQ(histogram.Percentile(100), nanoseconds::max());
  EXPECT_DOUBLE_EQ(histogram.sum().count(), 2 * Seconds(nanoseconds::max()).count());
}

TEST(HistogramTest, AgreesWithTheSortedSamples) {
  std::mt19937_64 random(1);
  Histogram histogram;
  std::vector<int64_t> samples;
  for (int i = 0; i < 1000; ++i) {
    const auto power = static_cast<int>(random() % 60);
    const uint64_t offset = i % 4 == 0 ? 0 : random() % (uint64_t{1} << power);
    samples.push_back((int64_t{1} << power) + static_cast<int64_t>(offset));
    histogram.Record(nanoseconds(samples.back()));
  }
  std::sort(samples.begin(), samples.end());

  EXPECT_EQ(histogram.max().count(), samples.back());
  for (size_t percent = 0; percent <= 100; ++percent) {
    const int64_t exact = samples[std::max<size_t>(percent * 10, 1) - 1];
    const int64_t reported = histogram.Percentile(static_cast<double>(percent)).count();
    EXPECT_GE(reported, exact) << percent;
    EXPECT_LE(reported, exact + exact / 8) << percent;
  }
  for (int64_t edge = 1; edge < kNever / 2; edge *= 2) {
    const auto exact = std::upper_bound(samples.begin(), samples.end(), edge) - samples.begin();
    EXPECT_EQ(histogram.CountUpTo(nanoseconds(edge)), static_cast<uint64_t>(exact)) << edge;
  }
}

void ExpectRefused(const SchedulerOptions& options, const char* text) {
  const auto invalid = IsError(absl::StatusCode::kInvalidArgument, text);
  EXPECT_THAT(TimerThread::Create(options).status(), invalid);
  EXPECT_THAT(PollableScheduler::Create(options).status(), invalid);
  EXPECT_THAT(ManualScheduler::Create(options).status(), invalid);
}

TEST(OptionsTest, TooManyBucketsAreRefused) {
  SchedulerOptions options;
  constexpr size_t kHalfOfTheBits = 4 * sizeof(size_t);
  for (const size_t count : {size_t{1025}, (size_t{1} << kHalfOfTheBits) + 1, ~size_t{0}}) {
    options.num_buckets = count;
    ExpectRefused(options, "num_buckets");
    ExpectRefused(options, "1024");
  }
}

TEST(OptionsTest, AnUnknownQueueIsRefused) {
  ExpectRefused(WithQueue(static_cast<QueueKind>(-1)), "queue");
  ExpectRefused(WithQueue(static_cast<QueueKind>(5)), "queue");
}

TEST(OptionsTest, ABadWheelTickIsRefused) {
  SchedulerOptions options;
  for (const Delay tick :
       std::initializer_list<Delay>{0s, -1ns, Seconds(NAN), absl::InfiniteDuration()}) {
    options.wheel_tick = tick;
    ExpectRefused(options, "wheel_tick must be positive and finite");
  }
}

TEST(OptionsTest, BadThresholdsAndThreadOptionsAreRefused) {
  const auto expect_refused = [](Delay ThreadOptions::*field, Delay value, const char* text) {
    ThreadOptions options;
    options.*field = value;
    EXPECT_THAT(TimerThread::Create({}, options).status(),
                IsError(absl::StatusCode::kInvalidArgument, text));
  };
  for (const Delay bad : std::initializer_list<Delay>{-1ns, Seconds(NAN)}) {
    SchedulerOptions options;
    options.slow_callback_threshold = bad;
    ExpectRefused(options, "slow_callback_threshold");
    expect_refused(&ThreadOptions::spin_before_deadline, bad, "spin_before_deadline");
    expect_refused(&ThreadOptions::slack, bad, "slack");
  }
  expect_refused(&ThreadOptions::slack, std::chrono::hours::max(), "slack");
}

}  // namespace
}  // namespace timer_thread
