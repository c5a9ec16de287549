#include "timer_thread/internal/base/system_info.h"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "timer_thread/internal/base/fork.h"

#if defined(__linux__)
#include <sched.h>
#include <sys/syscall.h>
#elif defined(__FreeBSD__)
#include <pthread_np.h>
#endif

namespace timer_thread::internal {

uint32_t CpuCount() {
#ifdef __linux__                       // There, hardware_concurrency reads a file.
  std::array<cpu_set_t, 8> cpus = {};  // 8,192 CPUs, the most that Linux is built for.
  sched_getaffinity(getpid(), sizeof(cpus), cpus.data());
  return static_cast<uint32_t>(CPU_COUNT_S(sizeof(cpus), cpus.data()));
#else
  return std::thread::hardware_concurrency();
#endif
}

int64_t SystemThreadId() {
#if defined(__linux__)
  // It takes a system call, so it is kept until a fork changes it.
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
#elif defined(__FreeBSD__)
  return pthread_getthreadid_np();
#else
  return 0;
#endif
}

}  // namespace timer_thread::internal
