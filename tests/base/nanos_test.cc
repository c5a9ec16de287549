// The conversion of durations, against arithmetic of 128 bits.

#include "timer_thread/internal/base/nanos.h"

#include <random>

#include "absl/numeric/int128.h"
#include "tests/support/support.h"

namespace timer_thread::internal {
namespace {

template <class Rep, intmax_t kNum, intmax_t kDen>
void CheckConversions(std::mt19937_64& random) {
  using Period = std::ratio<kNum, kDen>;
  using Scale = std::ratio_divide<Period, std::nano>;
  std::vector<Rep> counts = {0, std::numeric_limits<Rep>::min(), std::numeric_limits<Rep>::max()};
  for (int i = 0; i < 2000; ++i) {
    const uint64_t bits = random() >> random() % 64;
    counts.push_back(static_cast<Rep>(i % 2 == 0 ? bits : -bits));
  }
  for (const Rep count : counts) {
    const absl::int128 scaled = absl::int128(count) * Scale::num;
    const absl::int128 exact = scaled / Scale::den + (scaled % Scale::den > 0 ? 1 : 0);
    ASSERT_EQ(CeilToNanos(std::chrono::duration<Rep, Period>(count)),
              static_cast<Nanos>(std::clamp<absl::int128>(exact, kLongAgo, kNever)))
        << count << " times " << kNum << "/" << kDen << " s";
  }
}

TEST(NanosTest, ConvertsAnyIntegerDurationExactly) {
  const unsigned seed = std::random_device()();
  SCOPED_TRACE(testing::Message() << "seed " << seed);
  std::mt19937_64 random(seed);
  CheckConversions<int64_t, 1, 1'000'000'000>(random);
  CheckConversions<int64_t, 3600, 1>(random);
  CheckConversions<int64_t, 1, 3>(random);
  CheckConversions<int64_t, 1, 1'000'000'000'000>(random);
  CheckConversions<int64_t, 1, INT64_MAX>(random);
  CheckConversions<int64_t, 9'000'000'001, 1'000'000'007>(random);
  CheckConversions<uint64_t, 1, 1'000'000'000>(random);
  CheckConversions<uint64_t, 1, int64_t{1} << 62>(random);
  CheckConversions<int16_t, 1001, 30'000>(random);
  CheckConversions<uint32_t, 60, 1>(random);
}

}  // namespace
}  // namespace timer_thread::internal
