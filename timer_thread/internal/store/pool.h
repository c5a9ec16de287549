// Not public. The memory of a scheduler's tasks. It has no lock.
//
// A task's address stays valid until the pool is destroyed, which is why any id is safe to look up.
// Its page need not stay: a block is either present or dormant, and the pages of dormant blocks go
// back to the system. Their state words then read as zero, which is Free and matches no id. When a
// block is revived, its tasks go on from the highest generation that any of them had reached.

#ifndef TIMER_THREAD_INTERNAL_STORE_POOL_H_
#define TIMER_THREAD_INTERNAL_STORE_POOL_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/store/block.h"

namespace timer_thread::internal {

class Pool {
 public:
  // Every task starts at `first_generation`, which is not 0.
  Pool(uint64_t first_generation, bool ranked)
      : first_generation_(first_generation), ranked_(ranked) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  // Adds a slab, whose blocks are dormant and the caller's. Empty if memory or indexes have run
  // out.
  std::optional<uint32_t> Grow();

  // For the holder of a dormant block.
  void Revive(uint32_t number);

  // Makes the blocks `empty` of a slab dormant. The caller holds them and those in `dormant`, with
  // which they may share pages. One caller at a time.
  void Release(uint32_t slab, uint64_t empty, uint64_t dormant);

  // These two count dormant blocks too.
  uint32_t slab_count() const { return slab_count_.load(); }
  uint32_t block_count() const { return slab_count() * kBlocksPerSlab; }

  uint32_t present_blocks() const { return present_blocks_.load(); }
  bool IsLarge() const { return present_blocks() >= kLargePoolBlocks; }
  size_t memory_bytes() const;

  // For an id that may be anything.
  std::optional<Task> Find(TimerId id) const {
    const uint32_t number = IndexOf(id) / kTasksPerSegment;
    Segment* const segment = number < kMaxSegments ? segments_[number].load() : nullptr;
    return segment != nullptr ? std::optional(segment->task(IndexOf(id))) : std::nullopt;
  }

  // The rest is for what the pool has.

  Segment& SegmentOfSlab(uint32_t slab) const { return *segments_[slab / kSlabsPerSegment].load(); }
  Ledger& ledger(uint32_t slab) const {
    return SegmentOfSlab(slab).ledgers[slab % kSlabsPerSegment];
  }
  Block block(uint32_t number) const { return {&SegmentOfSlab(number / kBlocksPerSlab), number}; }
  Block BlockOf(Task task) const { return block(task.index() / kTasksPerBlock); }
  Task task(uint32_t index) const { return SegmentOfSlab(index / kTasksPerSlab).task(index); }

  // Only in a ranked pool.
  Atomic<uint64_t>& rank(uint32_t index) const {
    return SegmentOfSlab(index / kTasksPerSlab).ranks[index % kTasksPerSegment];
  }

  template <class Visit>
  void ForEachPresentBlock(Visit visit) const {
    for (uint32_t slab = 0, count = slab_count(); slab < count; ++slab) {
      ForEachBit(ledger(slab).Read().present,
                 [&](uint32_t i) { visit(block(slab * kBlocksPerSlab + i)); });
    }
  }

  template <class Visit>
  void ForEachPresentTask(Visit visit) const {
    ForEachPresentBlock([&](Block block) {
      for (uint32_t i = 0; i < kTasksPerBlock; ++i) visit(block.task(i));
    });
  }

 private:
  bool EnsureSegment(uint32_t number);

  // Applies Pages::Use or Pages::Release to `count` blocks of one segment.
  void OnPagesOf(Block first, uint32_t count, void (Pages::*action)(const void*, const void*));

  std::array<Atomic<Segment*>, kMaxSegments> segments_ = {};
  const uint64_t first_generation_;
  const bool ranked_;
  Atomic<uint32_t> slab_count_{0};  // Raised after the slab's segment is in place.
  alignas(64) Atomic<uint32_t> present_blocks_{0};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_POOL_H_
