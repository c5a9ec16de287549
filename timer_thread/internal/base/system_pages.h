// Not public. The system calls behind pages.h. A test may link its own definitions instead.

#ifndef TIMER_THREAD_INTERNAL_BASE_SYSTEM_PAGES_H_
#define TIMER_THREAD_INTERNAL_BASE_SYSTEM_PAGES_H_

#include <cstddef>

namespace timer_thread::internal {

size_t PageSize();

// Returns memory that reads as zero, or null.
void* MapPages(size_t bytes);
void UnmapPages(void* first, size_t bytes);

// False if the system keeps the pages, as it does locked ones. Other threads may be reading them.
bool DiscardPages(void* first, size_t bytes);

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_SYSTEM_PAGES_H_
