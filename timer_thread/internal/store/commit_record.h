// Not public. Which blocks of a slab are committed, and what is needed to count the slab's timers.
//
// A task's generation rises by one each time that a timer in it ends. So the number of timers that
// have ended in a slab is the sum of the generations of its committed tasks, less an offset that
// each commit and decommit adjusts. The offset and the set of committed blocks share one word, so
// GetStats reads both as of one instant, with no lock.

#ifndef TIMER_THREAD_INTERNAL_STORE_COMMIT_RECORD_H_
#define TIMER_THREAD_INTERNAL_STORE_COMMIT_RECORD_H_

#include <cstdint>

#include "timer_thread/internal/store/geometry.h"

namespace timer_thread::internal {

// A value. A set of blocks is a bitmask, and `generations` is the sum over all of their tasks.
class CommitRecord {
 public:
  uint64_t committed() const { return word_ % kOneDecommit; }
  bool IsCommitted(uint32_t block) const { return (word_ >> block % kBlocksPerSlab & 1) != 0; }

  // `generations` is the sum over all tasks of the committed blocks.
  uint64_t TimersEnded(uint64_t generations) const {
    return (generations - (word_ >> kOffsetShift)) << kOffsetShift >> kOffsetShift;
  }

  void Commit(uint64_t blocks, uint64_t generations) {
    word_ += (generations << kOffsetShift) + blocks;
  }

  void Decommit(uint64_t blocks, uint64_t generations) {
    const uint64_t low_bits = (word_ - blocks + kOneDecommit) % (uint64_t{1} << kOffsetShift);
    word_ = ((word_ >> kOffsetShift) - generations) << kOffsetShift | low_bits;
  }

  bool operator==(CommitRecord other) const { return word_ == other.word_; }

 private:
  // From the lowest bit: 8 for the blocks, 10 for a count of decommits, and 46 for the offset. The
  // count tells a reader that a block was decommitted and committed again while it was reading.
  static constexpr uint64_t kOneDecommit = 1 << 8;
  static constexpr int kOffsetShift = 18;
  static_assert(kBlocksPerSlab <= 8);
  static_assert(kBlocksPerSlab * kTasksPerBlock <= 1 << (kIndexBits - kOffsetShift),
                "the offset must be able to count every generation of every task");

  uint64_t word_ = 0;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_COMMIT_RECORD_H_
