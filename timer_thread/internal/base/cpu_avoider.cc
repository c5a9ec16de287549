#include "timer_thread/internal/base/cpu_avoider.h"

#include <utility>

#include "timer_thread/internal/base/os_scheduling.h"

#ifdef __linux__
#include <sched.h>
#endif

namespace timer_thread::internal {

#ifdef __linux__

int CurrentCpu() { return sched_getcpu(); }

void CpuAvoider::Avoid(int cpu) {
  if (std::exchange(avoided_, cpu) == cpu || !MayChangeScheduling(wanted_)) return;
  const auto set_of = [](Cpus& cpus) { return reinterpret_cast<cpu_set_t*>(cpus.data()); };
  Cpus current = {};
  if (sched_getaffinity(0, sizeof(Cpus), set_of(current)) != 0) return;
  if (current != last_set_) given_ = current;  // The program or an operator has set another.
  last_set_ = given_;
  if (cpu >= 0 && CPU_COUNT_S(sizeof(Cpus), set_of(given_)) > 1) {
    CPU_CLR_S(static_cast<size_t>(cpu), sizeof(Cpus), set_of(last_set_));
  }
  if (last_set_ != current) sched_setaffinity(0, sizeof(Cpus), set_of(last_set_));
}

#else

int CurrentCpu() { return -1; }

void CpuAvoider::Avoid(int /*cpu*/) {}

#endif

}  // namespace timer_thread::internal
