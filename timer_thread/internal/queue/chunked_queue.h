// Not public. A queue whose entries are in a ChunkAllocator. This class gives memory back in short
// steps after Shrink. The derived class orders the entries.

#ifndef TIMER_THREAD_INTERNAL_QUEUE_CHUNKED_QUEUE_H_
#define TIMER_THREAD_INTERNAL_QUEUE_CHUNKED_QUEUE_H_

#include <algorithm>
#include <cstddef>

#include "timer_thread/internal/queue/chunk_allocator.h"
#include "timer_thread/internal/queue/queue.h"

namespace timer_thread::queue {

class ChunkedQueue : public Queue {
 public:
  size_t PopDue(Nanos now, absl::Span<Entry> out) final {
    const size_t count = TakeDue(now, out);
    // Due entries come first.
    if (shrinking_ && count == 0 && NextWork() > now) ChunkedQueue::Shrink();
    return count;
  }

  Nanos NextWake() final { return shrinking_ ? std::min<Nanos>(NextWork(), 0) : NextWork(); }

  void Shrink() override { shrinking_ = !allocator_.ReleaseEmptyArenas(); }

 protected:
  explicit ChunkedQueue(size_t chunk_bytes) : allocator_(chunk_bytes) {}

  ChunkAllocator& allocator() { return allocator_; }
  const ChunkAllocator& allocator() const { return allocator_; }

 private:
  // PopDue and NextWake, apart from the release of memory.
  virtual size_t TakeDue(Nanos now, absl::Span<Entry> out) = 0;
  virtual Nanos NextWork() = 0;

  ChunkAllocator allocator_;
  bool shrinking_ = false;
};

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_CHUNKED_QUEUE_H_
