#include "timer_thread/internal/base/thread_setup.h"

#include <array>
#include <cfenv>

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
  std::array<cpu_set_t, 8> cpus = {};  // 8,192 CPUs, the most that Linux is built for.
  if (sched_getaffinity(getpid(), sizeof(cpus), cpus.data()) == 0) {
    pthread_setaffinity_np(thread, sizeof(cpus), cpus.data());
  }

  // System calls, because musl's functions of these names only fail.
  sched_param parameters = {};
  const auto policy = static_cast<int>(syscall(SYS_sched_getscheduler, getpid()));
  if (policy < 0) return;
  if ((policy & SCHED_RESET_ON_FORK) != 0) {  // The main thread keeps its policy to itself.
    pthread_setschedparam(thread, SCHED_OTHER, &parameters);
  } else if (syscall(SYS_sched_getparam, getpid(), &parameters) == 0) {
    pthread_setschedparam(thread, policy, &parameters);
  }
#endif
}

void ResetInheritedState() {
  const sigset_t signals = AsynchronousSignals();
  pthread_sigmask(SIG_SETMASK, &signals, nullptr);
  std::fesetenv(FE_DFL_ENV);
#ifdef __linux__
  // Linux keeps both for each thread, and 0 names the calling one.
  setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, static_cast<id_t>(getpid())));
  constexpr int kIoprioWhoProcess = 1;
  const auto io_priority = syscall(SYS_ioprio_get, kIoprioWhoProcess, getpid());
  if (io_priority >= 0) syscall(SYS_ioprio_set, kIoprioWhoProcess, 0, io_priority);
#endif
}

}  // namespace timer_thread::internal
