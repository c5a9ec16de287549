// Not public. A set of blocks, with no lock. Whoever takes a block off a shelf holds it.

#ifndef TIMER_THREAD_INTERNAL_STORE_SHELF_H_
#define TIMER_THREAD_INTERNAL_STORE_SHELF_H_

#include <array>
#include <cstdint>

#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/store/pool.h"

namespace timer_thread::internal {

// A bit for each block, in its segment, and here a bit for each segment that may have any. The
// methods that take a slab work on a set of its blocks.
class Shelf {
 public:
  Shelf(Pool& pool, Segment::BlockSets Segment::*sets) : pool_(pool), sets_(sets) {}

  uint64_t Peek(uint32_t slab) const { return SetOf(slab).load(); }
  void Put(uint32_t slab, uint64_t blocks);

  // Returns those of `blocks` that were there.
  uint64_t Take(uint32_t slab, uint64_t blocks) {
    return blocks == 0 ? 0 : SetOf(slab).fetch_and(~blocks) & blocks;
  }

  void PutOne(uint32_t number) { Put(number / kBlocksPerSlab, BitOfBlock(number)); }
  bool TakeOne(uint32_t number) { return Take(number / kBlocksPerSlab, BitOfBlock(number)) != 0; }

  // The first block from number `from` on, or kNoBlock. While another thread is in this call, it
  // may overlook one segment, until the next Put there.
  uint32_t Find(uint32_t from);

  // The block with the lowest number, or kNoBlock.
  uint32_t TakeLowest();

 private:
  Atomic<uint64_t>& SetOf(uint32_t slab) const {
    return (pool_.SegmentOfSlab(slab).*sets_)[slab % kSlabsPerSegment];
  }

  uint32_t FindInSegment(uint32_t from) const;
  void FlagSegment(uint32_t segment);

  Pool& pool_;
  Segment::BlockSets Segment::*const sets_;
  alignas(64) std::array<Atomic<uint64_t>, (kMaxSegments + 63) / 64> segments_ = {};
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_SHELF_H_
