#include "timer_thread/internal/base/system_pages.h"

#include <sys/mman.h>
#include <unistd.h>

// LeakSanitizer does not search mappings, so it would report what a pending callable owns as
// leaked. These functions are null unless the program links LeakSanitizer.
#ifdef __ELF__
extern "C" [[gnu::weak]] void __lsan_register_root_region(const void* first, size_t bytes);
extern "C" [[gnu::weak]] void __lsan_unregister_root_region(const void* first, size_t bytes);
#endif

namespace timer_thread::internal {

size_t PageSize() { return static_cast<size_t>(getpagesize()); }

void* MapPages(size_t bytes) {
  void* first = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (first == MAP_FAILED) return nullptr;
#ifdef MADV_NOHUGEPAGE
  // Otherwise the kernel would in time refill the pages that were given back, to form a huge page.
  madvise(first, bytes, MADV_NOHUGEPAGE);
#endif
#ifdef __ELF__
  if (__lsan_register_root_region != nullptr) __lsan_register_root_region(first, bytes);
#endif
  return first;
}

void UnmapPages(void* first, size_t bytes) {
#ifdef __ELF__
  if (__lsan_unregister_root_region != nullptr) __lsan_unregister_root_region(first, bytes);
#endif
  munmap(first, bytes);
}

bool DiscardPages(void* first, size_t bytes) { return madvise(first, bytes, MADV_DONTNEED) == 0; }

}  // namespace timer_thread::internal
