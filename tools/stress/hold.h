// Freezes one thread of this process wherever it is, by keeping it in a signal handler.

#ifndef TOOLS_STRESS_HOLD_H_
#define TOOLS_STRESS_HOLD_H_

#include <thread>

#include "absl/base/config.h"

namespace timer_thread::stress {

// AddressSanitizer's allocator has locks, and nothing tells when a thread is in it.
#ifdef ABSL_HAVE_ADDRESS_SANITIZER
inline constexpr bool kCanHold = false;
#else
inline constexpr bool kCanHold = true;
#endif

// The thread stands still from the constructor's return until destruction. It is not stopped
// inside operator new or delete, whose locks the library's guarantee leaves out. One at a time.
class Hold {
 public:
  // The thread must have finished starting, and must not be about to end.
  explicit Hold(std::thread& thread);
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold();
};

}  // namespace timer_thread::stress

#endif  // TOOLS_STRESS_HOLD_H_
