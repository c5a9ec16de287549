#include "timer_thread/internal/engine/wakeup.h"

#include <algorithm>
#include <cassert>

namespace timer_thread::internal {

// Returns the number of marked blocks if this one has just joined them, otherwise 0.
uint32_t Wakeup::MarkBlock(Block block, Nanos time) {
  assert(time != kAwake);
  const bool joined = time != kNever && block.mark().LowerTo(time) == kNever;
  return joined ? marked_blocks_.fetch_add(1) + 1 : 0;
}

bool Wakeup::MarkAndCheckBacklog(Block block, Nanos deadline) {
  const uint32_t marked_blocks = MarkBlock(block, deadline);
  return marked_blocks != 0 && marked_blocks % kBacklogStep == 0 && RequestPass();
}

bool Wakeup::RequestPass() {
  pass_requested_.store(true);
  return waker_->NeedsWake(Waker::kUrgent);
}

void Wakeup::ClearPlan() {  // D1.
  plan_.store(kAwake);
  if (pass_requested()) pass_requested_.store(false);
}

std::optional<uint32_t> Wakeup::DrainMarked(uint32_t first_block, Nanos horizon,
                                            absl::FunctionRef<bool()> may_go_on,
                                            absl::FunctionRef<Nanos(Block)> drain) {
  horizon = std::min(horizon, kNever - 1);
  std::optional<uint32_t> stopped_at;
  const uint32_t end_block = pool_.block_count();
  for (uint32_t start = first_block - first_block % kBlocksPerSegment;
       start < end_block && !stopped_at; start += kBlocksPerSegment) {
    Segment& segment = *pool_.block(start).segment;
    if (segment.mark.Get() > horizon) continue;
    segment.mark.Reset();  // D2.
    Nanos earliest = kNever;
    // The blocks are counted again after D2, which may have erased the mark of a new one.
    const uint32_t end = std::min(pool_.block_count(), start + kBlocksPerSegment);
    for (Block block = {&segment, start}; block.number < end; ++block.number) {
      Nanos mark = block.mark().Get();
      const bool near = mark <= horizon && block.number >= first_block && !stopped_at;
      if (near && may_go_on()) {
        [[maybe_unused]] const Nanos reset = block.mark().Reset();  // D3.
        assert(reset <= mark);  // Only the driver raises a mark.
        marked_blocks_.fetch_sub(1);
        mark = drain(block);  // D4.
        MarkBlock(block, mark);
      } else if (near) {
        stopped_at = block.number;
      }
      earliest = std::min(earliest, mark);
    }
    segment.mark.LowerTo(earliest);
  }
  return stopped_at;
}

void Wakeup::MarkAgain(Block block, Nanos deadline) {
  MarkBlock(block, deadline);
  block.segment->mark.LowerTo(deadline);
}

void Wakeup::Plan(Nanos time, Nanos pass_began_at) {              // D5.
  last_pass_at_.store(pass_began_at, std::memory_order_relaxed);  // The next store publishes it.
  plan_.store(std::min(time, EarliestMark()));
}

Nanos Wakeup::NextPass() const {  // D6.
  const Nanos plan = plan_.load();
  return std::min(plan, pass_requested() ? kLongAgo : EarliestMark());
}

void Wakeup::ShutDown() {
  plan_.store(kAwake);
  waker_->ShutDown();
}

Nanos Wakeup::EarliestMark() const {
  Nanos earliest = kNever;
  for (uint32_t slab = 0, end = pool_.slab_count(); slab < end; slab += kSlabsPerSegment) {
    earliest = std::min(earliest, pool_.SegmentOfSlab(slab).mark.Get());
  }
  return earliest;
}

}  // namespace timer_thread::internal
