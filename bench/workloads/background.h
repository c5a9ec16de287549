// The timers that a server has beside its request timeouts: far ones, and a tick.

#ifndef BENCH_WORKLOADS_BACKGROUND_H_
#define BENCH_WORKLOADS_BACKGROUND_H_

#include <array>
#include <atomic>
#include <vector>

#include "bench/workloads/contender.h"

namespace bench {

template <class Timers>
class Background {
 public:
  Background(Timers& timers, const Case& c)
      : timers_(timers), period_(c.tick), far_(c.far_timers), ticking_(c.tick != 0) {
    for (auto& slot : far_) timers_.Arm(slot, {Timers::Now(), 20 * kSec}, DoNothing, nullptr);
    if (ticking_) Tick(this);
  }

  ~Background() {
    stopping_ = true;
    while (ticking_) SleepUntil(MonotonicNow() + kMs);
    for (auto& slot : far_) timers_.Cancel(slot);
  }

 private:
  // Re-arms itself, because not every contender has periodic timers.
  static void Tick(void* argument) {
    Background& self = *static_cast<Background*>(argument);
    if (self.stopping_) return self.ticking_.store(false);
    self.timers_.Arm(self.ticks_[self.count_++ % self.ticks_.size()], {Timers::Now(), self.period_},
                     Tick, &self);
  }

  Timers& timers_;
  const Nanos period_;
  std::vector<typename Timers::Slot> far_;
  std::array<typename Timers::Slot, 2> ticks_;
  std::atomic<size_t> count_{0};
  std::atomic<bool> ticking_;
  std::atomic<bool> stopping_{false};
};

}  // namespace bench

#endif  // BENCH_WORKLOADS_BACKGROUND_H_
