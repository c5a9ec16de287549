#include "timer_thread/internal/engine/wakeup.h"

namespace timer_thread::internal {
namespace {

// Lowers `word` to at most `time`, and returns what it held before.
Nanos Lower(Atomic<Nanos>& word, Nanos time) {
  Nanos seen = word.load();
  while (time < seen && !word.compare_exchange_strong(seen, time)) {
  }
  return seen;
}

}  // namespace

// Returns the number of marked blocks if this one has just joined them, otherwise 0.
uint32_t Wakeup::MarkBlock(const Block& block, Nanos time) {
  const bool joined = time != kNever && Lower(*block.mark, time) == kNever;
  return joined ? marked_blocks_.fetch_add(1) + 1 : 0;
}

bool Wakeup::Announce(const Block& block, Nanos deadline) {
  const Nanos mark = deadline > 0 && deadline != kNever ? deadline & -grain_ : deadline;
  const uint32_t marked_blocks = MarkBlock(block, mark);  // P2.
  Lower(*block.segment_mark, mark);                       // P3.
  if (marked_blocks != 0 && marked_blocks % Planner::kBacklogStep == 0) {
    // The driver made its plan for a smaller backlog.
    deadline = std::min(deadline, Subtract(EarliestMark(), Planner::LeadFor(marked_blocks)));
  }
  Lower(alarm_.wanted, deadline);                                  // P4.
  return deadline < alarm_.promised.load() && bell_->NeedsRing();  // P5.
}

void Wakeup::Awaken() {  // D1.
  alarm_.promised.store(Alarm::kAwake);
  alarm_.wanted.store(Alarm::kAwake);
}

std::optional<uint32_t> Wakeup::DrainMarked(uint32_t first_block, Nanos horizon,
                                            absl::FunctionRef<bool()> may_go_on,
                                            absl::FunctionRef<Nanos(const Block&)> drain) {
  horizon = std::min(horizon, kNever - 1);
  std::optional<uint32_t> left_out;
  const uint32_t end_block = pool_.block_count();
  for (uint32_t start = first_block - first_block % kBlocksPerSegment;
       start < end_block && !left_out; start += kBlocksPerSegment) {
    Segment& segment = pool_.SegmentOfBlock(start);
    if (segment.mark.load() > horizon) continue;
    segment.mark.store(kNever);  // D2.
    Nanos earliest = kNever;
    // Counted after D2, which may have erased the mark of a block that is new.
    const uint32_t end = std::min(pool_.block_count(), start + kBlocksPerSegment);
    for (uint32_t number = start; number < end; ++number) {
      Nanos mark = segment.block_marks[number - start].load();
      const bool near = mark <= horizon && number >= first_block && !left_out;
      if (near && may_go_on()) {
        const Block block = pool_.block(number);
        block.mark->store(kNever);  // D3.
        marked_blocks_.fetch_sub(1);
        mark = drain(block);  // D4.
        MarkBlock(block, mark);
      } else if (near) {
        left_out = number;
      }
      earliest = std::min(earliest, mark);
    }
    Lower(segment.mark, earliest);
  }
  return left_out;
}

void Wakeup::MarkAgain(const Block& block, Nanos deadline) {
  MarkBlock(block, deadline);
  Lower(*block.segment_mark, deadline);
}

void Wakeup::Plan(Nanos time) {
  // The timerfd's bell keeps kNever - 1 for itself. A later promise is always safe.
  const auto promise = [this](Nanos by) { alarm_.promised.store(by == kNever - 1 ? kNever : by); };
  alarm_.wanted.store(time);  // D5.
  promise(time);
  const Nanos earliest = EarliestMark();  // D6.
  if (earliest >= time) return;
  Lower(alarm_.wanted, earliest);
  promise(earliest);
}

void Wakeup::Dismiss() {
  Awaken();
  bell_->Dismiss(alarm_);
}

Nanos Wakeup::EarliestMark() const {
  Nanos earliest = kNever;
  for (uint32_t start = 0, end = pool_.block_count(); start < end; start += kBlocksPerSegment) {
    earliest = std::min(earliest, pool_.SegmentOfBlock(start).mark.load());
  }
  return earliest;
}

}  // namespace timer_thread::internal
