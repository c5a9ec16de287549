#include "timer_thread/internal/base/os_scheduling.h"

#include <thread>
#include <utility>

#include "timer_thread/internal/base/os_thread.h"

#ifdef __linux__
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace timer_thread::internal {

#ifdef __linux__

namespace {

constexpr uint64_t kShortestSlice = 100'000;  // In nanoseconds.

// SCHED_FLAG_KEEP_POLICY, because another thread may set this thread's policy between sched_getattr
// and sched_setattr. SCHED_FLAG_RESET_ON_FORK is not set. It would keep new threads from inheriting
// the slice; but they would lose a raised priority too, and the user could no longer change this
// thread's policy without privilege.
constexpr uint64_t kKeepPolicy = 0x08;

// The kernel's struct sched_attr, whose header clashes with the C library's.
struct SchedulingAttributes {
  uint32_t size, policy;
  uint64_t flags;
  int32_t nice;
  uint32_t priority;
  uint64_t slice, deadline, period;
};

// The slice is 0 if the kernel does not report one.
SchedulingAttributes GetAttributes(pid_t thread = 0) {
  SchedulingAttributes attributes = {};
  syscall(SYS_sched_getattr, thread, &attributes, sizeof(attributes), 0);
  return attributes;
}

// Sets the calling thread's slice, and keeps its other `attributes`. 0 is the default slice.
bool SetSlice(SchedulingAttributes attributes, uint64_t slice) {
  attributes.flags = kKeepPolicy;
  attributes.slice = slice;
  return syscall(SYS_sched_setattr, 0, &attributes, 0) == 0;
}

// The policy and the priority that a thread started by `starter` gets. The policy is negative if
// the kernel does not report it. These are raw system calls, because musl's wrappers always fail.
std::pair<int, int> PolicyFrom(pid_t starter) {
  sched_param parameters = {};
  const auto policy = static_cast<int>(syscall(SYS_sched_getscheduler, starter));
  if (policy < 0 || syscall(SYS_sched_getparam, starter, &parameters) != 0) return {-1, 0};
  if ((policy & SCHED_RESET_ON_FORK) == 0) return {policy, parameters.sched_priority};
  const int own = policy & ~SCHED_RESET_ON_FORK;
  return {own == SCHED_BATCH || own == SCHED_IDLE ? own : SCHED_OTHER, 0};
}

cpu_set_t* AsSet(CpuMask& cpus) { return reinterpret_cast<cpu_set_t*>(cpus.data()); }

int CountOf(CpuMask cpus) { return CPU_COUNT_S(sizeof(cpus), AsSet(cpus)); }

// It has no CPU if the kernel refuses the call.
CpuMask AffinityOf(pid_t thread) {
  CpuMask cpus = {};
  sched_getaffinity(thread, sizeof(cpus), AsSet(cpus));
  return cpus;
}

}  // namespace

// Not hardware_concurrency, which reads a file.
uint32_t CpuCount() { return static_cast<uint32_t>(CountOf(AffinityOf(getpid()))); }

bool MayChangeScheduling(std::optional<bool> wanted) {
  return wanted ? *wanted : prctl(PR_GET_SECCOMP) <= 0;
}

bool SetUpWithShortSlice(std::optional<bool> wanted, absl::FunctionRef<void()> set_up) {
  const SchedulingAttributes before =
      MayChangeScheduling(wanted) ? GetAttributes() : SchedulingAttributes();
  set_up();
  if (before.size == 0 || !MayChangeScheduling(wanted)) return false;
  const SchedulingAttributes attributes = GetAttributes();
  if (attributes.policy != SCHED_OTHER || attributes.slice == 0) return false;
  if (attributes.slice <= kShortestSlice) return true;
  if (before.policy == SCHED_OTHER && attributes.slice != before.slice) return false;
  return SetSlice(attributes, kShortestSlice);
}

void UndoInheritedSlice() {
  const SchedulingAttributes attributes = GetAttributes();
  if (attributes.slice != kShortestSlice || GetAttributes(getpid()).slice == kShortestSlice) return;
  SetSlice(attributes, 0);
}

void ScheduleLikeProcess(pthread_t thread) {
  if (CpuMask cpus = AffinityOf(getpid()); CountOf(cpus) > 0 && cpus != AffinityOf(0)) {
    pthread_setaffinity_np(thread, sizeof(cpus), AsSet(cpus));
  }
  if (const auto policy = PolicyFrom(getpid()); policy.first >= 0 && policy != PolicyFrom(0)) {
    sched_param parameters = {};
    parameters.sched_priority = policy.second;
    pthread_setschedparam(thread, policy.first, &parameters);
  }
}

void LastCpu::Record() {
  thread_id.store(SystemThreadId(), std::memory_order_relaxed);
  cpu.store(sched_getcpu(), std::memory_order_relaxed);
}

void CpuAvoider::SetAllBut(int cpu) {
  const int was_avoided = std::exchange(avoided_, cpu);
  if (was_avoided == cpu || !MayChangeScheduling(wanted_)) return;
  const CpuMask current = AffinityOf(0);
  if (CountOf(current) == 0) return;
  // The program or an operator may have given this thread other CPUs. If they took away just the
  // avoided one, its affinity does not show that, but those of the other threads do.
  const auto lacks_avoided = [&](int64_t thread) {
    CpuMask cpus = AffinityOf(static_cast<pid_t>(thread));
    return !CPU_ISSET_S(static_cast<size_t>(was_avoided), sizeof(cpus), AsSet(cpus));
  };
  const bool lost_it =
      was_avoided >= 0 && lacks_avoided(other_.thread_id) && lacks_avoided(getpid());
  if (current != last_set_ || lost_it) given_ = current;
  last_set_ = given_;
  if (cpu >= 0 && CountOf(given_) > 1) {
    CPU_CLR_S(static_cast<size_t>(cpu), sizeof(CpuMask), AsSet(last_set_));
  }
  if (last_set_ != current) sched_setaffinity(0, sizeof(CpuMask), AsSet(last_set_));
}

#else

uint32_t CpuCount() { return std::thread::hardware_concurrency(); }

bool MayChangeScheduling(std::optional<bool> /*wanted*/) { return false; }

bool SetUpWithShortSlice(std::optional<bool> /*wanted*/, absl::FunctionRef<void()> set_up) {
  set_up();
  return false;
}

void UndoInheritedSlice() {}

void ScheduleLikeProcess(pthread_t /*thread*/) {}

void LastCpu::Record() {}

void CpuAvoider::SetAllBut(int /*cpu*/) {}

#endif

}  // namespace timer_thread::internal
