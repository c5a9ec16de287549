#include "timer_thread/internal/pool.h"

#include <sys/mman.h>

#include <new>

#include "absl/numeric/bits.h"

namespace timer_thread::internal {
namespace {

constexpr uint32_t kMaxBlocks = kMaxSegments * kBlocksPerSegment;
static_assert(uint64_t{kMaxBlocks} * kTasksPerBlock <= kIndexMask + 1);

// Blocks are allocated in slabs: of up to a sixteenth of the pool at first, and from 65,536 tasks
// on of about 4 MB. Those ask for huge pages, since each cancel in a large pool would miss the TLB.
constexpr uint32_t kHugeSlab = 1024;
constexpr size_t kHugePage = size_t{2} << 20;

// Of the slab that holds a block. A slab starts at a multiple of its size.
uint32_t SlabSize(uint32_t number) {
  return number >= kHugeSlab ? kHugeSlab : std::max(absl::bit_floor(number) / 16, 1U);
}

std::align_val_t SlabAlignment(uint32_t number) {
  return std::align_val_t{number >= kHugeSlab ? kHugePage : alignof(Block)};
}

}  // namespace

Pool::~Pool() {
  for (uint32_t number = block_count(); number-- > 0;) {
    Block* last = &block(number);
    last->~Block();
    if (number % SlabSize(number) == 0) ::operator delete(last, SlabAlignment(number));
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
    place = ::operator new(bytes, SlabAlignment(number), std::nothrow);
    if (place == nullptr) return nullptr;
#ifdef MADV_HUGEPAGE
    if (number >= kHugeSlab) madvise(place, bytes, MADV_HUGEPAGE);
#endif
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
