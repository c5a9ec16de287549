#include "timer_thread/internal/store/pool.h"

#include <algorithm>
#include <new>

#include "absl/numeric/bits.h"
#include "timer_thread/internal/base/pages.h"

namespace timer_thread::internal {
namespace {

constexpr uint32_t kMaxSlabs = kMaxSegments * kSlabsPerSegment;
static_assert(uint64_t{kMaxSlabs} * kTasksPerSlab <= kIndexMask + 1);

// The page in which the allocator keeps its header, before an aligned slab.
constexpr size_t kOverheadPerSlab = 4096;

}  // namespace

Segment::Segment(uint64_t first_generation) {
  // The pointer to the segment publishes both.
  for (auto& generation : first_generations) {
    generation.store(first_generation, std::memory_order_relaxed);
  }
  for (auto& block_mark : block_marks) block_mark.store(kNever, std::memory_order_relaxed);
}

Pool::~Pool() {
  for (const Atomic<Slab*>& slab : first_slabs_) Delete(slab.load());
  for (const Atomic<Segment*>& place : segments_) {
    const Segment* segment = place.load();
    if (segment == nullptr) break;
    for (const Atomic<Slab*>& slab : segment->slabs) Delete(slab.load());
    delete segment;
  }
}

void Pool::Delete(Slab* slab) const {
  if (ranked_) {
    delete static_cast<RankedSlab*>(slab);
  } else {
    delete slab;
  }
}

Pool::Growth Pool::Grow() {
  uint32_t number = slab_count();
  if (number == kMaxSlabs || !EnsureSegment(number / kSlabsPerSegment)) return {false, {}};

  Growth growth;
  Atomic<Slab*>& place = PointerTo(number);
  if (Slab* none = place.load(); none == nullptr) {
    Slab* slab = ranked_ ? new (std::nothrow) RankedSlab : new (std::nothrow) Slab;
    if (slab == nullptr) return {false, {}};
    if (place.compare_exchange_strong(none, slab)) {
      growth.slab = number;
    } else {
      Delete(slab);
    }
  }
  // Whoever gets here first does this, so that nobody waits for the slab's maker.
  slab_count_.compare_exchange_strong(number, number + 1);
  return growth;
}

bool Pool::EnsureSegment(uint32_t number) {
  Segment* none = segments_[number].load();
  if (none != nullptr) return true;
  auto* segment = new (std::nothrow) Segment(first_generation_);
  if (segment == nullptr) return false;
  if (!segments_[number].compare_exchange_strong(none, segment)) delete segment;
  return true;
}

void Pool::Revive(uint32_t number) {
  const Block revived = block(number);
  const uint64_t free_state = first_generation(number).load() << kIndexBits;
  for (uint32_t i = 0; i < kTasksPerBlock; ++i) {
    // Pairs with a census that still takes the block for present, and so learns that it was not.
    revived.states[i].store(free_state, std::memory_order_release);
  }
  ledger(number / kBlocksPerSlab).AddPresent(uint64_t{1} << number % kBlocksPerSlab);
  if (present_blocks_.fetch_add(1) + 1 == kLargePoolBlocks) became_large_.store(true);
}

void Pool::Release(uint32_t slab, uint64_t empty, uint64_t dormant) {
  const uint32_t first_block = slab * kBlocksPerSlab;
  std::array<uint64_t, kBlocksPerSlab> highest = {};
  uint64_t ended = 0;
  ForEachBit(empty, [&](uint32_t i) {
    const Block released = block(first_block + i);
    const uint64_t first = first_generation(first_block + i).load();
    for (uint32_t task = 0; task < kTasksPerBlock; ++task) {
      const uint64_t generation = released.states[task].load() >> kIndexBits;
      ended += generation - first;
      highest[i] = std::max(highest[i], generation);
    }
  });
  ledger(slab).AddReleased(empty, ended);
  ForEachBit(empty, [&](uint32_t i) { first_generation(first_block + i).store(highest[i]); });
  present_blocks_.fetch_sub(CountBits(empty));

  // Each run of neighbouring blocks that has a newly dormant one.
  for (uint64_t left = empty | dormant; left != 0;) {
    const int first = absl::countr_zero(left);
    const int length = absl::countr_one(left >> first);
    const uint64_t run = ~uint64_t{0} >> (64 - length) << first;
    if ((run & empty) != 0) {
      ReleasePagesOf(slab, static_cast<uint32_t>(first), static_cast<uint32_t>(first + length));
    }
    left &= ~run;
  }
}

void Pool::ReleasePagesOf(uint32_t slab, uint32_t first_block, uint32_t end_block) {
  const auto release = [&](auto& per_task) {
    ReleasePages(per_task.data() + size_t{first_block} * kTasksPerBlock,
                 per_task.data() + size_t{end_block} * kTasksPerBlock);
  };
  Slab& memory = SlabAt(slab);
  release(memory.states);
  release(memory.bodies);
  if (ranked_) release(static_cast<RankedSlab&>(memory).ranks);
}

size_t Pool::memory_bytes() const {
  const size_t per_task = kBytesPerTask + (ranked_ ? sizeof(uint64_t) : 0);
  const size_t slabs = slab_count();
  const size_t segments = (slabs + kSlabsPerSegment - 1) / kSlabsPerSegment;
  return per_task * kTasksPerBlock * present_blocks() + slabs * kOverheadPerSlab +
         segments * sizeof(Segment);
}

}  // namespace timer_thread::internal
