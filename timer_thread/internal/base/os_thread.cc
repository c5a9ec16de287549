#include "timer_thread/internal/base/os_thread.h"

#include <unistd.h>

#include <cfenv>
#include <initializer_list>

#include "timer_thread/internal/base/fork.h"

#if defined(__linux__)
#include <sys/resource.h>
#include <sys/syscall.h>
#elif defined(__FreeBSD__)
#include <pthread_np.h>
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

int64_t SystemThreadId() {
#if defined(__linux__)
  // Reading it takes a system call, so it is cached until a fork changes it.
  static thread_local int64_t id = 0;
  static thread_local uint32_t read_after_forks = 0;
  if (const uint32_t forks = ForkCounter::Get().forks(); id == 0 || forks != read_after_forks) {
    id = syscall(SYS_gettid);
    read_after_forks = forks;
  }
  return id;
#elif defined(__APPLE__)
  uint64_t id = 0;
  pthread_threadid_np(nullptr, &id);
  return static_cast<int64_t>(id);
#else
  return pthread_getthreadid_np();
#endif
}

void ResetInheritedState() {
  const sigset_t signals = AsynchronousSignals();
  pthread_sigmask(SIG_SETMASK, &signals, nullptr);
  std::fesetenv(FE_DFL_ENV);
#ifdef __linux__
  // On Linux each thread has its own nice value and I/O priority. 0 names the calling thread.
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
