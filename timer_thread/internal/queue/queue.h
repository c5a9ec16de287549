// Not public. The interface of the structures that order timers. They have no threads and no clock.
//
// Nothing is ever removed by name: a cancel only makes an entry stale. A queue may drop a stale
// entry whenever it meets one, and may also return it. `now` is never negative and never goes back.
// Push, PopDue and Sweep may allocate. After std::bad_alloc, a queue can only be destroyed.
//
// Each method does a bounded amount of work, however many entries there are. The exceptions are the
// destructor, and the list, which is meant for few entries.

#ifndef TIMER_THREAD_INTERNAL_QUEUE_QUEUE_H_
#define TIMER_THREAD_INTERNAL_QUEUE_QUEUE_H_

#include <cstddef>

#include "absl/types/span.h"
#include "timer_thread/internal/queue/entry.h"

namespace timer_thread::queue {

class Queue {
 public:
  Queue() = default;
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  virtual void Push(Entry entry, Nanos now) = 0;

  // Moves due entries to `out`, in deadline order, and returns how many. It may return too few, or
  // none, if sorting takes more steps: then NextWake() <= now, which means "call again". A wheel
  // keeps only tick order, and may hold an entry until its tick ends.
  virtual size_t PopDue(Nanos now, absl::Span<Entry> out) = 0;

  // Lets PopDue return the entries that are due but are held until their tick ends. Call it when
  // NextWake() > now. Its work is not bounded.
  virtual void Hasten(Nanos /*now*/) {}

  // When PopDue must be called next, or kNever. It may be early, but then calls of PopDue at that
  // time soon move it on.
  virtual Nanos NextWake() = 0;

  // Drops stale entries among about `budget` more, and packs the live ones together. True when it
  // has been through the whole queue.
  virtual bool Sweep(size_t budget) = 0;

  // Gives back memory that is kept for entries to come. If there is much, NextWake() is now until
  // calls of PopDue have given back the rest. Megabytes of it go back within seconds in any case.
  virtual void Shrink() = 0;

  // Stale entries included.
  virtual size_t size() const = 0;

  // An estimate.
  virtual size_t memory_bytes() const = 0;
};

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_QUEUE_H_
