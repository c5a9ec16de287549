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

#include "absl/base/optimization.h"
#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/store/block.h"
#include "timer_thread/internal/store/geometry.h"
#include "timer_thread/internal/store/ledger.h"

namespace timer_thread::internal {

inline constexpr uint32_t kTasksPerSlab = kTasksPerBlock * kBlocksPerSlab;
inline constexpr uint32_t kBlocksPerSegment = kBlocksPerSlab * kSlabsPerSegment;
inline constexpr uint64_t kAllBlocksOfSlab = ~uint64_t{0} >> (64 - kBlocksPerSlab);

// One allocation of tasks.
struct alignas(4096) Slab {
  Task task(uint32_t index) {
    return {states[index % kTasksPerSlab], bodies[index % kTasksPerSlab], index};
  }

  std::array<StateWord, kTasksPerSlab> states = {};
  std::array<Body, kTasksPerSlab> bodies;
};

// On virtual time each task also has a rank, which orders timers that share a deadline.
struct RankedSlab : Slab {
  std::array<Atomic<uint64_t>, kTasksPerSlab> ranks;
};

// What is known about a run of slabs. It stays in memory: 0.4% of what it describes.
struct Segment {
  using BlockSets = std::array<Atomic<uint64_t>, kSlabsPerSegment>;  // A word for each slab.

  explicit Segment(uint64_t first_generation);

  // The pool's.
  std::array<Atomic<Slab*>, kSlabsPerSegment> slabs = {};  // Unused for the pool's first slabs.
  alignas(64) std::array<Ledger, kSlabsPerSegment> ledgers;
  std::array<Atomic<uint64_t>, kBlocksPerSegment> first_generations;  // Since or at its revival.

  // The depot's.
  alignas(64) BlockSets crowded = {};
  BlockSets roomy = {};
  BlockSets dormant = {};
  BlockSets used = {};

  // The wake-up protocol's.
  alignas(64) Atomic<Nanos> mark{kNever};
  alignas(64) std::array<Atomic<Nanos>, kBlocksPerSegment> block_marks;
};

class Pool {
 public:
  // Every task starts at `first_generation`, which is not 0.
  Pool(uint64_t first_generation, bool ranked)
      : first_generation_(first_generation), ranked_(ranked) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  struct Growth {
    bool possible = true;          // False if memory or indexes have run out.
    std::optional<uint32_t> slab;  // Its blocks are dormant, and the caller's.
  };

  // Adds a slab, unless another thread does so first.
  Growth Grow();

  // For the holder of a dormant block.
  void Revive(uint32_t number);

  // Makes the blocks `empty` of a slab dormant. The caller holds them and those in `dormant`, with
  // which they may share pages. One caller at a time.
  void Release(uint32_t slab, uint64_t empty, uint64_t dormant);

  // These three count dormant blocks too.
  uint32_t slab_count() const { return slab_count_.load(); }
  uint32_t block_count() const { return slab_count() * kBlocksPerSlab; }
  bool Has(uint32_t index) const { return index / kTasksPerSlab < slab_count(); }

  uint32_t present_blocks() const { return present_blocks_.load(); }
  size_t memory_bytes() const;

  bool IsLarge() const { return present_blocks() >= kLargePoolBlocks; }

  // True once for each time that the pool has become large.
  bool TakeNewsOfGrowth() { return became_large_.load() && became_large_.exchange(false); }

  Segment& segment(uint32_t number) const { return *segments_[number].load(); }
  Segment& SegmentOfSlab(uint32_t slab) const { return segment(slab / kSlabsPerSegment); }
  Segment& SegmentOfBlock(uint32_t number) const { return segment(number / kBlocksPerSegment); }
  Ledger& ledger(uint32_t slab) const {
    return SegmentOfSlab(slab).ledgers[slab % kSlabsPerSegment];
  }

  Slab& SlabOf(uint32_t index) const { return SlabAt(index / kTasksPerSlab); }
  Task task(uint32_t index) const { return SlabOf(index).task(index); }

  // For an index that may be anything: its slab, or null. It may return a slab before Has
  // counts it; such a slab has no timers.
  Slab* FindSlab(uint32_t index) const {
    const uint32_t slab = index / kTasksPerSlab;
    if (ABSL_PREDICT_TRUE(slab < kFirstSlabs)) return first_slabs_[slab].load();
    return Has(index) ? &SlabOf(index) : nullptr;
  }

  Block block(uint32_t number) const {
    Segment& segment = SegmentOfBlock(number);
    Slab& slab = SlabAt(number / kBlocksPerSlab);
    const uint32_t first = number % kBlocksPerSlab * kTasksPerBlock;
    return {&slab.states[first], &slab.bodies[first], number * kTasksPerBlock,
            &segment.block_marks[number % kBlocksPerSegment], &segment.mark};
  }

  Atomic<uint64_t>& first_generation(uint32_t number) const {
    return SegmentOfBlock(number).first_generations[number % kBlocksPerSegment];
  }

  // Only in a ranked pool.
  Atomic<uint64_t>& rank(uint32_t index) const {
    return static_cast<RankedSlab&>(SlabAt(index / kTasksPerSlab)).ranks[index % kTasksPerSlab];
  }

  template <class Visit>
  void ForEachPresentBlock(uint32_t slab, Visit visit) const {
    ForEachBit(ledger(slab).Read().present,
               [&](uint32_t i) { visit(block(slab * kBlocksPerSlab + i)); });
  }

  template <class Visit>
  void ForEachPresentTask(Visit visit) const {
    for (uint32_t slab = 0, count = slab_count(); slab < count; ++slab) {
      ForEachPresentBlock(slab, [&](const Block& block) {
        for (uint32_t i = 0; i < kTasksPerBlock; ++i) visit(block.task(i));
      });
    }
  }

 private:
  Atomic<Slab*>& PointerTo(uint32_t slab) const {
    if (ABSL_PREDICT_TRUE(slab < kFirstSlabs)) return first_slabs_[slab];
    return SegmentOfSlab(slab).slabs[slab % kSlabsPerSegment];
  }
  Slab& SlabAt(uint32_t slab) const { return *PointerTo(slab).load(); }

  bool EnsureSegment(uint32_t number);
  void Delete(Slab* slab) const;
  void ReleasePagesOf(uint32_t slab, uint32_t first_block, uint32_t end_block);

  const uint64_t first_generation_;
  const bool ranked_;

  Atomic<uint32_t> slab_count_{0};  // Raised after the slab and its segment are in place.
  mutable std::array<Atomic<Slab*>, kFirstSlabs> first_slabs_ = {};
  std::array<Atomic<Segment*>, kMaxSegments> segments_ = {};

  alignas(64) Atomic<uint32_t> present_blocks_{0};
  alignas(64) Atomic<bool> became_large_{false};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_POOL_H_
