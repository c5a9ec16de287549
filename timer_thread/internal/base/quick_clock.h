// Not public. Two ways to do without most reads of the system's clock, which are slow and keep
// cache misses from overlapping. Part of the seam. docs/clock.md argues why no deadline is early.
//
// A thread notes the cycle counter and then the clock: that is its anchor. While the counter shows
// that less than kWindow has passed since, the clock cannot have reached the anchor plus kMargin,
// and that sum stands in for the time.

#ifndef TIMER_THREAD_INTERNAL_BASE_QUICK_CLOCK_H_
#define TIMER_THREAD_INTERNAL_BASE_QUICK_CLOCK_H_

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "absl/base/attributes.h"
#include "absl/base/optimization.h"
#include "timer_thread/internal/base/counter.h"
#include "timer_thread/internal/base/nanos.h"
#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/base/thread_state.h"

namespace timer_thread::internal {

// All that this file asks of the machine. Tests put a simulated one in its place.
struct RealMachine {
  static uint64_t Ticks() { return ReadCounter(); }
  static bool TicksDriveClock() { return CounterDrivesClock(); }
  static Nanos Now() { return MonotonicNow(); }
  static Nanos Unslewed() { return UnslewedNow(); }
};

namespace quick_clock {

// How long an anchor is used, in unslewed time.
inline constexpr Nanos kWindow = 16 * kMicrosecond;
// The window on a clock that is slewed to twice its rate, and a counter read that ran early.
inline constexpr Nanos kMargin = 2 * kWindow + 64 * kMicrosecond;
// The margin, and room for the nanoseconds that keep equal delays in order.
inline constexpr Nanos kMostLate = 100 * kMicrosecond;
// From the delay of which that is 0.1%, to one (73 years) that cannot overflow.
inline constexpr Nanos kShortestDelay = 1000 * kMostLate;
inline constexpr Nanos kLongestDelay = Nanos{1} << 61;
// The kernel may give the counter up at any time.
inline constexpr Nanos kCheckEvery = kSecond;

constexpr bool Suits(Nanos delay) { return delay >= kShortestDelay && delay <= kLongestDelay; }

// The ticks in kWindow or fewer, or 0 if the counter must not be used. One value for the process.
// Nothing else is published with it, and no thread waits for the one that refreshes it.
template <class Machine>
class WindowTicks {
 public:
  static uint64_t Get() { return shared_.ticks.load(); }

  // True if it was due, and Get() may have changed.
  static bool RefreshIfDue(Nanos now) {
    Nanos checked = shared_.checked.load();
    // Either way round: a child in another time namespace inherits a time from another clock.
    if (now < checked + kCheckEvery && now > checked - kCheckEvery) return false;
    if (shared_.checked.compare_exchange_strong(checked, now)) {
      shared_.ticks.store(Machine::TicksDriveClock() ? Measure() : 0);
    }
    return true;
  }

 private:
  // The median of three, so that one preemption or one jump of the counter does not count.
  ABSL_ATTRIBUTE_NOINLINE static uint64_t Measure() {
    std::array<uint64_t, 3> samples = {Sample(), Sample(), Sample()};
    std::sort(samples.begin(), samples.end());
    return samples[1];
  }

  // The counter's two reads lie between the clock's, so a delay can only lower the result.
  static uint64_t Sample() {
    constexpr int kMostReads = 1000;  // In case the clock stands still.
    const Nanos start = Machine::Unslewed();
    const uint64_t first = Machine::Ticks();
    for (int reads = 0; reads < kMostReads; ++reads) {
      const uint64_t ticks = Machine::Ticks() - first;
      const Nanos time = Machine::Unslewed() - start;
      if (time < kWindow / 4) continue;
      return ticks > UINT32_MAX ? 0 : ticks * kWindow / static_cast<uint64_t>(time);
    }
    return 0;
  }

  struct alignas(64) Shared {
    std::atomic<uint64_t> ticks{0};
    std::atomic<Nanos> checked{-kCheckEvery};
  };
  static inline Shared shared_;
};

// The difference is unsigned, so a counter that went back is outside too.
inline bool InWindow(const ClockAnchor& anchor, uint64_t ticks) {
  return ticks - anchor.ticks < anchor.window_ticks;
}

inline Nanos NextBound(ClockAnchor& anchor) {
  return anchor.last = std::max(anchor.last + 1, anchor.bound);
}

}  // namespace quick_clock

// QuickDeadline in two steps, for a path that must make no call. After false from either, the
// anchor has not changed.

template <class Machine = RealMachine>
ABSL_ATTRIBUTE_ALWAYS_INLINE inline bool TryReadTicks(const ClockAnchor& anchor, Nanos delay,
                                                      uint64_t& ticks) {
  if (ABSL_PREDICT_FALSE(!quick_clock::Suits(delay) || anchor.window_ticks == 0)) return false;
  ticks = Machine::Ticks();
  return true;
}

ABSL_ATTRIBUTE_ALWAYS_INLINE inline bool TryQuickDeadline(ClockAnchor& anchor, Nanos delay,
                                                          uint64_t ticks, Nanos& deadline) {
  if (ABSL_PREDICT_FALSE(!quick_clock::InWindow(anchor, ticks))) return false;
  deadline = quick_clock::NextBound(anchor) + delay;
  return true;
}

// MonotonicNow() + delay, saturating, or later by at most 100 us and at most 0.1% of the delay.
// With one anchor, equal delays give deadlines that never decrease; from 100 ms up they increase.
// Once a second, one call in the process takes some tens of microseconds. `delay` is not kNan.
template <class Machine = RealMachine>
Nanos QuickDeadline(ClockAnchor& anchor, Nanos delay) {
  using WindowTicks = quick_clock::WindowTicks<Machine>;
  if (!quick_clock::Suits(delay)) return Add(Machine::Now(), delay);

  const uint64_t window_ticks = WindowTicks::Get();
  const uint64_t ticks = window_ticks == 0 ? 0 : Machine::Ticks();
  if (window_ticks != 0 && quick_clock::InWindow(anchor, ticks)) {
    return quick_clock::NextBound(anchor) + delay;
  }

  // The clock after the counter: a pause between the two then only shortens the anchor's life.
  const Nanos now = Machine::Now();
  anchor.ticks = ticks;
  anchor.window_ticks = WindowTicks::RefreshIfDue(now) ? 0 : window_ticks;
  anchor.bound = now + quick_clock::kMargin;
  anchor.last = std::clamp(anchor.last + 1, now, now + quick_clock::kMostLate);
  return anchor.last + delay;
}

// The time for a loop that runs callbacks and measures them. For one thread at a time.
template <class Machine>
class BasicRunClock {
 public:
  // For statistics only: it may be a microsecond or so off, either way. It never decreases, and is
  // never before an earlier result of Exact().
  Nanos Now() {
    if (window_ticks_ != 0) {
      const uint64_t ticks = Machine::Ticks() - anchor_ticks_;
      if (ABSL_PREDICT_TRUE(ticks < window_ticks_)) {
        return last_ =
                   std::max(last_, anchor_ + static_cast<Nanos>(ticks * tick_length_ >> kShift));
      }
    }
    return Renew();
  }

  // The system's clock, which decides what is due. It may be a little before an earlier Now().
  Nanos Exact() {
    anchor_ = Machine::Now();
    if (window_ticks_ != 0) anchor_ticks_ = Machine::Ticks();
    last_ = std::max(last_, anchor_);
    return anchor_;
  }

 private:
  static constexpr int kShift = 32;
  // A loop that is mostly idle has nothing to gain, and should seldom pay for a refresh.
  static constexpr uint32_t kRenewalsPerRefresh = 256;

  ABSL_ATTRIBUTE_NOINLINE Nanos Renew() {
    if (++renewals_ % kRenewalsPerRefresh == 0) {
      quick_clock::WindowTicks<Machine>::RefreshIfDue(Machine::Now());
      window_ticks_ = quick_clock::WindowTicks<Machine>::Get();
      if (window_ticks_ != 0) {
        tick_length_ = (uint64_t{quick_clock::kWindow} << kShift) / window_ticks_;
      }
    }
    Exact();
    return last_;
  }

  uint64_t window_ticks_ = 0;
  uint64_t tick_length_ = 0;  // In nanoseconds, shifted left by kShift.
  uint64_t anchor_ticks_ = 0;
  Nanos anchor_ = 0;
  Nanos last_ = kLongAgo;
  uint32_t renewals_ = 0;
};

class RunClock : public BasicRunClock<RealMachine> {};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_QUICK_CLOCK_H_
