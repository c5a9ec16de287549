// Stands in for the library's pages.h. A page is one byte, so all of a range is released.

#ifndef TIMER_THREAD_INTERNAL_BASE_PAGES_H_
#define TIMER_THREAD_INTERNAL_BASE_PAGES_H_

#include "timer_thread/internal/base/platform.h"

namespace timer_thread::internal {

template <class T>
void ReleasePages(T* first, T* last, Site site = Site::Here()) {
  explore::ZeroPages(first, last, site);
}

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_PAGES_H_
