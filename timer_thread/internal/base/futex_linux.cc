// The futex of platform.h, on Linux.

#include <linux/futex.h>
#include <linux/types.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <limits>

#include "timer_thread/internal/base/platform.h"

namespace timer_thread::internal {

void FutexWait(const Atomic<uint32_t>& word, uint32_t expected, Nanos deadline) {
  // The BITSET form takes an absolute monotonic time, so that signals cannot stretch the sleep.
  // Not the C library's timespec, which on 32 bits may be wider than the one that this call reads.
  using Long = __kernel_long_t;
  const Nanos seconds = std::clamp<Nanos>(deadline / kSecond, -1, std::numeric_limits<Long>::max());
  const std::array<Long, 2> until = {static_cast<Long>(seconds),
                                     static_cast<Long>(deadline % kSecond)};
  syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, expected,
          deadline == kNever ? nullptr : until.data(), nullptr, FUTEX_BITSET_MATCH_ANY);
}

void FutexWakeOne(const Atomic<uint32_t>* word) { syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1); }

void FutexWakeAll(const Atomic<uint32_t>* word) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

}  // namespace timer_thread::internal
