// Not public. Puts an IdleWheel on a scheduler's clock: decides when a tick ends an epoch, which
// time counts as silence, and when to sweep and to trim. It has no timer and no lock.

#ifndef TIMER_THREAD_INTERNAL_IDLE_IDLE_TICKER_H_
#define TIMER_THREAD_INTERNAL_IDLE_IDLE_TICKER_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "timer_thread/internal/base/nanos.h"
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
  // `rules` must be valid.
  IdleTicker(const Scheduler& scheduler, const IdleRules& rules);

  // Any thread may call this, and then the methods that IdleWheel allows to any thread.
  IdleWheel& wheel() { return wheel_; }
  const IdleWheel& wheel() const { return wheel_; }

  // Returns the handle, or 0 if memory or indexes have run out.
  uint64_t Add(uint64_t key);

  // Does the work that is due, until it has found a connection to report, or has run out of work or
  // of `budget`, from which it deducts 1 for each connection that it looks at. The caller must pass
  // a report to IdleWheel::EndReport before it calls this again.
  std::optional<IdleWheel::Report> NextReport(int& budget);

  // When NextReport has work to do: kLongAgo if it has some now, and kNever if the tracker needs no
  // timer.
  Nanos NextWork();

  // When the next tick or trim is due, leaving out the reports. kNever if there is neither.
  Nanos NextTickOrTrim() const;

 private:
  Nanos Now() const { return Deadline(scheduler_.Now()).nanos(); }
  Nanos NextDue() { return internal::Add(wheel_.NextDue(), stalled_for_); }

  Nanos Tick();
  void DiscountStall(Nanos now, Nanos last_tick);
  size_t ShareToSweep(Nanos since_last_tick) const;
  void PlanTrim();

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
