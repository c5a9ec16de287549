// Not public. Keeps the calling thread off one CPU, within the affinity that it was given. Off
// Linux it does nothing.

#ifndef TIMER_THREAD_INTERNAL_BASE_CPU_AVOIDER_H_
#define TIMER_THREAD_INTERNAL_BASE_CPU_AVOIDER_H_

#include <array>
#include <cstdint>
#include <optional>

namespace timer_thread::internal {

// The CPU that the calling thread is on, or -1 if that is not known.
int CurrentCpu();

class CpuAvoider {
 public:
  // `wanted` is as for MayChangeScheduling in time_slice.h, which is asked before each change.
  explicit CpuAvoider(std::optional<bool> wanted) : wanted_(wanted) {}

  // It makes no system call if `cpu` is the one of the last call. If the thread was given no other
  // CPU, it stays.
  void Avoid(int cpu);

  // Gives the thread all of its CPUs back.
  void Restore() { Avoid(-1); }

 private:
  using Cpus = std::array<uint64_t, 128>;  // 8,192 CPUs, the most that Linux is built for.

  const std::optional<bool> wanted_;
  int avoided_ = -1;
  Cpus given_ = {};
  Cpus last_set_ = {};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_CPU_AVOIDER_H_
