// A seeded generator (SplitMix64) that is cheap enough to start afresh in every callback.

#ifndef TOOLS_STRESS_RANDOM_H_
#define TOOLS_STRESS_RANDOM_H_

#include <cstdint>
#include <vector>

namespace timer_thread::stress {

class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t Next() {
    uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  }

  uint32_t Below(uint32_t end) { return static_cast<uint32_t>((Next() >> 32) * end >> 32); }

  bool OneIn(uint32_t n) { return Below(n) == 0; }

  // From 2^low to below 2^high, with each power of two as likely as the next.
  int64_t Magnitude(uint32_t low, uint32_t high) {
    const uint64_t power = uint64_t{1} << (low + Below(high - low));
    return static_cast<int64_t>(power | (Next() & (power - 1)));
  }

  template <class T>
  T Pick(const std::vector<T>& choices) {
    return choices[Next() % choices.size()];
  }

 private:
  uint64_t state_;
};

}  // namespace timer_thread::stress

#endif  // TOOLS_STRESS_RANDOM_H_
