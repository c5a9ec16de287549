// Not public. The memory of a queue: small chunks of one size, allocated from larger arenas.
//
// Small chunks that went back to malloc would stay resident in its free lists, so each arena is a
// mapping of its own. Arenas become empty while timers fire, which is a bad time for a system call.
// So an empty arena is kept for reuse until ReleaseEmptyArenas.

#ifndef TIMER_THREAD_INTERNAL_QUEUE_CHUNK_ALLOCATOR_H_
#define TIMER_THREAD_INTERNAL_QUEUE_CHUNK_ALLOCATOR_H_

#include <cstddef>
#include <cstdint>
#include <list>

namespace timer_thread::queue {

class ChunkAllocator {
 public:
  // `chunk_bytes` is a multiple of 8, and at most 1,000. Chunks are aligned for a uint64_t.
  explicit ChunkAllocator(size_t chunk_bytes) : stride_(sizeof(Header) + chunk_bytes) {}
  ChunkAllocator(const ChunkAllocator&) = delete;
  ChunkAllocator& operator=(const ChunkAllocator&) = delete;

  void* Allocate();
  void Free(void* chunk);

  // Unmaps empty arenas, until none is left or at least `bytes` have gone.
  void ReleaseEmptyArenas(size_t bytes);

  size_t memory_bytes() const { return bytes_; }

 private:
  struct Arena;
  using List = std::list<Arena>;

  // Precedes each chunk.
  union Header {
    Arena* arena;       // While the chunk is in use.
    Header* next_free;  // Otherwise.
    uint64_t alignment;
  };

  struct Arena {
    explicit Arena(size_t size);
    Arena(const Arena&) = delete;
    Arena& operator=(const Arena&) = delete;
    ~Arena();

    std::byte* const memory;
    const size_t bytes;
    size_t touched_bytes = 0;  // Grows a chunk at a time, when the free list is empty.
    size_t chunks_in_use = 0;
    Header* first_free = nullptr;
    List::iterator position;
  };

  bool IsFull(const Arena& arena) const {
    return arena.first_free == nullptr && arena.touched_bytes + stride_ > arena.bytes;
  }
  void AddPartialArena();

  const size_t stride_;
  List partial_;  // The first is filled first, so that the others can become empty.
  List full_;
  List empty_;
  size_t bytes_ = 0;
};

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_CHUNK_ALLOCATOR_H_
