// Stands in for the library's longest_spin.h. The model's clock stands still while the holder can
// run, so a spin would never end in giving up. With no spin the search sees both outcomes.

#ifndef TIMER_THREAD_INTERNAL_IDLE_LONGEST_SPIN_H_
#define TIMER_THREAD_INTERNAL_IDLE_LONGEST_SPIN_H_

#include "timer_thread/internal/base/nanos.h"

namespace timer_thread::internal {

inline constexpr Nanos kLongestSpin = 0;

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_IDLE_LONGEST_SPIN_H_
