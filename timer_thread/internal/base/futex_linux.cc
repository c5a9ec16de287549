// The futex of platform.h, on Linux.

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <ctime>

#include "timer_thread/internal/base/platform.h"

namespace timer_thread::internal {

void FutexWait(const Atomic<uint32_t>& word, uint32_t expected, Nanos deadline) {
  // The BITSET form takes an absolute monotonic time, so that signals cannot stretch the sleep.
  const timespec until = {deadline / kSecond, deadline % kSecond};
  syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, expected,
          deadline == kNever ? nullptr : &until, nullptr, FUTEX_BITSET_MATCH_ANY);
}

void FutexWakeOne(const Atomic<uint32_t>* word) { syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1); }

void FutexWakeAll(const Atomic<uint32_t>* word) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

}  // namespace timer_thread::internal
