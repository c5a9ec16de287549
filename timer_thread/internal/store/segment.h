// Not public. A segment is one mapping: 65,536 tasks, and all that is known about their blocks.

#ifndef TIMER_THREAD_INTERNAL_STORE_SEGMENT_H_
#define TIMER_THREAD_INTERNAL_STORE_SEGMENT_H_

#include <array>
#include <cstdint>
#include <memory>

#include "timer_thread/internal/base/pages.h"
#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/store/geometry.h"
#include "timer_thread/internal/store/ledger.h"
#include "timer_thread/internal/store/task.h"

namespace timer_thread::internal {

inline constexpr uint32_t kTasksPerSlab = kTasksPerBlock * kBlocksPerSlab;
inline constexpr uint32_t kBlocksPerSegment = kBlocksPerSlab * kSlabsPerSegment;
inline constexpr uint32_t kTasksPerSegment = kTasksPerSlab * kSlabsPerSegment;

struct Segment {
  using BlockSets = std::array<Atomic<uint64_t>, kSlabsPerSegment>;  // A word for each slab.

  // Null if there is no memory.
  static Segment* New(uint64_t first_generation);
  static void Delete(Segment* segment);

  Task task(uint32_t index) {
    return {states[index % kTasksPerSegment], bodies[index % kTasksPerSegment], index};
  }

  // A page of these is in memory only while a block on it is present, and otherwise reads as zero.
  // The unions keep the constructor from touching them.
  union {
    std::array<Body, kTasksPerSegment> bodies;
  };
  union {
    std::array<StateWord, kTasksPerSegment> states;
  };
  union {
    // Only on virtual time: they order timers that share a deadline.
    std::array<Atomic<uint64_t>, kTasksPerSegment> ranks;
  };

  // The rest stays in memory, and is 0.4% of what it describes.

  // The wake-up protocol's.
  alignas(64) Atomic<Nanos> mark{kNever};
  alignas(64) std::array<Atomic<Nanos>, kBlocksPerSegment> block_marks;

  // The depot's.
  BlockSets crowded = {};
  BlockSets roomy = {};
  BlockSets dormant = {};
  BlockSets used = {};

  // The pool's.
  std::array<Ledger, kSlabsPerSegment> ledgers;
  std::array<Atomic<uint64_t>, kBlocksPerSegment> first_generations;  // Since or at its revival.
  std::unique_ptr<Pages> pages;                                       // Those of this very object.

 private:
  Segment(std::unique_ptr<Pages> memory, uint64_t first_generation);
  ~Segment() {}  // NOLINT(modernize-use-equals-default): that one would be deleted.
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_SEGMENT_H_
