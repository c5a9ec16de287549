// Not public. Asks Linux for a short time slice: ThreadOptions::short_slice.
//
// From 6.12 the kernel lets a waking thread preempt one whose slice is longer. The slice sets how
// often a thread takes turns, and not its weight, so it gives no larger share and needs no
// privilege. An older kernel reports no slice for a normal thread, and is not asked for one.

#ifndef TIMER_THREAD_INTERNAL_BASE_TIME_SLICE_H_
#define TIMER_THREAD_INTERNAL_BASE_TIME_SLICE_H_

#include <optional>

#include "absl/functional/function_ref.h"

namespace timer_thread::internal {

// Calls `set_up`, and then shortens the calling thread's slice, unless `set_up` has changed it or
// the thread's policy is not the normal one.
void SetUpWithShortSlice(std::optional<bool> wanted, absl::FunctionRef<void()> set_up);

// Gives the calling thread the default slice, if its slice is short and the main thread's is not.
// The caller must know that no seccomp filter forbids it.
void UndoInheritedSlice();

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_TIME_SLICE_H_
