// Not public. The system calls behind pages.h. Part of the seam: a test may define them itself.

#ifndef TIMER_THREAD_INTERNAL_BASE_SYSTEM_PAGES_H_
#define TIMER_THREAD_INTERNAL_BASE_SYSTEM_PAGES_H_

#include <cstddef>

namespace timer_thread::internal {

size_t PageSize();

// Memory that reads as zero, or null.
void* MapPages(size_t bytes);
void UnmapPages(void* first, size_t bytes);

// False if the system keeps them, as it does locked ones. Other threads may be reading them.
bool DiscardPages(void* first, size_t bytes);

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_SYSTEM_PAGES_H_
