// Not public. The interface of the structures that order timers. They have no threads and no clock.
//
// There is no Remove. Cancelling a timer only makes its entry stale, and a queue may either drop a
// stale entry or return it. `now` is never negative and never goes back. Push, PopDue and Sweep may
// allocate. After std::bad_alloc, a queue can only be destroyed.
//
// Each method does a bounded amount of work, however many entries there are. The exceptions are the
// destructor, Hasten, SequencedQueue, and ListQueue, which is meant for few entries.

#ifndef TIMER_THREAD_INTERNAL_QUEUE_QUEUE_H_
#define TIMER_THREAD_INTERNAL_QUEUE_QUEUE_H_

#include <cstddef>
#include <cstdint>
#include <functional>

#include "absl/types/span.h"
#include "timer_thread/internal/base/nanos.h"

namespace timer_thread::queue {

using internal::kNever;
using internal::Nanos;

struct Entry {
  bool operator<(Entry other) const { return deadline < other.deadline; }

  Nanos deadline;
  uint64_t ticket;  // Means nothing to the queue.
};

// True for a ticket whose timer was cancelled or moved. Tickets wrap round, so in rare cases a
// stale one looks live again. A queue must not count on getting the same answer twice.
using IsStale = std::function<bool(uint64_t ticket)>;

class Queue {
 public:
  static constexpr size_t kShrinkStepBytes = size_t{256} << 10;

  Queue() = default;
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  virtual void Push(Entry entry, Nanos now) = 0;

  // Moves due entries to `out`, in deadline order, and returns how many. If sorting takes more
  // calls, it may return too few or none; then NextWake() <= now, and the caller must call again. A
  // wheel keeps only the order of ticks, and may hold an entry until its tick ends.
  virtual size_t PopDue(Nanos now, absl::Span<Entry> out) = 0;

  // Lets PopDue return the entries that are due but are held until their tick ends. Call it when
  // NextWake() > now. Its work is not bounded.
  virtual void Hasten(Nanos /*now*/) {}

  // When PopDue must be called next, or kNever. That may be before the next entry is due, if the
  // queue has sorting to do first.
  virtual Nanos NextWake() = 0;

  // Looks at about `budget` entries, going on from where the last call stopped. It drops the stale
  // ones and packs the live ones together. True when it has been through the whole queue.
  virtual bool Sweep(size_t budget) = 0;

  // Gives unused memory back to the system, which no other method does. To stay short, it may stop
  // once memory_bytes() has fallen by kShrinkStepBytes. In that case, call it again.
  virtual void Shrink() = 0;

  // Stale entries included.
  virtual size_t size() const = 0;

  // An estimate.
  virtual size_t memory_bytes() const = 0;
};

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_QUEUE_H_
