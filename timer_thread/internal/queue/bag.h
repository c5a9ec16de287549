// Not public. A FIFO of entries, used for a time range of HeapQueue, a slot of a wheel, or a sorted
// run. It is a linked list of chunks, so growth copies nothing.
//
// The chunks belong to the ChunkAllocator that each call is given, and are freed with it. So a Bag
// has no destructor. Copying one acts as a move: do not use the original afterwards.

#ifndef TIMER_THREAD_INTERNAL_QUEUE_BAG_H_
#define TIMER_THREAD_INTERNAL_QUEUE_BAG_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

#include "timer_thread/internal/queue/chunk_allocator.h"
#include "timer_thread/internal/queue/queue.h"

namespace timer_thread::queue {

class Bag {
  static constexpr uint32_t kChunkEntries = 23;  // With `next` and its header, 384 bytes.

  struct Chunk {
    Chunk* next;
    std::array<Entry, kChunkEntries> entries;
  };

 public:
  static constexpr size_t kChunkBytes = (sizeof(Chunk) + 7) / 8 * 8;

  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }

  // Both cover every entry that has been pushed since the bag was last empty, even a removed one.
  Nanos earliest() const { return empty() ? kNever : earliest_; }
  bool has_one_deadline() const { return has_one_deadline_; }

  const Entry& front() const { return first_->entries[begin_]; }

  void Push(Entry entry, ChunkAllocator& allocator) {
    if (empty()) {
      first_ = last_ = new (allocator.Allocate()) Chunk;
      begin_ = end_ = 0;
      earliest_ = entry.deadline;
      has_one_deadline_ = true;
    } else if (end_ == kChunkEntries) {
      last_ = last_->next = new (allocator.Allocate()) Chunk;
      end_ = 0;
    }
    last_->entries[end_++] = entry;
    ++size_;
    has_one_deadline_ &= entry.deadline == earliest_;
    earliest_ = std::min(earliest_, entry.deadline);
  }

  Entry Pop(ChunkAllocator& allocator) {
    const Entry entry = first_->entries[begin_++];
    if (--size_ == 0) {
      allocator.Free(first_);
      unswept_ = 0;
    } else if (begin_ == kChunkEntries) {
      allocator.Free(std::exchange(first_, first_->next));
      begin_ = 0;
      if (first_ != last_) Prefetch(first_->next);
    }
    return entry;
  }

  // Drops stale entries. It decrements `budget` for each entry that it looks at, and `total` for
  // each that it drops. True when it has been through the whole bag. Live entries are pushed again,
  // which moves them out of arenas that are nearly empty.
  bool Sweep(const IsStale& is_stale, ChunkAllocator& allocator, size_t& budget, size_t& total) {
    if (unswept_ == 0 || unswept_ > size_) unswept_ = size_;
    for (; unswept_ > 0; --budget) {
      if (budget == 0) return false;
      --unswept_;
      const Entry entry = Pop(allocator);
      if (is_stale(entry.ticket)) {
        --total;
      } else {
        Push(entry, allocator);
      }
    }
    return true;
  }

 private:
  // The chunks of a large bag lie far apart, so the hardware cannot foresee the next one.
  static void Prefetch(const Chunk* chunk) {
    for (size_t i = 0; i < kChunkEntries; i += 4) __builtin_prefetch(&chunk->entries[i]);
  }

  Chunk* first_ = nullptr;
  Chunk* last_ = nullptr;
  Nanos earliest_ = 0;
  uint32_t size_ = 0;
  uint32_t unswept_ = 0;  // What the present sweep has yet to look at; 0 between sweeps.
  uint16_t begin_ = 0;    // In the first chunk.
  uint16_t end_ = 0;      // In the last chunk.
  bool has_one_deadline_ = true;
};

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_BAG_H_
