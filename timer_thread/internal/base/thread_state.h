// Not public. All that the library keeps per thread. It needs no set-up and no clean-up, so threads
// can come and go at no cost.

#ifndef TIMER_THREAD_INTERNAL_BASE_THREAD_STATE_H_
#define TIMER_THREAD_INTERNAL_BASE_THREAD_STATE_H_

#include <cstdint>

namespace timer_thread::internal {

class Frame;

struct ThreadState {
  uint32_t bucket_hash = 0;   // 0 until the first call of HashedThread.
  uint32_t quota_offset = 0;  // Added to bucket_hash to pick a shard of a Quota.
  const Frame* innermost_frame = nullptr;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_THREAD_STATE_H_
