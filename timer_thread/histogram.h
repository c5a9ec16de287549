// A histogram of durations with a fixed size and a fixed relative error.

#ifndef TIMER_THREAD_HISTOGRAM_H_
#define TIMER_THREAD_HISTOGRAM_H_

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>

namespace timer_thread {
namespace internal {
class RunLog;
}  // namespace internal

// Eight bins for each power of two of nanoseconds. Not thread-safe.
class Histogram {
 public:
  // A negative value counts as zero.
  void Record(std::chrono::nanoseconds value);

  uint64_t count() const { return count_; }
  std::chrono::duration<double> sum() const { return sum_; }
  std::chrono::nanoseconds max() const { return max_; }

  // A value that `percent` (0 to 100) of the samples do not exceed, at most an eighth above the
  // true percentile. Zero if there are no samples.
  std::chrono::nanoseconds Percentile(double percent) const;

  // How many samples are at most the upper edge of `value`'s bin. Each power of two is an edge.
  uint64_t CountUpTo(std::chrono::nanoseconds value) const;

 private:
  friend class internal::RunLog;

  static constexpr size_t kBins = size_t{61} * 8;

  // A bin includes its upper edge, as in Prometheus: hence the "- 1".
  static size_t BinOf(std::chrono::nanoseconds value) {
    const auto rank = static_cast<uint64_t>(value.count() > 1 ? value.count() - 1 : 0);
    const auto shift = static_cast<size_t>(60 - __builtin_clzll(rank | 8));
    return shift * 8 + static_cast<size_t>(rank >> shift);
  }

  std::array<uint64_t, kBins> bins_{};
  uint64_t count_ = 0;
  std::chrono::duration<double, std::nano> sum_{0};
  std::chrono::nanoseconds max_{0};
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_HISTOGRAM_H_
