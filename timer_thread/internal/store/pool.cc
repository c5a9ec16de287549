#include "timer_thread/internal/store/pool.h"

#include <algorithm>
#include <cassert>
#include <new>

#include "absl/numeric/bits.h"

namespace timer_thread::internal {
namespace {

static_assert(uint64_t{kMaxSegments} * kTasksPerSegment <= kIndexMask + 1);

void Unmap(Segment* segment) {
  const std::unique_ptr<Pages> pages = std::move(segment->pages);
  segment->~Segment();
}

}  // namespace

Pool::~Pool() {
  for (const Atomic<Segment*>& pointer : segments_) {
    Segment* const segment = pointer.load();
    if (segment == nullptr) break;
    Unmap(segment);
  }
}

std::optional<uint32_t> Pool::Grow() {
  for (uint32_t slab = slab_count(); slab < kMaxSegments * kSlabsPerSegment;) {
    if (!EnsureSegment(slab / kSlabsPerSegment)) break;
    if (slab_count_.compare_exchange_strong(slab, slab + 1)) return slab;
  }
  return std::nullopt;
}

// Threads that race each make a segment, and one is kept. So none of them waits for another.
bool Pool::EnsureSegment(uint32_t number) {
  Segment* none = segments_[number].load();
  if (none != nullptr) return true;
  std::unique_ptr<Pages> pages = Pages::Map(sizeof(Segment));
  if (pages == nullptr) return false;
  void* const address = pages->data();
  auto* const segment = new (address) Segment(std::move(pages));
  if (!segments_[number].compare_exchange_strong(none, segment)) Unmap(segment);
  return true;
}

void Pool::Use(Block block) {
  assert(Slab(block).IsLocked());
  if (!block.IsCommitted()) Commit(block);
  Atomic<uint64_t>& used = block.slab_header().recently_used;
  if ((used.load() & block.bit_in_slab()) == 0) used.fetch_or(block.bit_in_slab());
}

void Pool::Commit(Block block) {
  SlabHeader& slab = block.slab_header();
  slab.next_generation = std::max(slab.next_generation, first_generation_);
  block.segment->pages->Use(&block.segment->mark, &slab + 1);
  OnPagesOf(block, 1, &Pages::Use);
  for (uint32_t i = 0; i < kTasksPerBlock; ++i) {
    // Pairs with a GetStats that began before the block was last decommitted. If that finds this
    // task free, it must also see the counts of the timers that ended in it.
    block.states()[i].store(slab.next_generation << kIndexBits, std::memory_order_release);
  }
  slab.committed.fetch_or(block.bit_in_slab());
  committed_blocks_.fetch_add(1);
}

// The caller has locked the slab, and releases the pages afterwards.
void Pool::DecommitIfEmpty(Block block) {
  assert(Slab(block).IsLocked() && block.IsCommitted());
  if (block.FreeTasks() != kAllTasks) return;
  SlabHeader& slab = block.slab_header();
  for (uint32_t i = 0; i < kTasksPerBlock; ++i) {
    slab.next_generation = std::max(slab.next_generation, block.states()[i].load() >> kIndexBits);
  }
  slab.committed.fetch_sub(block.bit_in_slab());
  committed_blocks_.fetch_sub(1);
}

// In here, bit i of a mask stands for block i, or slab i, counted from the start of `first_slab`.
size_t Pool::Trim(uint32_t first_slab) {
  assert(first_slab % kSlabsPerTrim == 0);
  const uint32_t slabs = std::min(kSlabsPerTrim, slab_count() - first_slab);
  const auto block_at = [&](uint32_t i) { return block(first_slab * kBlocksPerSlab + i); };

  size_t occupied = 0;
  uint64_t unused = 0;
  for (uint32_t s = 0; s < slabs; ++s) {
    SlabHeader& header = slab(first_slab + s).header();
    const uint64_t used = header.recently_used.exchange(0) << s * kBlocksPerSlab;
    ForEachBit(header.committed.load() << s * kBlocksPerSlab, [&](uint32_t i) {
      const uint64_t free_tasks = block_at(i).FreeTasks();
      occupied += kTasksPerBlock - CountBits(free_tasks);
      if (free_tasks == kAllTasks) unused |= (uint64_t{1} << i) & ~used;
    });
  }
  if (unused == 0) return occupied;

  // Every slab is locked, if it can be, so that no bucket commits a block on a page that is being
  // released. The versions stay as they are, so each slab stays with its owner.
  uint64_t locked = 0;
  uint64_t decommitted = 0;
  for (uint32_t s = 0; s < slabs; ++s) {
    const Slab trimmed = slab(first_slab + s);
    if (!trimmed.TryLock(trimmed.version())) continue;
    locked |= uint64_t{1} << s;
    for (uint32_t i = s * kBlocksPerSlab; i < (s + 1) * kBlocksPerSlab; ++i) {
      if ((unused >> i & 1) != 0) DecommitIfEmpty(block_at(i));
      if (!block_at(i).IsCommitted()) decommitted |= uint64_t{1} << i;
    }
  }
  // Releases the pages of each run of decommitted blocks that includes one decommitted just now.
  while (decommitted != 0) {
    const uint32_t first = LowestBit(decommitted);
    const auto length = static_cast<uint32_t>(absl::countr_one(decommitted >> first));
    const uint64_t run = ~uint64_t{0} >> (64 - length) << first;
    if ((run & unused) != 0) OnPagesOf(block_at(first), length, &Pages::Release);
    decommitted &= ~run;
  }
  ForEachBit(locked, [&](uint32_t s) { slab(first_slab + s).Unlock(); });
  return occupied;
}

void Pool::OnPagesOf(Block first, uint32_t count, void (Pages::*action)(const void*, const void*)) {
  Segment& segment = *first.segment;
  const auto apply = [&](const auto& per_task) {
    const auto* begin = per_task.data() + first.first_task();
    (*segment.pages.*action)(begin, begin + size_t{count} * kTasksPerBlock);
  };
  apply(segment.states);
  apply(segment.bodies);
  if (has_sequence_numbers_) apply(segment.sequence_numbers);
}

size_t Pool::memory_bytes() const {
  size_t bytes = 0;
  for (uint32_t slab = 0, count = slab_count(); slab < count; slab += kSlabsPerSegment) {
    bytes += SegmentOfSlab(slab).pages->resident_bytes();
  }
  return bytes;
}

}  // namespace timer_thread::internal
