// Not public. Spreads threads over the elements of an array of any size.

#ifndef TIMER_THREAD_INTERNAL_BASE_THREAD_HASH_H_
#define TIMER_THREAD_INTERNAL_BASE_THREAD_HASH_H_

#include <cstdint>

#include "absl/base/optimization.h"
#include "timer_thread/internal/base/platform.h"

namespace timer_thread::internal {

// Returns ThisThread(), after giving it a bucket_hash if it has none.
inline ThreadState& HashedThread() {
  ThreadState& thread = ThisThread();
  // 2^32 over the golden ratio: its multiples spread evenly over an array of any size.
  constexpr uint32_t kGoldenStep = 0x9E3779B9;
  if (ABSL_PREDICT_FALSE(thread.bucket_hash == 0)) {
    thread.bucket_hash = NextThreadNumber() * kGoldenStep;
  }
  return thread;
}

constexpr uint32_t IndexFor(uint32_t hash, uint32_t count) {
  return static_cast<uint32_t>(uint64_t{hash} * count >> 32);
}

// The inverse of IndexFor: a hash, not 0, that it maps to `index`.
constexpr uint32_t HashFor(uint32_t index, uint32_t count) {
  return static_cast<uint32_t>((uint64_t{2 * index + 1} << 31) / count);
}

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_THREAD_HASH_H_
