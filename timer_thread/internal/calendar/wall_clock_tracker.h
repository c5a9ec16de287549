// Not public. Relates a wall clock to a scheduler's clock, and records the wall clock's steps.

#ifndef TIMER_THREAD_INTERNAL_CALENDAR_WALL_CLOCK_TRACKER_H_
#define TIMER_THREAD_INTERNAL_CALENDAR_WALL_CLOCK_TRACKER_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "absl/time/time.h"
#include "timer_thread/scheduler.h"

namespace timer_thread::internal {

// The "origin" is the wall time at the epoch of the scheduler's clock. Only a step changes it.
// Any thread may call ReadUnlessStepped and may_step; the rest is for one thread at a time.
class WallClockTracker {
 public:
  // With an empty `clock`, the wall time is `start` now, and follows the scheduler's time.
  WallClockTracker(const Scheduler& scheduler, std::function<absl::Time()> clock, absl::Time start)
      : scheduler_(scheduler),
        clock_(std::move(clock)),
        origin_(may_step() ? absl::InfinitePast() : start - SinceEpoch()) {}

  bool may_step() const { return clock_ != nullptr; }

  // The wall time, or nothing if the clock has stepped away from `origin` and is before
  // `or_reached`. A thread that is preempted between reading the two clocks sees a step that is not
  // there, so it tries twice.
  std::optional<absl::Time> ReadUnlessStepped(
      absl::Time origin, absl::Time or_reached = absl::InfiniteFuture()) const {
    if (!may_step()) return origin + SinceEpoch();
    for (int attempt = 0; attempt < 2; ++attempt) {
      const absl::Time now = clock_();
      if (now >= or_reached || absl::AbsDuration(now - SinceEpoch() - origin) <= kSmallestStep)
        return now;
    }
    return std::nullopt;
  }

  // Returns the wall time, and records any step since the last call.
  absl::Time Read() {
    const std::optional<absl::Time> steady = ReadUnlessStepped(origin_);
    const absl::Time now = steady ? *steady : RecordStep();
    latest_reading_ = std::max(latest_reading_, now);
    return now;
  }

  // True if Read has recorded a step since the last call.
  bool TakeStep() { return std::exchange(stepped_, false); }

  absl::Time origin() const { return origin_; }

  // Steps back are numbered from 1. A correction is a step back that ends over a day before the
  // latest reading. These return the numbers of the last step back and of the last correction, and
  // the wall time right after the last step back.
  uint32_t last_step_back() const { return last_step_back_; }
  uint32_t last_correction() const { return last_correction_; }
  absl::Time stepped_back_to() const { return stepped_back_to_; }

 private:
  static constexpr absl::Duration kSmallestStep = absl::Milliseconds(1);

  absl::Duration SinceEpoch() const {
    return absl::FromChrono(scheduler_.Now().time_since_epoch());
  }

  absl::Time RecordStep() {
    // Any time that passes between reading the two clocks makes the origin earlier, and so every
    // deadline later. The better of two readings leaves out a preemption.
    absl::Time now, origin = absl::InfinitePast();
    for (int attempt = 0; attempt < 2; ++attempt) {
      now = clock_();
      origin = std::max(origin, now - SinceEpoch());
    }
    if (origin < origin_) {
      ++last_step_back_;
      stepped_back_to_ = now;
      if (now < latest_reading_ - absl::Hours(24)) {
        last_correction_ = last_step_back_;
        latest_reading_ = now;
      }
    }
    stepped_ = origin_ != absl::InfinitePast();
    origin_ = origin;
    return now;
  }

  const Scheduler& scheduler_;
  const std::function<absl::Time()> clock_;
  absl::Time origin_;                                 // InfinitePast before the first reading.
  absl::Time latest_reading_ = absl::InfinitePast();  // Since the last correction.
  absl::Time stepped_back_to_;
  uint32_t last_step_back_ = 0;
  uint32_t last_correction_ = 0;
  bool stepped_ = false;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_CALENDAR_WALL_CLOCK_TRACKER_H_
