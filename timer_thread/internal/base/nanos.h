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

template <class Rep, class Period>
constexpr Nanos CeilToNanos(std::chrono::duration<Rep, Period> duration) {
  using Scale = std::ratio_divide<Period, std::nano>;
  __extension__ using Wide =
      std::conditional_t<std::is_floating_point_v<Rep>, long double, __int128>;
  const Wide scaled = static_cast<Wide>(duration.count()) * Scale::num;
  const Wide nanos = scaled / Scale::den;
  if (nanos >= static_cast<Wide>(kNever)) return kNever;
  if (nanos <= static_cast<Wide>(kLongAgo)) return kLongAgo;
  if constexpr (std::is_floating_point_v<Rep>) {
    if (__builtin_isnan(nanos)) return kNan;
  }
  const auto whole = static_cast<Nanos>(nanos);
  return static_cast<Wide>(whole) * Scale::den < scaled ? whole + 1 : whole;
}

constexpr std::chrono::steady_clock::time_point ToTimePoint(Nanos time) {
  return std::chrono::steady_clock::time_point(std::chrono::nanoseconds(time));
}

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_NANOS_H_
