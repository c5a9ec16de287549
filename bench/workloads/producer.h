// One thread's requests. Each new one replaces a request in flight that is picked at random.

#ifndef BENCH_WORKLOADS_PRODUCER_H_
#define BENCH_WORKLOADS_PRODUCER_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "bench/rounds.h"
#include "bench/workloads/contender.h"

namespace bench {

template <class Timers>
class Producer {
 public:
  Producer(Timers& timers, const Case& c, uint64_t seed)
      : timers_(timers), case_(c), random_(seed), slots_(c.live) {}

  void Fill() {
    for (Slot& slot : slots_) timers_.Arm(slot, Timeout(), CountFired, &slot);
  }

  // Fill leaves the timers in order in memory, which would flatter a large case. This also replaces
  // most of them, as a server that has run for a while has.
  void FillAndShuffle() {
    Fill();
    Run(INT64_MAX, 2 * slots_.size());
  }

  // After Fill: makes `count` requests.
  void Make(size_t count) {
    Random random = random_;  // Local copies can stay in registers across the calls.
    Timers& timers = timers_;
    Slot* const slots = slots_.data();
    for (const size_t live = slots_.size(); count > 0; --count) {
      Slot& slot = slots[random.Below(live)];
      if constexpr (Timers::kMoves) {
        timers.Move(slot, Timeout());
      } else {
        if (!timers.Cancel(slot)) CountLostCancels(1);
        timers.Arm(slot, Timeout(), CountFired, &slot);
      }
    }
    random_ = random;
  }

  // After Fill: makes requests until `end`, or until it has made `limit`. Returns how many.
  uint64_t Run(Nanos end, uint64_t limit = UINT64_MAX) {
    constexpr size_t kBatch = 100;
    const Nanos start = MonotonicNow();
    uint64_t made = 0;
    for (Nanos now = start; now < end && made < limit; now = MonotonicNow(), made += kBatch) {
      if (case_.paced && made % 1000 == 0) SleepUntil(start + static_cast<Nanos>(made) * kUs);
      timers_.Poll(now);
      Make(kBatch);
    }
    return made;
  }

  void CancelAll() {
    uint64_t lost = 0;
    for (Slot& slot : slots_) lost += timers_.Cancel(slot) ? 0U : 1U;
    CountLostCancels(lost);
  }

 private:
  using Slot = typename Timers::Slot;

  When Timeout() const { return After<Timers>(case_.timeout); }

  Timers& timers_;
  const Case& case_;
  Random random_;
  std::vector<Slot> slots_;
};

// Times a Producer, or a class with the same methods, on each thread. Each thread allocates its own
// and stores it in `producers`, so that the slots of two threads are not neighbours in memory.
template <class Timers, class P>
RequestCost TimeProducers(Timers& timers, const Case& c,
                          std::vector<std::unique_ptr<P>>& producers) {
  producers.resize(c.threads);
  RequestLoad load;
  load.before = [&](size_t thread) {
    producers[thread] = std::make_unique<P>(timers, c, thread);
    producers[thread]->FillAndShuffle();
  };
  load.round = [&](size_t thread, Nanos end) { return producers[thread]->Run(end); };
  load.after = [&](size_t thread) { producers[thread]->CancelAll(); };
  return TimeRequests(c, load);
}

}  // namespace bench

#endif  // BENCH_WORKLOADS_PRODUCER_H_
