#include "timer_thread/internal/engine/wakeup.h"

#include <algorithm>
#include <cassert>

namespace timer_thread::internal {

// Returns the number of marked blocks if this one has just joined them, otherwise 0.
uint32_t Wakeup::MarkBlock(Block block, Nanos time) {
  assert(time != kAwake);
  const bool joined = time != kNever && Lower(block.mark(), time) == kNever;
  return joined ? marked_blocks_.fetch_add(1) + 1 : 0;
}

// Now and then it summons the driver, who made its plan for a smaller backlog.
bool Wakeup::MarkAndCheckBacklog(Block block, Nanos deadline) {
  const uint32_t marked_blocks = MarkBlock(block, deadline);
  return marked_blocks != 0 && marked_blocks % Planner::kBacklogStep == 0 && Summon();
}

bool Wakeup::Summon() {
  summoned_.store(true);
  return waker_->NeedsRing();
}

void Wakeup::Awaken() {  // D1.
  alarm_.store(kAwake);
  if (summoned()) summoned_.store(false);
}

std::optional<uint32_t> Wakeup::DrainMarked(uint32_t first_block, Nanos horizon,
                                            absl::FunctionRef<bool()> may_go_on,
                                            absl::FunctionRef<Nanos(Block)> drain) {
  horizon = std::min(horizon, kNever - 1);
  std::optional<uint32_t> left_out;
  const uint32_t end_block = pool_.block_count();
  for (uint32_t start = first_block - first_block % kBlocksPerSegment;
       start < end_block && !left_out; start += kBlocksPerSegment) {
    Segment& segment = *pool_.block(start).segment;
    if (segment.mark.load() > horizon) continue;
    segment.mark.store(kNever);  // D2.
    Nanos earliest = kNever;
    // Counted after D2, which may have erased the mark of a block that is new.
    const uint32_t end = std::min(pool_.block_count(), start + kBlocksPerSegment);
    for (Block block = {&segment, start}; block.number < end; ++block.number) {
      Nanos mark = block.mark().load();
      const bool near = mark <= horizon && block.number >= first_block && !left_out;
      if (near && may_go_on()) {
        [[maybe_unused]] const Nanos reset = block.mark().exchange(kNever);  // D3.
        assert(reset <= mark);  // Only the driver raises a mark.
        marked_blocks_.fetch_sub(1);
        mark = drain(block);  // D4.
        MarkBlock(block, mark);
      } else if (near) {
        left_out = block.number;
      }
      earliest = std::min(earliest, mark);
    }
    Lower(segment.mark, earliest);
  }
  return left_out;
}

void Wakeup::MarkAgain(Block block, Nanos deadline) {
  MarkBlock(block, deadline);
  Lower(block.segment->mark, deadline);
}

void Wakeup::Plan(Nanos time, Nanos now) {            // D5.
  planned_at_.store(now, std::memory_order_relaxed);  // The next store publishes it.
  alarm_.store(std::min(time, EarliestMark()));
}

Nanos Wakeup::NextPass() const {  // D6.
  const Nanos alarm = alarm_.load();
  return std::min(alarm, summoned() ? kLongAgo : EarliestMark());
}

void Wakeup::Dismiss() {
  Hush();
  waker_->Dismiss();
}

Nanos Wakeup::EarliestMark() const {
  Nanos earliest = kNever;
  for (uint32_t slab = 0, end = pool_.slab_count(); slab < end; slab += kSlabsPerSegment) {
    earliest = std::min(earliest, pool_.SegmentOfSlab(slab).mark.load());
  }
  return earliest;
}

}  // namespace timer_thread::internal
