#include "timer_thread/internal/store/pool.h"

#include <algorithm>
#include <cassert>

#include "absl/numeric/bits.h"

namespace timer_thread::internal {

static_assert(uint64_t{kMaxSegments} * kTasksPerSegment <= kIndexMask + 1);

Pool::~Pool() {
  for (const Atomic<Segment*>& place : segments_) {
    Segment* const segment = place.load();
    if (segment == nullptr) break;
    Segment::Delete(segment);
  }
}

std::optional<uint32_t> Pool::Grow() {
  for (uint32_t slab = slab_count(); slab < kMaxSegments * kSlabsPerSegment;) {
    if (!EnsureSegment(slab / kSlabsPerSegment)) break;
    if (slab_count_.compare_exchange_strong(slab, slab + 1)) return slab;
  }
  return std::nullopt;
}

// Threads that race each make one, so that nobody waits for another.
bool Pool::EnsureSegment(uint32_t number) {
  Segment* none = segments_[number].load();
  if (none != nullptr) return true;
  Segment* const segment = Segment::New(first_generation_);
  if (segment == nullptr) return false;
  if (!segments_[number].compare_exchange_strong(none, segment)) Segment::Delete(segment);
  return true;
}

void Pool::Revive(uint32_t number) {
  const Block revived = block(number);
  OnPagesOf(revived, 1, &Pages::Use);
  const uint64_t free_state = revived.first_generation().load() << kIndexBits;
  for (uint32_t i = 0; i < kTasksPerBlock; ++i) {
    // Pairs with a census that still takes the block for present, and so learns that it was not.
    revived.states()[i].store(free_state, std::memory_order_release);
  }
  ledger(number / kBlocksPerSlab).AddPresent(BitOfBlock(number));
  present_blocks_.fetch_add(1);
}

void Pool::Release(uint32_t slab, uint64_t empty, uint64_t dormant) {
  assert((empty & dormant) == 0);
  const auto block_at = [&](uint32_t i) { return block(slab * kBlocksPerSlab + i); };
  std::array<uint64_t, kBlocksPerSlab> highest = {};
  uint64_t ended = 0;
  ForEachBit(empty, [&](uint32_t i) {
    const Block released = block_at(i);
    const uint64_t first = released.first_generation().load();
    for (uint32_t task = 0; task < kTasksPerBlock; ++task) {
      const uint64_t state = released.states()[task].load();
      assert(task_state::CanBeArmed(state) && state >> kIndexBits >= first);
      ended += (state >> kIndexBits) - first;
      highest[i] = std::max(highest[i], state >> kIndexBits);
    }
  });
  ledger(slab).AddReleased(empty, ended);
  ForEachBit(empty, [&](uint32_t i) { block_at(i).first_generation().store(highest[i]); });
  present_blocks_.fetch_sub(CountBits(empty));

  // Each run of neighbouring blocks that has a newly dormant one.
  for (uint64_t left = empty | dormant; left != 0;) {
    const uint32_t first = LowestBit(left);
    const auto length = static_cast<uint32_t>(absl::countr_one(left >> first));
    const uint64_t run = ~uint64_t{0} >> (64 - length) << first;
    if ((run & empty) != 0) OnPagesOf(block_at(first), length, &Pages::Release);
    left &= ~run;
  }
}

void Pool::OnPagesOf(Block first, uint32_t count, void (Pages::*action)(const void*, const void*)) {
  Segment& segment = *first.segment;
  const auto apply = [&](const auto& per_task) {
    const auto* begin = per_task.data() + first.first_task();
    (*segment.pages.*action)(begin, begin + size_t{count} * kTasksPerBlock);
  };
  apply(segment.states);
  apply(segment.bodies);
  if (ranked_) apply(segment.ranks);
}

size_t Pool::memory_bytes() const {
  size_t bytes = 0;
  for (uint32_t slab = 0, count = slab_count(); slab < count; slab += kSlabsPerSegment) {
    bytes += SegmentOfSlab(slab).pages->resident_bytes();
  }
  return bytes;
}

}  // namespace timer_thread::internal
