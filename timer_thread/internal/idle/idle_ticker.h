// Not public. Puts an IdleWheel on a scheduler's clock: decides when a tick ends an epoch, which
// time counts as silence, and when to sweep and to trim. It has no timer and no lock.

#ifndef TIMER_THREAD_INTERNAL_IDLE_IDLE_TICKER_H_
#define TIMER_THREAD_INTERNAL_IDLE_IDLE_TICKER_H_

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "timer_thread/internal/base/nanos.h"
#include "timer_thread/internal/engine/core.h"
#include "timer_thread/internal/idle/idle_wheel.h"
#include "timer_thread/scheduler.h"

namespace timer_thread::internal {

// The arguments of the tracker's Create functions.
struct IdleRules {
  int64_t TicksPerLimit() const { return (limit - 1) / tick + 1; }

  Nanos limit;
  Nanos tick;
  bool repeat = false;
  Nanos spread = 0;
};

// For one thread at a time.
class IdleTicker {
 public:
  // `rules` must be valid. Epochs end at least a tick apart on the wheel's time, except at stalls.
  // So the wheel runs out of lists only if reports fall behind.
  IdleTicker(const Scheduler& scheduler, const IdleRules& rules)
      : scheduler_(scheduler),
        rules_(rules),
        wheel_(static_cast<uint32_t>(rules.TicksPerLimit()) + 1 + kStallsPerLimit,
               FirstGeneration(), rules.repeat) {}

  // Any thread may call this, and then the methods that IdleWheel allows to any thread.
  IdleWheel& wheel() { return wheel_; }
  const IdleWheel& wheel() const { return wheel_; }

  // Returns the handle, or 0 if memory or indexes have run out.
  uint64_t Add(uint64_t key) {
    if (wheel_.size() == 0) {
      next_tick_ = internal::Add(Now(), rules_.tick);
      least_after_stall_ = kLongAgo;
    }
    const uint64_t handle = wheel_.Add(key);
    if (next_trim_ == kNever) PlanTrim();
    return handle;
  }

  // Does the work that is due, until it has found a connection to report, or has run out of work or
  // of `budget`, from which it deducts 1 for each connection that it looks at. The caller must pass
  // a report to IdleWheel::EndReport before it calls this again.
  std::optional<IdleWheel::Report> NextReport(int& budget) {
    Nanos now = Now();
    if (now >= next_tick_) now = Tick();
    std::optional<IdleWheel::Report> report;
    for (; budget > 0 && !report; --budget) {
      if (wheel_.CollectOne()) continue;
      if (NextDue() <= now) {
        report = wheel_.ExpireOne();
      } else if (now >= next_trim_) {
        budget -= kTrimStepCost;
        trim_from_ = wheel_.slots().Trim(trim_from_);
        if (trim_from_ == kNoIndex) PlanTrim();
      } else if (left_to_sweep_ > 0) {
        const auto step = wheel_.SweepOne(internal::Add(now - stalled_for_, rules_.spread));
        report = step.report;
        // New connections do not count against the share. If they did, a burst of them would keep
        // the sweep from the others for over a spread.
        if (report || !step.first_visit || rules_.spread == 0) --left_to_sweep_;
      } else {
        break;
      }
    }
    return report;
  }

  // When NextReport has work to do: kLongAgo if it has some now, and kNever if the tracker needs no
  // timer.
  Nanos NextWork() {
    const bool empty = wheel_.size() == 0;
    if (wheel_.HasUncollected() || (!empty && left_to_sweep_ > 0)) return kLongAgo;
    // A list is served at its own due time. If it waited for the next tick, it could be two ticks
    // late.
    const Nanos next = std::min(NextTickOrTrim(), empty ? kNever : NextDue());
    return next > Now() ? next : kLongAgo;
  }

  // When the next tick or trim is due, leaving out the reports. kNever if there is neither.
  Nanos NextTickOrTrim() const {
    return wheel_.size() == 0 ? next_trim_ : std::min({next_tick_, next_trim_, kNever - 1});
  }

 private:
  static constexpr int64_t kLeastTicksPerLap = 4;

  // A stall is longer than the limit divided by this. The wheel's time gains that much for each.
  static constexpr uint32_t kStallsPerLimit = 4;

  // A page is given back after one to two periods, so a load that swings faster keeps its pages.
  static constexpr Nanos kTrimPeriod = 10 * kSecond;
  static constexpr int kTrimStepCost = 256;  // In the units of NextReport's budget.

  // Random, so that trackers do not share handles. Leaves each page at least half of its
  // generations.
  static uint32_t FirstGeneration() {
    return 1 + static_cast<uint32_t>(RandomSeed() % (IdleSlots::kLastGeneration / 2));
  }

  Nanos Now() const { return Deadline(scheduler_.Now()).nanos(); }
  Nanos NextDue() { return internal::Add(wheel_.NextDue(), stalled_for_); }

  // Ends the epoch, and returns its clock reading. A list that the tick has made due is due by that
  // time, but not always by an earlier reading.
  Nanos Tick() {
    const bool epoch_ended = wheel_.EndEpoch();
    const Nanos now = Now();
    const Nanos last_tick = next_tick_ - rules_.tick;
    if (!rules_.repeat) DiscountStall(now, last_tick);
    if (epoch_ended) wheel_.SetDue(internal::Add(now - stalled_for_, rules_.limit));
    next_tick_ = internal::Add(now, rules_.tick);
    left_to_sweep_ = ShareToSweep(now - last_tick);
    return now;
  }

  // A stall may have begun right after the last tick, so the wheel's time goes back to that tick.
  // But it must gain a quarter of the limit between two stalls, or a scheduler that keeps stalling
  // would never report.
  void DiscountStall(Nanos now, Nanos last_tick) {
    const Nanos quarter = (rules_.limit - 1) / kStallsPerLimit + 1;
    const Nanos lateness =
        Subtract(now - next_tick_, SchedulerAccess::CoreOf(scheduler_).allowed_lateness);
    if (lateness <= std::max(quarter, rules_.tick)) return;
    const Nanos wheel_time = std::max(last_tick - stalled_for_, least_after_stall_);
    stalled_for_ = now - wheel_time;
    least_after_stall_ = internal::Add(wheel_time, quarter);
  }

  size_t ShareToSweep(Nanos since_last_tick) const {
    // With two laps in a limit, a connection that is touched as often is never in a due list.
    if (rules_.spread == 0) {
      const int64_t ticks_per_lap = std::max(rules_.TicksPerLimit() / 2, kLeastTicksPerLap);
      return wheel_.size() / static_cast<size_t>(ticks_per_lap) + 1;
    }
    // With one lap in a spread, the sweep meets each connection while it may be reported early; any
    // that it missed would come due together. So the share follows the clock, as ticks may be late.
    // And it follows the recent peak, as removing connections behind the sweep leaves as many ahead
    // of it.
    const double laps = static_cast<double>(std::min(since_last_tick, rules_.spread)) /
                        static_cast<double>(rules_.spread);
    const double share = std::ceil(static_cast<double>(wheel_.recent_peak()) * laps);
    return std::min(static_cast<size_t>(share), wheel_.size());
  }

  void PlanTrim() {
    trim_from_ = 0;
    next_trim_ = wheel_.slots().IsLarge() ? internal::Add(Now(), kTrimPeriod) : kNever;
  }

  const Scheduler& scheduler_;
  const IdleRules rules_;

  Nanos next_tick_ = kNever;
  size_t left_to_sweep_ = 0;  // In this tick.
  Nanos next_trim_ = kNever;
  uint32_t trim_from_ = 0;

  // The wheel's time leaves out stalls, so it is behind the scheduler's clock by stalled_for_. The
  // next stall may set the wheel's time back to least_after_stall_, and no further.
  Nanos stalled_for_ = 0;
  Nanos least_after_stall_ = kLongAgo;

  IdleWheel wheel_;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_IDLE_IDLE_TICKER_H_
