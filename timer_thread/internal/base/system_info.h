// Not public. What the system knows of this process and thread. Neither call opens a file.

#ifndef TIMER_THREAD_INTERNAL_BASE_SYSTEM_INFO_H_
#define TIMER_THREAD_INTERNAL_BASE_SYSTEM_INFO_H_

#include <cstdint>

namespace timer_thread::internal {

// How many the main thread may run on.
uint32_t CpuCount();

// The calling thread's number in debuggers and in top, or 0 on a system that has none.
int64_t SystemThreadId();

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_SYSTEM_INFO_H_
