// Not public. A segment is one memory mapping: 65,536 tasks, and the headers of their slabs.

#ifndef TIMER_THREAD_INTERNAL_STORE_SEGMENT_H_
#define TIMER_THREAD_INTERNAL_STORE_SEGMENT_H_

#include <array>
#include <cstdint>
#include <memory>

#include "timer_thread/internal/base/pages.h"
#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/store/commit_record.h"
#include "timer_thread/internal/store/geometry.h"
#include "timer_thread/internal/store/task.h"

namespace timer_thread::internal {

inline constexpr uint32_t kTasksPerSlab = kTasksPerBlock * kBlocksPerSlab;
inline constexpr uint32_t kBlocksPerSegment = kBlocksPerSlab * kSlabsPerSegment;
inline constexpr uint32_t kTasksPerSegment = kTasksPerSlab * kSlabsPerSegment;

// It has cache lines of its own, because the slab's owner writes it.
struct alignas(64) SlabHeader {
  std::array<Atomic<Nanos>, kBlocksPerSlab> marks;  // One for each block: see engine/wakeup.h.

  Atomic<uint32_t> lock{0};  // See slab.h.

  // Used by CentralFreeList.
  Atomic<bool> listed{false};
  Atomic<uint32_t> next_listed{0};

  // Used by Pool. Only the holder of `lock` writes `commits` and `next_generation`.
  Atomic<uint64_t> recently_used{0};  // The blocks that a bucket has taken since the last trim.
  Atomic<CommitRecord> commits{CommitRecord()};
  uint64_t next_generation = 0;  // For the tasks of a block that is committed.
};

struct Segment {
  // Null if there is no memory.
  static Segment* New(uint64_t first_generation);
  static void Delete(Segment* segment);

  Task task(uint32_t index) {
    return {states[index % kTasksPerSegment], bodies[index % kTasksPerSegment], index};
  }

  // A page of these three arrays is resident only while a block on it is committed, and otherwise
  // reads as zero. The unions keep the constructor from touching them.
  union {
    std::array<Body, kTasksPerSegment> bodies;
  };
  union {
    std::array<StateWord, kTasksPerSegment> states;
  };
  union {
    // Used only on virtual time, to order timers that have the same deadline.
    std::array<Atomic<uint64_t>, kTasksPerSegment> sequence_numbers;
  };

  // The rest stays resident. It is 0.4% of the size of the tasks.
  alignas(128) Atomic<Nanos> mark{kNever};  // See engine/wakeup.h.
  std::unique_ptr<Pages> pages;             // The mapping that this object lies in.
  alignas(128) std::array<SlabHeader, kSlabsPerSegment> slabs;

 private:
  Segment(std::unique_ptr<Pages> memory, uint64_t first_generation);
  ~Segment() {}  // NOLINT(modernize-use-equals-default): that one would be deleted.
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_SEGMENT_H_
