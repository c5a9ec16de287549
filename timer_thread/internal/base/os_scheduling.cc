#include "timer_thread/internal/base/os_scheduling.h"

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

}  // namespace

bool MayChangeScheduling(std::optional<bool> wanted) {
  return wanted ? *wanted : prctl(PR_GET_SECCOMP) <= 0;
}

bool SetUpWithShortSlice(std::optional<bool> wanted, absl::FunctionRef<void()> set_up) {
  const SchedulingAttributes before =
      MayChangeScheduling(wanted) ? GetAttributes() : SchedulingAttributes();
  set_up();
  if (before.size == 0 || !MayChangeScheduling(wanted)) return false;
  SchedulingAttributes attributes = GetAttributes();
  if (attributes.policy != SCHED_OTHER || attributes.slice == 0) return false;
  if (attributes.slice <= kShortestSlice) return true;
  if (before.policy == SCHED_OTHER && attributes.slice != before.slice) return false;
  attributes.flags = kKeepPolicy;
  attributes.slice = kShortestSlice;
  return syscall(SYS_sched_setattr, 0, &attributes, 0) == 0;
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

bool MayChangeScheduling(std::optional<bool> /*wanted*/) { return false; }

bool SetUpWithShortSlice(std::optional<bool> /*wanted*/, absl::FunctionRef<void()> set_up) {
  set_up();
  return false;
}

void UndoInheritedSlice() {}

}  // namespace timer_thread::internal

#endif
