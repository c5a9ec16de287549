// Not public. Gives memory back to the system while its addresses stay valid. Part of the seam.

#ifndef TIMER_THREAD_INTERNAL_BASE_PAGES_H_
#define TIMER_THREAD_INTERNAL_BASE_PAGES_H_

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace timer_thread::internal {

// Releases the whole pages within [first, last). Afterwards each byte is either zero or unchanged:
// the system may refuse, as it does for locked memory. Other threads may be reading them.
template <class T>
void ReleasePages(T* first, T* last) {
  const auto page = static_cast<uintptr_t>(getpagesize());
  const uintptr_t begin = (reinterpret_cast<uintptr_t>(first) + page - 1) & ~(page - 1);
  const uintptr_t end = reinterpret_cast<uintptr_t>(last) & ~(page - 1);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_DONTNEED);
}

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_PAGES_H_
