#include "timer_thread/internal/store/shelf.h"

#include <algorithm>
#include <cassert>

namespace timer_thread::internal {

void Shelf::Put(uint32_t slab, uint64_t blocks) {
  if (blocks == 0) return;
  [[maybe_unused]] const uint64_t before = SetOf(slab).fetch_or(blocks);
  assert((before & blocks) == 0);  // The caller was their only holder.
  FlagSegment(slab / kSlabsPerSegment);
}

void Shelf::FlagSegment(uint32_t segment) {
  const uint64_t bit = uint64_t{1} << segment % 64;
  if ((segments_[segment / 64].load() & bit) == 0) segments_[segment / 64].fetch_or(bit);
}

uint32_t Shelf::Find(uint32_t from) {
  for (const uint32_t end = pool_.block_count(); from < end;) {
    uint32_t segment = from / kBlocksPerSegment;
    const uint64_t flagged = segments_[segment / 64].load() >> segment % 64;
    if (flagged == 0) {
      from = (segment / 64 + 1) * 64 * kBlocksPerSegment;
      continue;
    }
    segment += LowestBit(flagged);
    const uint32_t first = segment * kBlocksPerSegment;
    if (const uint32_t found = FindInSegment(std::max(from, first)); found != kNoBlock) {
      return found;
    }
    if (from <= first) {
      segments_[segment / 64].fetch_and(~(uint64_t{1} << segment % 64));
      // A Put that came after the search may have seen the flag still set.
      if (const uint32_t found = FindInSegment(first); found != kNoBlock) {
        FlagSegment(segment);
        return found;
      }
    }
    from = first + kBlocksPerSegment;
  }
  return kNoBlock;
}

uint32_t Shelf::FindInSegment(uint32_t from) const {
  const Segment::BlockSets& sets = pool_.SegmentOfSlab(from / kBlocksPerSlab).*sets_;
  const uint32_t first = from - from % kBlocksPerSegment;
  uint64_t wanted = ~uint64_t{0} << from % kBlocksPerSlab;
  for (uint32_t slab = (from - first) / kBlocksPerSlab; slab < kSlabsPerSegment; ++slab) {
    const uint64_t found = sets[slab].load() & wanted;
    if (found != 0) return first + slab * kBlocksPerSlab + LowestBit(found);
    wanted = ~uint64_t{0};
  }
  return kNoBlock;
}

uint32_t Shelf::TakeLowest() {
  uint32_t number = Find(0);
  while (number != kNoBlock && !TakeOne(number)) number = Find(number);
  return number;
}

}  // namespace timer_thread::internal
