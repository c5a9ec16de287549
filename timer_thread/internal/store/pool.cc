#include "timer_thread/internal/store/pool.h"

#include <new>

#include "absl/numeric/bits.h"

namespace timer_thread::internal {
namespace {

constexpr uint32_t kMaxBlocks = kMaxSegments * kBlocksPerSegment;
static_assert(uint64_t{kMaxBlocks} * kTasksPerBlock <= kIndexMask + 1);

constexpr std::align_val_t kAlignment{alignof(Block)};

// Blocks are allocated in slabs of up to a sixteenth of the pool, and at most about 1 MB. This is
// the size of the slab that holds a block; a slab starts at a multiple of its size.
uint32_t SlabSize(uint32_t number) { return std::clamp(absl::bit_floor(number) / 16, 1U, 256U); }

}  // namespace

Pool::~Pool() {
  for (uint32_t number = block_count(); number-- > 0;) {
    Block* last = &block(number);
    last->~Block();
    if (number % SlabSize(number) == 0) ::operator delete(last, kAlignment);
  }
}

Block* Pool::Grow() {
  const uint32_t number = block_count();
  if (number == kMaxBlocks) return nullptr;

  std::unique_ptr<Segment>& segment = segments_[number / kBlocksPerSegment];
  if (segment == nullptr) {
    segment.reset(new (std::nothrow) Segment);
    if (segment == nullptr) return nullptr;
    memory_bytes_.fetch_add(sizeof(Segment));
  }

  void* place = nullptr;
  if (number % SlabSize(number) == 0) {
    const size_t bytes = SlabSize(number) * sizeof(Block);
    place = ::operator new(bytes, kAlignment, std::nothrow);
    if (place == nullptr) return nullptr;
    memory_bytes_.fetch_add(bytes);
  } else {
    place = &block(number - 1) + 1;
  }

  auto* added = new (place) Block;
  added->number = number;
  added->mark = &segment->block_earliest[number % kBlocksPerSegment];
  added->segment_mark = &segment->earliest;
  for (uint32_t i = 0; i < kTasksPerBlock; ++i) {
    added->tasks[i].Initialize(number * kTasksPerBlock + i, first_generation_);
  }
  segment->blocks[number % kBlocksPerSegment] = added;
  segment->block_earliest[number % kBlocksPerSegment].store(kNever);
  block_count_.store(number + 1);
  return added;
}

Nanos Pool::EarliestMark() const {
  Nanos earliest = kNever;
  for (uint32_t first = 0, count = block_count(); first < count; first += kBlocksPerSegment) {
    earliest = std::min(earliest, SegmentOf(first).earliest.load());
  }
  return earliest;
}

uint32_t Pool::DrainMarked(uint32_t from, Nanos horizon, uint32_t budget,
                           absl::FunctionRef<void(Block&)> drain) {
  horizon = std::min(horizon, kNever - 1);
  const uint32_t end = block_count();  // Producers cannot keep this call going by growing the pool.
  for (uint32_t first = from - from % kBlocksPerSegment; first < end; first += kBlocksPerSegment) {
    Segment& segment = SegmentOf(first);
    if (segment.earliest.load() > horizon) continue;
    segment.earliest.store(kNever);
    // Read after that reset, which may have erased the mark of a block that is newer than `end`.
    const uint32_t count = std::min(block_count() - first, kBlocksPerSegment);
    Nanos left = kNever;
    for (uint32_t i = 0; i < count; ++i) {
      const Nanos mark = segment.block_earliest[i].load();
      if (mark > horizon || budget == 0 || first + i < from) {
        left = std::min(left, mark);
        continue;
      }
      segment.block_earliest[i].store(kNever);
      backlog_.fetch_sub(1);
      drain(*segment.blocks[i]);
      if (--budget == 0) from = first + i + 1;
    }
    Lower(segment.earliest, left);
    if (budget == 0) return from;
  }
  return 0;
}

}  // namespace timer_thread::internal
