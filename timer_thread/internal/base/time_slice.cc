#include "timer_thread/internal/base/time_slice.h"

#ifdef __linux__

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace timer_thread::internal {
namespace {

constexpr uint64_t kShortestSlice = 100'000;  // In nanoseconds.

// SCHED_FLAG_KEEP_POLICY: another thread may set ours between the two calls. With
// SCHED_FLAG_RESET_ON_FORK the threads that we start would not inherit the slice; but they would
// lose a raised priority too, and the user could no longer change our policy without privilege.
constexpr uint64_t kKeepPolicy = 0x08;

// The kernel's struct sched_attr, whose header clashes with the C library's.
struct SchedulingAttributes {
  uint32_t size, policy;
  uint64_t flags;
  int32_t nice;
  uint32_t priority;
  uint64_t slice, deadline, period;
};

// The slice is 0 if the kernel has none to tell.
SchedulingAttributes GetAttributes(pid_t thread = 0) {
  SchedulingAttributes attributes = {};
  syscall(SYS_sched_getattr, thread, &attributes, sizeof(attributes), 0);
  return attributes;
}

// A filter may kill the process for the call, as systemd's ~@resources does.
bool MayAsk(std::optional<bool> wanted) { return wanted ? *wanted : prctl(PR_GET_SECCOMP) <= 0; }

}  // namespace

void SetUpWithShortSlice(std::optional<bool> wanted, absl::FunctionRef<void()> set_up) {
  const SchedulingAttributes before = MayAsk(wanted) ? GetAttributes() : SchedulingAttributes();
  set_up();
  if (before.size == 0 || !MayAsk(wanted)) return;
  SchedulingAttributes attributes = GetAttributes();
  const bool chosen = before.policy == SCHED_OTHER && attributes.slice != before.slice;
  if (attributes.policy != SCHED_OTHER || attributes.slice <= kShortestSlice || chosen) return;
  attributes.flags = kKeepPolicy;
  attributes.slice = kShortestSlice;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void UndoInheritedSlice() {
  SchedulingAttributes attributes = GetAttributes();
  if (attributes.slice != kShortestSlice || GetAttributes(getpid()).slice == kShortestSlice) return;
  attributes.flags = kKeepPolicy;
  attributes.slice = 0;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace timer_thread::internal

#else

namespace timer_thread::internal {

void SetUpWithShortSlice(std::optional<bool> /*wanted*/, absl::FunctionRef<void()> set_up) {
  set_up();
}

void UndoInheritedSlice() {}

}  // namespace timer_thread::internal

#endif
