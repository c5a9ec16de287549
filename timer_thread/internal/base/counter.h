// Not public. The processor's cycle counter, and the system's clocks that it is compared with.

#ifndef TIMER_THREAD_INTERNAL_BASE_COUNTER_H_
#define TIMER_THREAD_INTERNAL_BASE_COUNTER_H_

#include <cstdint>

#include "timer_thread/internal/base/nanos.h"

namespace timer_thread::internal {

// Not ordered: the processor may read it before earlier instructions have finished. That is what
// makes it cheap. Call it only after CounterDrivesClock() has been true.
inline uint64_t ReadCounter() {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
  uint64_t ticks = 0;
  asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
#else
  return 0;
#endif
}

// Whether the kernel says that it computes the monotonic clock from that counter. Reads a file.
bool CounterDrivesClock();

// The monotonic clock without the corrections of NTP.
Nanos UnslewedNow();

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_COUNTER_H_
