// The clock that every timer runs on, and the parameter types for points and spans of its time.

#ifndef TIMER_THREAD_CLOCK_H_
#define TIMER_THREAD_CLOCK_H_

#include <chrono>
#include <cstdint>

#include "absl/time/time.h"
#include "timer_thread/internal/base/nanos.h"

namespace timer_thread {

using Clock = std::chrono::steady_clock;
using TimePoint = Clock::time_point;

// A span of time, made implicitly from any std::chrono or Abseil duration.
//
// The conversion rounds up to a whole nanosecond and saturates; plain chrono would overflow, and
// turn hours::max() into minus one hour. Anything past about 292 years means "never". A
// floating-point NaN stays NaN, so that a scheduler can refuse it.
class Delay {
 public:
  template <class Rep, class Period>
  constexpr Delay(std::chrono::duration<Rep, Period> duration)  // NOLINT(*-explicit-constructor)
      : nanos_(internal::CeilToNanos(duration)) {}

  Delay(absl::Duration duration)  // NOLINT(*-explicit-constructor)
      : Delay(std::chrono::nanoseconds(absl::ToInt64Nanoseconds(duration))) {
    if (nanos_ != internal::kNever && absl::Nanoseconds(nanos_) < duration) ++nanos_;
  }

  constexpr bool is_nan() const { return nanos_ == internal::kNan; }

  // INT64_MAX for "never". NaN reads as negative.
  constexpr int64_t nanos() const { return nanos_; }

 private:
  internal::Nanos nanos_;
};

// A point on Clock, made implicitly from a time point of any precision. It converts as Delay does.
class Deadline {
 public:
  template <class Duration>
  constexpr Deadline(std::chrono::time_point<Clock, Duration> time)  // NOLINT(*-explicit-*)
      : since_epoch_(time.time_since_epoch()) {}

  constexpr bool is_nan() const { return since_epoch_.is_nan(); }

  // Since the epoch of Clock. INT64_MAX for "never".
  constexpr int64_t nanos() const { return since_epoch_.nanos(); }

 private:
  Delay since_epoch_;
};

}  // namespace timer_thread

#endif  // TIMER_THREAD_CLOCK_H_
