// One thread's requests. Each new one replaces a request in flight that is picked at random.

#ifndef BENCH_WORKLOADS_PRODUCER_H_
#define BENCH_WORKLOADS_PRODUCER_H_

#include <cstdint>
#include <vector>

#include "bench/workloads/contender.h"

namespace bench {

// More than the requests that an "expiring" case abandons within one timeout.
inline constexpr size_t kAbandonedSlots = 250'000;

template <class Timers>
class Producer {
 public:
  Producer(Timers& timers, const Case& c, uint64_t seed)
      : timers_(timers),
        case_(c),
        random_(seed),
        slots_(c.live),
        abandoned_(c.expiring ? kAbandonedSlots : 0) {}

  // After Fill: makes requests until `end`, or until it has made `limit`. Returns how many.
  uint64_t Run(Nanos end, uint64_t limit = UINT64_MAX) {
    const Nanos start = Timers::Now();
    end += start - MonotonicNow();
    uint64_t made = 0;
    for (Nanos now = start; now < end && made < limit; now = Timers::Now()) {
      if (case_.paced && made % 1000 == 0) {
        PauseUntil(MonotonicNow() + start + static_cast<Nanos>(made) * kUs - now);
        now = Timers::Now();
      }
      timers_.Poll(now);
      made += RunBatch(now, now - start);
    }
    return made;
  }

  void Fill() {
    for (size_t i = 0; i < slots_.size();) {
      const When when = {Timers::Now(), case_.timeout};
      for (const size_t end = i + kBatch; i < end && i < slots_.size(); ++i) {
        timers_.Arm(slots_[i], when, CountFired, this);
      }
    }
  }

  void CancelAll() {
    uint64_t lost = 0;
    for (Slot& slot : slots_) lost += timers_.Cancel(slot) ? 0U : 1U;
    CountLostCancels(lost);
  }

  ~Producer() {
    for (Slot& slot : abandoned_) timers_.Cancel(slot);
  }

 private:
  using Slot = typename Timers::Slot;

  // The requests that share one reading of the clock.
  static constexpr size_t kBatch = 100;

  uint64_t RunBatch(Nanos now, Nanos elapsed) {
    const Nanos timeout = case_.timeout;
    if (case_.read_clock && !Timers::kTakesDelays) {
      Replace(kBatch, [&](Random&) { return When{Timers::Now(), timeout}; });
    } else if (case_.deadlines == Deadlines::kDescending) {
      // Each deadline is earlier than the last, and none comes nearer than the timeout.
      Nanos delay = timeout + 2 * (case_.duration - elapsed);
      Replace(kBatch, [&](Random&) { return When{now, --delay}; });
    } else if (case_.deadlines == Deadlines::kRandom) {
      Replace(kBatch, [&](Random& random) {
        return When{now, kMs + static_cast<Nanos>(random.Below(3'600'000'000)) * kUs};
      });
    } else if (case_.reset) {
      Reset({now, timeout});
    } else {
      Replace(case_.expiring ? kBatch - 1 : kBatch, [&](Random&) { return When{now, timeout}; });
      if (case_.expiring) Abandon({now, timeout});
    }
    return kBatch;
  }

  template <class NextWhen>
  void Replace(size_t count, NextWhen next_when) {
    Random random = random_;  // Copies, which stay in registers.
    Timers& timers = timers_;
    Slot* const slots = slots_.data();
    for (const size_t live = slots_.size(); count > 0; --count) {
      Slot& slot = slots[random.Below(live)];
      if (!timers.Cancel(slot)) CountLostCancels(1);
      timers.Arm(slot, next_when(random), CountFired, &slot);
    }
    random_ = random;
  }

  void Reset(When when) {
    if constexpr (Timers::kCanReset) {
      for (size_t i = 0; i < kBatch; ++i) {
        if (!timers_.Reset(slots_[random_.Below(slots_.size())], when)) Fail("a move was refused");
      }
    } else {
      Replace(kBatch, [when](Random&) { return when; });
    }
  }

  void Abandon(When when) {
    timers_.Arm(abandoned_[next_abandoned_++ % kAbandonedSlots], when, CountFired, this);
  }

  Timers& timers_;
  const Case& case_;
  Random random_;
  std::vector<Slot> slots_;
  std::vector<Slot> abandoned_;
  size_t next_abandoned_ = 0;
};

}  // namespace bench

#endif  // BENCH_WORKLOADS_PRODUCER_H_
