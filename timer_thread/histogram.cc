#include "timer_thread/histogram.h"

#include <algorithm>
#include <numeric>

namespace timer_thread {
namespace {

using std::chrono::nanoseconds;

uint64_t UpperEdge(uint64_t bin) { return bin < 8 ? bin + 1 : (bin % 8 + 9) << (bin / 8 - 1); }

}  // namespace

void Histogram::Record(nanoseconds value) {
  value = std::max(value, nanoseconds(0));
  ++bins_[BinOf(value)];
  ++count_;
  sum_ += value;
  max_ = std::max(max_, value);
}

nanoseconds Histogram::Percentile(double percent) const {
  const double wanted = std::max(1.0, percent * static_cast<double>(count_) / 100);
  uint64_t seen = 0;
  for (size_t bin = 0; UpperEdge(bin) < static_cast<uint64_t>(max_.count()); ++bin) {
    seen += bins_[bin];
    if (static_cast<double>(seen) >= wanted) return nanoseconds(UpperEdge(bin));
  }
  return max_;
}

uint64_t Histogram::CountUpTo(nanoseconds value) const {
  return std::accumulate(bins_.begin(), bins_.begin() + BinOf(value) + 1, uint64_t{0});
}

}  // namespace timer_thread
