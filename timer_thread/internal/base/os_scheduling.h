// Not public. How the kernel schedules a thread: its CPUs, its policy and its time slice. On
// systems other than Linux, nothing here changes anything.
//
// Since Linux 6.12, a waking thread may preempt one whose slice is longer, which is what
// ThreadOptions::short_slice uses. The slice sets how often a thread gets a turn, and not its
// weight. So it gives no larger share of the CPU, and needs no privilege. An older kernel reports
// no slice for a normal thread, and is not asked for one.

#ifndef TIMER_THREAD_INTERNAL_BASE_OS_SCHEDULING_H_
#define TIMER_THREAD_INTERNAL_BASE_OS_SCHEDULING_H_

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "absl/functional/function_ref.h"

namespace timer_thread::internal {

// How many CPUs the main thread may run on. It opens no file.
uint32_t CpuCount();

// Whether the calling thread may set its slice or its affinity. `wanted` is the user's choice. With
// none, the answer is yes unless there is a seccomp filter, which could kill the process for the
// call, as systemd's ~@resources does.
bool MayChangeScheduling(std::optional<bool> wanted);

// Calls `set_up`, and then shortens the calling thread's slice, unless `set_up` has changed the
// slice or the thread's policy is not the normal one. True if the slice is then known to be short.
bool SetUpWithShortSlice(std::optional<bool> wanted, absl::FunctionRef<void()> set_up);

// Gives the calling thread the default slice, if its slice is short and the main thread's is not.
// The caller must know that no seccomp filter forbids it.
void UndoInheritedSlice();

// Gives `thread` the affinity and the policy of the main thread, which taskset and chrt treat as
// those of the process. The thread that started it must make this call: if that one is real-time,
// busy and confined to one CPU, `thread` would never get to run. It ignores a refusal by the
// kernel, and does not set a value that is already right, because a sandbox may kill the process
// for that.
void ScheduleLikeProcess(pthread_t thread);

using CpuMask = std::array<uint64_t, 128>;  // 8,192 CPUs, the most that Linux is built for.

// Where a thread last ran. It is only a hint for CpuAvoider, and orders nothing.
struct LastCpu {
  void Record();  // For that thread.

  std::atomic<int> cpu{-1};
  std::atomic<int64_t> thread_id{0};
};

// Keeps the calling thread off the CPU of another, within the affinity that it was given.
class CpuAvoider {
 public:
  // `wanted` is passed to MayChangeScheduling before each change.
  CpuAvoider(const LastCpu& other, std::optional<bool> wanted) : other_(other), wanted_(wanted) {}

  // It makes no system call unless the other thread has moved. If the calling thread was given only
  // that CPU, it stays on it.
  void Avoid() { SetAllBut(other_.cpu.load()); }

  // Gives the thread all of its CPUs back.
  void Restore() { SetAllBut(-1); }

 private:
  void SetAllBut(int cpu);

  const LastCpu& other_;
  const std::optional<bool> wanted_;
  [[maybe_unused]] int avoided_ = -1;
  [[maybe_unused]] CpuMask given_ = {};
  [[maybe_unused]] CpuMask last_set_ = {};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_OS_SCHEDULING_H_
