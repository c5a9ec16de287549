// Not public. The memory of a scheduler's tasks. No call waits for another thread.
//
// A task's address stays valid until the pool is destroyed, so it is safe to look up any id. But
// only committed blocks have memory behind them. The state words of a decommitted block are free
// ones, or read as zero, and so match no id. When the block is committed again, its tasks start at
// a generation that none of them has used, so no id is issued twice.

#ifndef TIMER_THREAD_INTERNAL_STORE_POOL_H_
#define TIMER_THREAD_INTERNAL_STORE_POOL_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/store/slab.h"

namespace timer_thread::internal {

class Pool {
 public:
  // Trim takes this many slabs at once, because a page may be larger than a slab.
  static constexpr uint32_t kSlabsPerTrim = std::min(64 / kBlocksPerSlab, kSlabsPerSegment);

  // Every task starts at `first_generation`, which is not 0.
  Pool(uint64_t first_generation, bool has_sequence_numbers)
      : first_generation_(first_generation), has_sequence_numbers_(has_sequence_numbers) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  // Adds a slab, unlocked and decommitted, and returns its number. Empty if memory or task indexes
  // have run out.
  std::optional<uint32_t> Grow();

  // For a bucket that is about to arm tasks in `block`, and has locked its slab. It commits the
  // block if need be, and keeps the next Trim from decommitting it.
  void Use(Block block);

  // Decommits the blocks of kSlabsPerTrim slabs that are empty, and that no bucket has used since
  // the previous call for those slabs. Returns how many tasks it found occupied.
  size_t Trim(uint32_t first_slab);

  // These two count decommitted memory too.
  uint32_t slab_count() const { return slab_count_.load(); }
  uint32_t block_count() const { return slab_count() * kBlocksPerSlab; }

  uint32_t committed_blocks() const { return committed_blocks_.load(); }
  bool IsLarge() const { return committed_blocks() >= kLargePoolBlocks; }
  size_t memory_bytes() const;

  // True if fewer blocks keep 4 MB resident. One that has no committed neighbour has up to three
  // pages to itself.
  bool IsScattered() const {
    return committed_blocks() * 3 >= kLargePoolBlocks && memory_bytes() > size_t{4} << 20;
  }

  // `id` may have any value.
  std::optional<Task> Find(TimerId id) const {
    const uint32_t number = IndexOf(id) / kTasksPerSegment;
    Segment* const segment = number < kMaxSegments ? segments_[number].load() : nullptr;
    return segment != nullptr ? std::optional(segment->task(IndexOf(id))) : std::nullopt;
  }

  // For the rest, the number or index must be within the pool.

  Segment& SegmentOfSlab(uint32_t slab) const { return *segments_[slab / kSlabsPerSegment].load(); }
  Slab slab(uint32_t number) const { return Slab(block(number * kBlocksPerSlab)); }
  Block block(uint32_t number) const { return {&SegmentOfSlab(number / kBlocksPerSlab), number}; }
  Block BlockOf(Task task) const { return block(task.index() / kTasksPerBlock); }
  Task task(uint32_t index) const { return SegmentOfSlab(index / kTasksPerSlab).task(index); }

  // Only in a pool that has sequence numbers.
  Atomic<uint64_t>& sequence_number(uint32_t index) const {
    return SegmentOfSlab(index / kTasksPerSlab).sequence_numbers[index % kTasksPerSegment];
  }

  template <class Visit>
  void ForEachCommittedBlock(Visit visit) const {
    for (uint32_t number = 0, count = slab_count(); number < count; ++number) {
      const Slab visited = slab(number);
      ForEachBit(visited.header().committed.load(), [&](uint32_t i) { visit(visited.block(i)); });
    }
  }

  template <class Visit>
  void ForEachCommittedTask(Visit visit) const {
    ForEachCommittedBlock([&](Block block) {
      for (uint32_t i = 0; i < kTasksPerBlock; ++i) visit(block.task(i));
    });
  }

 private:
  bool EnsureSegment(uint32_t number);
  void Commit(Block block);
  void DecommitIfEmpty(Block block);

  // Applies Pages::Use or Pages::Release to `count` neighbouring blocks of one segment.
  void OnPagesOf(Block first, uint32_t count, void (Pages::*action)(const void*, const void*));

  std::array<Atomic<Segment*>, kMaxSegments> segments_ = {};
  const uint64_t first_generation_;
  const bool has_sequence_numbers_;
  Atomic<uint32_t> slab_count_{0};  // Raised after the slab's segment is in place.
  alignas(64) Atomic<uint32_t> committed_blocks_{0};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_POOL_H_
