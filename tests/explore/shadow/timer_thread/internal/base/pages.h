// Stands in for the library's pages.h. Atomic words turn to zero one by one; all else is unchanged.

#ifndef TIMER_THREAD_INTERNAL_BASE_PAGES_H_
#define TIMER_THREAD_INTERNAL_BASE_PAGES_H_

#include "timer_thread/internal/base/platform.h"

namespace timer_thread::internal {

template <class T>
void ReleasePages(T* /*first*/, T* /*last*/) {}

template <class T>
void ReleasePages(Atomic<T>* first, Atomic<T>* last) {
  for (; first != last; ++first) first->store(T{});
}

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_PAGES_H_
