// The interface that the workloads need of a timer. Each file in contenders/ adapts one timer to
// it. The workloads are templates, so an adapter adds no call of its own.
//
//   class Timers : public Contender {
//     explicit Timers(const Case&);
//     struct Slot;  // Holds one timer at a time. It never moves, and outlives the timer.
//     void Arm(Slot&, When, Function, void* argument);  // Fails the worker if it is refused.
//     bool Cancel(Slot&);  // False only if the timer is known to have fired.
//   };

#ifndef BENCH_WORKLOADS_CONTENDER_H_
#define BENCH_WORKLOADS_CONTENDER_H_

#include <cstdint>

#include "bench/cases.h"
#include "bench/process.h"

namespace bench {

using Function = void (*)(void*);

struct Call {
  void operator()() const { function(argument); }

  Function function = nullptr;
  void* argument = nullptr;
};

// When a timer is due. An adapter uses `delay` or deadline(), whichever its timer takes.
struct When {
  Nanos deadline() const { return now + delay; }

  Nanos now;
  Nanos delay;
};

// The base of each adapter, with defaults that the adapter may redefine.
struct Contender {
  // A timer that takes delays reads the clock itself, so the workload does not read it as well.
  static constexpr bool kTakesDelays = false;
  // If true, a request calls Move(Slot&, When) in place of Cancel and Arm.
  static constexpr bool kMoves = false;

  static Nanos Now() { return MonotonicNow(); }
  // For a timer with no thread: called between batches of requests, as an event loop would.
  void Poll(Nanos /*now*/) {}
};

// Each timeout costs one reading of the clock: here, or inside a timer that takes delays.
template <class Timers>
When After(Nanos delay) {
  return {Timers::kTakesDelays ? 0 : Timers::Now(), delay};
}

// A linear congruential generator. At a few cycles for a number, it adds little to a tight loop.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed * 0x9E3779B97F4A7C15) {}

  // `limit` is at most 2^32.
  uint64_t Below(uint64_t limit) {
    state_ = state_ * 6364136223846793005 + 1442695040888963407;
    return (state_ >> 32) * limit >> 32;
  }

 private:
  uint64_t state_;
};

}  // namespace bench

#endif  // BENCH_WORKLOADS_CONTENDER_H_
