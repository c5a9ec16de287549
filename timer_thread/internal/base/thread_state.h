// Not public. All that the library keeps per thread. It needs no set-up and no clean-up, so threads
// can come and go at no cost.

#ifndef TIMER_THREAD_INTERNAL_BASE_THREAD_STATE_H_
#define TIMER_THREAD_INTERNAL_BASE_THREAD_STATE_H_

#include <cstdint>

#include "timer_thread/internal/base/nanos.h"

namespace timer_thread::internal {

class Frame;

// What quick_clock.h remembers of a thread's last read of the system's clock.
struct ClockAnchor {
  uint64_t ticks = 0;         // The cycle counter just before that read.
  uint64_t window_ticks = 0;  // How far it may advance until the next read. 0: do not use it.
  Nanos bound = 0;            // The clock stays below this until then.
  Nanos last = 0;             // What last stood in for the time.
};

struct ThreadState {
  uint32_t bucket_hash = 0;   // 0 until the first call of HashedThread.
  uint32_t quota_offset = 0;  // Added to that, it picks a shard of a quota.
  const Frame* innermost_frame = nullptr;
  ClockAnchor clock;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_THREAD_STATE_H_
