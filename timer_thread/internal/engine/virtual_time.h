// Not public. The clock of a driver that runs on virtual time. Any thread may call it.

#ifndef TIMER_THREAD_INTERNAL_ENGINE_VIRTUAL_TIME_H_
#define TIMER_THREAD_INTERNAL_ENGINE_VIRTUAL_TIME_H_

#include <atomic>
#include <cstdint>

#include "timer_thread/internal/base/nanos.h"

namespace timer_thread::internal {

class VirtualTime {
 public:
  Nanos Now() const { return now_.load(); }

  void RaiseTo(Nanos time) {
    for (Nanos seen = Now(); seen < time && !now_.compare_exchange_strong(seen, time);) continue;
  }

  // For a timer that is being scheduled or moved. Of two timers with the same deadline, the one
  // with the lower number runs first.
  uint64_t NextSequenceNumber() { return sequence_numbers_.fetch_add(1); }

  // Counts the times that a periodic timer is armed for a tick that is already due.
  void OnCatchUp() { catch_up_ticks_.fetch_add(1); }
  uint64_t catch_up_ticks() const { return catch_up_ticks_.load(); }

 private:
  std::atomic<Nanos> now_{0};
  std::atomic<uint64_t> sequence_numbers_{0};
  std::atomic<uint64_t> catch_up_ticks_{0};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_ENGINE_VIRTUAL_TIME_H_
