// Not public. A queue whose entries live in allocator. This class gives their memory back, and
// leaves the ordering to the one that derives from it.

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
    allocator_.SetNow(now);
    const size_t count = TakeDue(now, out);
    // Due entries come first.
    if (count == 0 && allocator_.release_at() <= now && NextWork() > now) allocator_.ReleaseStep();
    return count;
  }

  Nanos NextWake() final {
    const Nanos work = NextWork();  // It may empty an arena.
    return std::min(work, allocator_.release_at());
  }

  void Shrink() override { allocator_.ReleaseStep(); }

 protected:
  explicit ChunkedQueue(size_t chunk_bytes) : allocator_(chunk_bytes) {}

  ChunkAllocator& allocator() { return allocator_; }
  const ChunkAllocator& allocator() const { return allocator_; }

 private:
  // PopDue and NextWake, but for the release of memory.
  virtual size_t TakeDue(Nanos now, absl::Span<Entry> out) = 0;
  virtual Nanos NextWork() = 0;

  ChunkAllocator allocator_;
};

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_CHUNKED_QUEUE_H_
