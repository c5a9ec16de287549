// Not public. A queue whose entries live in slabs. This class gives their memory back, and leaves
// the ordering to the one that derives from it.

#ifndef TIMER_THREAD_INTERNAL_QUEUE_SLAB_QUEUE_H_
#define TIMER_THREAD_INTERNAL_QUEUE_SLAB_QUEUE_H_

#include <algorithm>
#include <cstddef>

#include "timer_thread/internal/queue/queue.h"
#include "timer_thread/internal/queue/slabs.h"

namespace timer_thread::queue {

class SlabQueue : public Queue {
 public:
  size_t PopDue(Nanos now, absl::Span<Entry> out) final {
    slabs_.SetNow(now);
    const size_t count = TakeDue(now, out);
    // Due entries come first.
    if (count == 0 && slabs_.release_at() <= now && NextWork() > now) slabs_.ReleaseStep();
    return count;
  }

  Nanos NextWake() final {
    const Nanos work = NextWork();  // It may empty a slab.
    return std::min(work, slabs_.release_at());
  }

  void Shrink() override { slabs_.ReleaseStep(); }

 protected:
  explicit SlabQueue(size_t block_bytes) : slabs_(block_bytes) {}

  Slabs& slabs() { return slabs_; }
  const Slabs& slabs() const { return slabs_; }

 private:
  // PopDue and NextWake, but for the release of memory.
  virtual size_t TakeDue(Nanos now, absl::Span<Entry> out) = 0;
  virtual Nanos NextWork() = 0;

  Slabs slabs_;
};

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_SLAB_QUEUE_H_
