// Not public. Time as a count of nanoseconds, with arithmetic that saturates.

#ifndef TIMER_THREAD_INTERNAL_BASE_NANOS_H_
#define TIMER_THREAD_INTERNAL_BASE_NANOS_H_

#include <chrono>
#include <cstdint>
#include <limits>
#include <ratio>
#include <type_traits>

namespace timer_thread::internal {

using Nanos = int64_t;

inline constexpr Nanos kMicrosecond = 1'000;
inline constexpr Nanos kMillisecond = 1'000'000;
inline constexpr Nanos kSecond = 1'000'000'000;

inline constexpr Nanos kNever = std::numeric_limits<Nanos>::max();
inline constexpr Nanos kNan = std::numeric_limits<Nanos>::min();
inline constexpr Nanos kLongAgo = kNan + 1;

// Saturates at kLongAgo and kNever.
constexpr Nanos Add(Nanos a, Nanos b) {
  Nanos sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) return b > 0 ? kNever : kLongAgo;
  return sum == kNan ? kLongAgo : sum;
}

// Neither argument may be kNan.
constexpr Nanos Subtract(Nanos a, Nanos b) { return Add(a, -b); }

// part * Scale, rounded up or down, for a part below Scale::den. The product of part and
// Scale::num may need 126 bits, and 32-bit targets have no such type.
template <class Scale>
constexpr Nanos ScalePart(uint64_t part, bool round_up) {
  constexpr auto kNum = static_cast<uint64_t>(Scale::num);
  constexpr auto kDen = static_cast<uint64_t>(Scale::den);
  uint64_t quotient = 0;
  uint64_t remainder = 0;
  if constexpr (kDen <= std::numeric_limits<uint64_t>::max() / kNum) {
    quotient = part * kNum / kDen;
    remainder = part * kNum % kDen;
  } else {
    for (int bit = 62; bit >= 0; --bit) {  // Long multiplication, dividing as it goes.
      quotient = 2 * quotient + 2 * remainder / kDen;
      remainder = 2 * remainder % kDen + (kNum >> bit & 1) * part;
      quotient += remainder / kDen;
      remainder %= kDen;
    }
  }
  return static_cast<Nanos>(quotient) + (round_up && remainder != 0 ? 1 : 0);
}

// Rounds up, and saturates at kLongAgo and kNever. A floating-point NaN gives kNan.
template <class Rep, class Period>
constexpr Nanos CeilToNanos(std::chrono::duration<Rep, Period> duration) {
  using Scale = std::ratio_divide<Period, std::nano>;
  if constexpr (std::is_floating_point_v<Rep>) {
    using Wide = long double;
    constexpr auto kDen = static_cast<Wide>(Scale::den);
    const Wide scaled = static_cast<Wide>(duration.count()) * static_cast<Wide>(Scale::num);
    const Wide nanos = scaled / kDen;
    if (nanos >= static_cast<Wide>(kNever)) return kNever;
    if (nanos <= static_cast<Wide>(kLongAgo)) return kLongAgo;
    if (__builtin_isnan(nanos)) return kNan;
    const auto whole = static_cast<Nanos>(nanos);
    return static_cast<Wide>(whole) * kDen < scaled ? whole + 1 : whole;
  } else {
    using Wide = std::common_type_t<Rep, intmax_t>;
    const auto count = static_cast<Wide>(duration.count());
    const Wide part = count % static_cast<Wide>(Scale::den);
    Nanos whole = 0;
    if (__builtin_mul_overflow(count / static_cast<Wide>(Scale::den), Scale::num, &whole)) {
      return count > 0 ? kNever : kLongAgo;
    }
    return Add(whole, count > 0 ? ScalePart<Scale>(static_cast<uint64_t>(part), true)
                                : -ScalePart<Scale>(static_cast<uint64_t>(-part), false));
  }
}

constexpr std::chrono::steady_clock::time_point ToTimePoint(Nanos time) {
  return std::chrono::steady_clock::time_point(std::chrono::nanoseconds(time));
}

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_NANOS_H_
