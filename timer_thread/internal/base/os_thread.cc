#include "timer_thread/internal/base/os_thread.h"

#include <array>
#include <cfenv>
#include <cstring>
#include <utility>

#ifdef __linux__
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace timer_thread::internal {
namespace {

// A blocked fault would kill the process without its crash handler, and a blocked SIGPROF would
// hide the thread from profilers.
sigset_t AsynchronousSignals() {
  sigset_t signals;
  sigfillset(&signals);
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT, SIGPROF}) {
    sigdelset(&signals, signal);
  }
  return signals;
}

#ifdef __linux__

// The policy and the priority that a thread started by `starter` gets. The policy is negative if
// the kernel does not tell. These are system calls, because musl's functions only fail.
std::pair<int, int> PolicyFrom(pid_t starter) {
  sched_param parameters = {};
  const auto policy = static_cast<int>(syscall(SYS_sched_getscheduler, starter));
  if (policy < 0 || syscall(SYS_sched_getparam, starter, &parameters) != 0) return {-1, 0};
  if ((policy & SCHED_RESET_ON_FORK) == 0) return {policy, parameters.sched_priority};
  const int own = policy & ~SCHED_RESET_ON_FORK;
  return {own == SCHED_BATCH || own == SCHED_IDLE ? own : SCHED_OTHER, 0};
}

#endif

}  // namespace

ScopedSignalBlock::ScopedSignalBlock(bool enabled) : enabled_(enabled) {
  if (!enabled_) return;
  const sigset_t signals = AsynchronousSignals();
  pthread_sigmask(SIG_BLOCK, &signals, &previous_);
}

ScopedSignalBlock::~ScopedSignalBlock() {
  if (enabled_) pthread_sigmask(SIG_SETMASK, &previous_, nullptr);
}

void ScheduleLikeProcess([[maybe_unused]] pthread_t thread) {
#ifdef __linux__
  using Cpus = std::array<cpu_set_t, 8>;  // 8,192 CPUs, the most that Linux is built for.
  Cpus inherited = {};
  Cpus cpus = {};
  sched_getaffinity(0, sizeof(Cpus), inherited.data());
  if (sched_getaffinity(getpid(), sizeof(Cpus), cpus.data()) == 0 &&
      std::memcmp(&cpus, &inherited, sizeof(Cpus)) != 0) {
    pthread_setaffinity_np(thread, sizeof(Cpus), cpus.data());
  }

  if (const auto policy = PolicyFrom(getpid()); policy.first >= 0 && policy != PolicyFrom(0)) {
    sched_param parameters = {};
    parameters.sched_priority = policy.second;
    pthread_setschedparam(thread, policy.first, &parameters);
  }
#endif
}

void ResetInheritedState() {
  const sigset_t signals = AsynchronousSignals();
  pthread_sigmask(SIG_SETMASK, &signals, nullptr);
  std::fesetenv(FE_DFL_ENV);
#ifdef __linux__
  // Linux keeps both for each thread, and 0 names the calling one.
  const int nice = getpriority(PRIO_PROCESS, static_cast<id_t>(getpid()));
  if (nice != getpriority(PRIO_PROCESS, 0)) setpriority(PRIO_PROCESS, 0, nice);
  constexpr int kIoprioWhoProcess = 1;
  const auto io_priority = syscall(SYS_ioprio_get, kIoprioWhoProcess, getpid());
  if (io_priority >= 0 && io_priority != syscall(SYS_ioprio_get, kIoprioWhoProcess, 0)) {
    syscall(SYS_ioprio_set, kIoprioWhoProcess, 0, io_priority);
  }
#endif
}

}  // namespace timer_thread::internal
