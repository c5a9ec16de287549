// Not public. Turns std::bad_alloc into a result.

#ifndef TIMER_THREAD_INTERNAL_BASE_ALLOCATION_H_
#define TIMER_THREAD_INTERNAL_BASE_ALLOCATION_H_

#include <cstdlib>
#include <new>

#include "absl/status/status.h"

namespace timer_thread::internal {

// Calls `work`, and returns false if it ran out of memory. With -fno-exceptions, running out of
// memory ends the process instead, as it does in any standard container.
template <class Work>
bool TryAllocating(Work work) {
#ifdef __cpp_exceptions
  try {
    work();
  } catch (const std::bad_alloc&) {
    return false;
  }
#else
  work();
#endif
  return true;
}

// Fails as operator new does.
[[noreturn]] inline void ThrowBadAlloc() {
#ifdef __cpp_exceptions
  throw std::bad_alloc();
#else
  std::abort();
#endif
}

// Returns the absl::StatusOr that `create` returns, or ResourceExhausted.
template <class Create>
auto CreateOrReport(Create create) -> decltype(create()) {
  decltype(create()) result;
  if (TryAllocating([&] { result = create(); })) return result;
  absl::Status failure(absl::StatusCode::kResourceExhausted, "");  // This one needs no memory.
  TryAllocating([&] { failure = absl::ResourceExhaustedError("out of memory"); });
  return failure;
}

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_ALLOCATION_H_
