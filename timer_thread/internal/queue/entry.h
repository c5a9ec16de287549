// Not public. What a queue holds.

#ifndef TIMER_THREAD_INTERNAL_QUEUE_ENTRY_H_
#define TIMER_THREAD_INTERNAL_QUEUE_ENTRY_H_

#include <cstdint>
#include <functional>

#include "timer_thread/internal/base/nanos.h"

namespace timer_thread::queue {

using internal::kNever;
using internal::Nanos;

struct Entry {
  Nanos deadline;
  uint64_t ticket;  // Means nothing to the queue.
};

// True for a ticket whose timer was cancelled or moved. Tickets wrap round, so in rare cases a
// stale one looks live again. A queue must not count on getting the same answer twice.
using IsStale = std::function<bool(uint64_t ticket)>;

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_ENTRY_H_
