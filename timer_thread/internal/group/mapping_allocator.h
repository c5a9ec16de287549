// Not public. A standard allocator that gives each large array a mapping of its own, so that its
// memory goes back to the system when it is freed. malloc may keep tens of megabytes resident.

#ifndef TIMER_THREAD_INTERNAL_GROUP_MAPPING_ALLOCATOR_H_
#define TIMER_THREAD_INTERNAL_GROUP_MAPPING_ALLOCATOR_H_

#include <cstddef>
#include <memory>

#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/base/system_pages.h"

namespace timer_thread::internal {

template <class T>
struct MappingAllocator {
  using value_type = T;

  static constexpr size_t kLargeCount = (size_t{128} << 10) / sizeof(T);

  T* allocate(size_t count) {
    if (count < kLargeCount) return std::allocator<T>().allocate(count);
    void* const array = MapPages(count * sizeof(T));
    if (array == nullptr) ThrowBadAlloc();
    return static_cast<T*>(array);
  }

  void deallocate(T* array, size_t count) {
    if (count < kLargeCount) return std::allocator<T>().deallocate(array, count);
    UnmapPages(array, count * sizeof(T));
  }
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_GROUP_MAPPING_ALLOCATOR_H_
