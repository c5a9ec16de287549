// The library's system_pages.h, on the modelled machine. A page is one word.

#include <cstring>
#include <new>

#include "tests/explore/world.h"
#include "timer_thread/internal/base/system_pages.h"

namespace timer_thread::internal {

constexpr std::align_val_t kMappingAlignment{128};

size_t PageSize() { return sizeof(uint64_t); }

void* MapPages(size_t bytes) {
  void* const first = operator new(bytes, kMappingAlignment, std::nothrow);
  return first != nullptr ? std::memset(first, 0, bytes) : nullptr;
}

void UnmapPages(void* first, size_t /*bytes*/) { operator delete(first, kMappingAlignment); }

bool DiscardPages(void* first, size_t bytes) {
  // A single page is the library's test of whether memory is locked, which races with nothing.
  if (bytes == PageSize()) return true;
  return explore::ZeroPages(first, static_cast<char*>(first) + bytes, explore::Site::Here());
}

}  // namespace timer_thread::internal
