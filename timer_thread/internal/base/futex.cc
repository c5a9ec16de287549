// The futex of platform.h. Each system's kernel has one, and keeps the list of sleepers. A list in
// this library would not do: a plugin's copy of it could not wake a thread that sleeps in the
// host's.

#include <algorithm>
#include <array>
#include <climits>
#include <limits>

#include "timer_thread/internal/base/platform.h"

#if defined(__linux__)
#include <linux/futex.h>
#include <linux/types.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__FreeBSD__)
#include <sys/types.h>
#include <sys/umtx.h>
#elif defined(__APPLE__)
// libSystem has these two, and no header declares them.
extern "C" int __ulock_wait(uint32_t operation, const void* word, uint64_t value, uint32_t micros);
extern "C" int __ulock_wake(uint32_t operation, const void* word, uint64_t thread);
#else
#error "timer_thread needs the futex of Linux, FreeBSD or macOS"
#endif

namespace timer_thread::internal {

#if defined(__linux__)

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

static void FutexWake(const Atomic<uint32_t>* word, int most) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, most);
}

#elif defined(__FreeBSD__)

void FutexWait(const Atomic<uint32_t>& word, uint32_t expected, Nanos deadline) {
  // At most a day ahead, so that it fits any time_t. The caller then sleeps again.
  const Nanos until = std::clamp<Nanos>(deadline, 0, MonotonicNow() + 86'400 * kSecond);
  _umtx_time time = {};
  time._timeout.tv_sec = static_cast<time_t>(until / kSecond);
  time._timeout.tv_nsec = static_cast<int32_t>(until % kSecond);
  time._flags = UMTX_ABSTIME;
  time._clockid = CLOCK_MONOTONIC;
  // The size of the timeout's structure is passed in place of a pointer.
  _umtx_op(const_cast<Atomic<uint32_t>*>(&word), UMTX_OP_WAIT_UINT_PRIVATE, expected,
           reinterpret_cast<void*>(sizeof(time)), &time);
}

static void FutexWake(const Atomic<uint32_t>* word, int most) {
  _umtx_op(const_cast<Atomic<uint32_t>*>(word), UMTX_OP_WAKE_PRIVATE, static_cast<u_long>(most),
           nullptr, nullptr);
}

#else

constexpr uint32_t kCompareAndWait = 0x1000001;  // UL_COMPARE_AND_WAIT | ULF_NO_ERRNO
constexpr uint32_t kWakeAll = 0x100;             // ULF_WAKE_ALL

void FutexWait(const Atomic<uint32_t>& word, uint32_t expected, Nanos deadline) {
  // While the machine is suspended, MonotonicNow runs on and this call's timeout does not. So a
  // longer sleep would end that much too late, and hold up the timers that are armed meanwhile.
  const Nanos left = std::min(Subtract(deadline, MonotonicNow()), kSecond);
  if (left <= 0) return;
  const auto micros = static_cast<uint32_t>((left - 1) / kMicrosecond + 1);
  __ulock_wait(kCompareAndWait, &word, expected, deadline == kNever ? 0 : micros);
}

static void FutexWake(const Atomic<uint32_t>* word, int most) {
  __ulock_wake(most > 1 ? kCompareAndWait | kWakeAll : kCompareAndWait, word, 0);
}

#endif

void FutexWakeOne(const Atomic<uint32_t>* word) { FutexWake(word, 1); }
void FutexWakeAll(const Atomic<uint32_t>* word) { FutexWake(word, INT_MAX); }

}  // namespace timer_thread::internal
