// Not public. Asks Linux for a short time slice: see ThreadOptions::short_slice.
//
// Since 6.12, the kernel lets a waking thread preempt one whose slice is longer. The slice sets how
// often a thread gets a turn, and not its weight. So it gives no larger share of the CPU, and needs
// no privilege. An older kernel reports no slice for a normal thread, and is not asked for one.

#ifndef TIMER_THREAD_INTERNAL_BASE_OS_SCHEDULING_H_
#define TIMER_THREAD_INTERNAL_BASE_OS_SCHEDULING_H_

#include <optional>

#include "absl/functional/function_ref.h"

namespace timer_thread::internal {

// Whether the calling thread may set its slice or its affinity. If the user has not said, it may
// unless there is a seccomp filter. That could kill the process for the call, as systemd's
// ~@resources does.
bool MayChangeScheduling(std::optional<bool> wanted);

// Calls `set_up`, and then shortens the calling thread's slice, unless `set_up` has changed the
// slice or the thread's policy is not the normal one. True if the slice is then known to be short.
bool SetUpWithShortSlice(std::optional<bool> wanted, absl::FunctionRef<void()> set_up);

// Gives the calling thread the default slice, if its slice is short and the main thread's is not.
// The caller must know that no seccomp filter forbids it.
void UndoInheritedSlice();

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_OS_SCHEDULING_H_
