// Not public. The memory of a queue: small chunks of one size, cut from larger allocator.
//
// Small chunks that went back to malloc would stay resident, in its free lists. An arena is a
// mapping of its own. To unmap it takes a system call, so that is not done as it empties, which is
// while timers fire: empty arenas are kept as spares, and released later.

#ifndef TIMER_THREAD_INTERNAL_QUEUE_CHUNK_ALLOCATOR_H_
#define TIMER_THREAD_INTERNAL_QUEUE_CHUNK_ALLOCATOR_H_

#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>

#include "timer_thread/internal/base/pages.h"
#include "timer_thread/internal/queue/entry.h"

namespace timer_thread::queue {

class ChunkAllocator {
 public:
  // Spares that exceed kKeptBytes for kKeptFor are all released. So a small queue never asks for a
  // wake-up, and a load that comes back within seconds finds its memory still there.
  static constexpr size_t kKeptBytes = size_t{4} << 20;
  static constexpr Nanos kKeptFor = 5 * internal::kSecond;

  // The most that one call releases, give or take an arena. A pass may make several such calls, and
  // must stay short.
  static constexpr size_t kStepBytes = size_t{256} << 10;

  // `chunk_bytes` is a multiple of 8, and at most 1,000. Chunks are aligned for a uint64_t.
  explicit ChunkAllocator(size_t chunk_bytes) : stride_(sizeof(Header) + chunk_bytes) {}
  ChunkAllocator(const ChunkAllocator&) = delete;
  ChunkAllocator& operator=(const ChunkAllocator&) = delete;

  void* Allocate();
  void Free(void* chunk);

  // Tells the time, which Free needs to plan a release.
  void SetNow(Nanos now) { now_ = now; }

  // When to call ReleaseStep, or kNever.
  Nanos release_at() const { return release_at_; }

  // Releases some spares. If others are left, release_at() is now.
  void ReleaseStep();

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

    const std::unique_ptr<internal::Pages> pages;
    std::byte* const memory;
    const size_t bytes;
    size_t cut_bytes = 0;  // Chunks are cut on demand, so that the rest stays untouched.
    size_t chunks_in_use = 0;
    Header* first_free = nullptr;
    List::iterator place;
  };

  bool IsFull(const Arena& arena) const {
    return arena.first_free == nullptr && arena.cut_bytes + stride_ > arena.bytes;
  }
  void OpenArena();

  const size_t stride_;
  List open_;  // In use, with room. The first is filled first, so that the others can empty.
  List full_;
  List spare_;
  size_t bytes_ = 0;
  size_t spare_bytes_ = 0;
  Nanos now_ = 0;
  Nanos release_at_ = kNever;
};

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_CHUNK_ALLOCATOR_H_
