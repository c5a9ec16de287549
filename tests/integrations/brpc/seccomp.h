#ifndef TIMER_THREAD_TESTS_INTEGRATIONS_BRPC_SECCOMP_H_
#define TIMER_THREAD_TESTS_INTEGRATIONS_BRPC_SECCOMP_H_

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iterator>

namespace timer_thread {

// Answers the system call `call` with `action`, on this thread and on those that it starts.
inline void InstallSeccompFilter(uint32_t call, uint32_t action) {
  sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 1, 0),
                        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
                        BPF_STMT(BPF_RET | BPF_K, action)};
  const sock_fprog filter = {std::size(code), code};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0) std::abort();
}

}  // namespace timer_thread

#endif  // TIMER_THREAD_TESTS_INTEGRATIONS_BRPC_SECCOMP_H_
