// Not public. A segment is one memory mapping: 65,536 tasks, and the headers of their slabs.

#ifndef TIMER_THREAD_INTERNAL_STORE_SEGMENT_H_
#define TIMER_THREAD_INTERNAL_STORE_SEGMENT_H_

#include <array>
#include <cstdint>
#include <memory>
#include <utility>

#include "timer_thread/internal/base/pages.h"
#include "timer_thread/internal/base/platform.h"
#include "timer_thread/internal/store/geometry.h"
#include "timer_thread/internal/store/task.h"

namespace timer_thread::internal {

inline constexpr uint32_t kTasksPerSlab = kTasksPerBlock * kBlocksPerSlab;
inline constexpr uint32_t kBlocksPerSegment = kBlocksPerSlab * kSlabsPerSegment;
inline constexpr uint32_t kTasksPerSegment = kTasksPerSlab * kSlabsPerSegment;

// A lower bound on some deadlines: see engine/wakeup.h. Zeroed memory reads as kNever.
class Mark {
 public:
  Nanos Get() const { return word_.load() ^ kNever; }

  // Both return what it held before.
  Nanos Reset() { return word_.exchange(0) ^ kNever; }
  Nanos LowerTo(Nanos time) {
    Nanos seen = word_.load();
    while (time < (seen ^ kNever) && !word_.compare_exchange_strong(seen, time ^ kNever)) continue;
    return seen ^ kNever;
  }

 private:
  Atomic<Nanos> word_{0};  // The time, XOR kNever.
};

// It starts as zeroed memory, and has cache lines of its own, because the slab's owner writes it.
struct alignas(64) SlabHeader {
  std::array<Mark, kBlocksPerSlab> marks;  // One for each block.

  Atomic<uint32_t> lock;  // See slab.h.

  // Used by CentralFreeList.
  Atomic<bool> listed;
  Atomic<uint32_t> next_listed;

  // Used by Pool. Only the holder of `lock` writes `committed` and `next_generation`.
  Atomic<uint64_t> committed;      // A bit for each block.
  Atomic<uint64_t> recently_used;  // The blocks that a bucket has taken since the last trim.
  uint64_t next_generation;  // No task of a decommitted block has used this one, or a later one.
};

// It is constructed at the start of `pages`. The unions keep the constructor from touching the
// arrays, which therefore read as zero, and take no memory until they are written.
struct Segment {
  explicit Segment(std::unique_ptr<Pages> memory) : pages(std::move(memory)) {}
  ~Segment() {}  // NOLINT(modernize-use-equals-default): that one would be deleted.

  Task task(uint32_t index) {
    return {states[index % kTasksPerSegment], bodies[index % kTasksPerSegment], index};
  }

  // A page of these three arrays is resident only while a block on it is committed.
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

  // The rest stays resident once it has been used. It is 0.4% of the size of the tasks.
  alignas(128) Mark mark;
  std::unique_ptr<Pages> pages;
  union {
    alignas(128) std::array<SlabHeader, kSlabsPerSegment> slabs;
  };
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_SEGMENT_H_
