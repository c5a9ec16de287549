// Faults that come from outside the library. Signals go to this process and to no other.

#ifndef TOOLS_STRESS_FAULTS_H_
#define TOOLS_STRESS_FAULTS_H_

#include <chrono>

#include "absl/base/config.h"
#include "absl/status/status.h"
#include "timer_thread/scheduler.h"
#include "tools/stress/tally.h"

namespace timer_thread::stress {

#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

// Returns in a child process, while the caller's process only waits and passes on its exit status.
// A shell takes a child that stops for a suspended job, and a grandchild is none of its business.
// Call it before any thread is started.
absl::Status HideFromJobControl();

// Interrupts every thread of this process many times, with a handler that restarts no call.
void SignalStorm(Tally& tally);

// A helper process stops this one, continues it after `duration`, and ends.
absl::Status Freeze(std::chrono::nanoseconds duration);

// Checks in a forked child that `inherited` is inert, and that new schedulers work.
absl::Status CheckForkedChild(Scheduler& inherited, TimerId parents_timer);

}  // namespace timer_thread::stress

#endif  // TOOLS_STRESS_FAULTS_H_
