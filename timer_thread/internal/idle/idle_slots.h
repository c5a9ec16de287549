// Not public. The memory of an IdleTracker's connections. A slot's address stays valid as long as
// the table, which is why any handle can be looked up without a lock.
//
// Slots come in pages of 4 KB. The lowest page with room is filled first, so that the others empty
// as connections come and go. A page that stays empty is given back to the system, and its slots
// then read as zero. What must outlast that, above all its generation, is kept outside it.

#ifndef TIMER_THREAD_INTERNAL_IDLE_IDLE_SLOTS_H_
#define TIMER_THREAD_INTERNAL_IDLE_IDLE_SLOTS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "absl/numeric/bits.h"
#include "timer_thread/internal/base/index_set.h"
#include "timer_thread/internal/base/pages.h"
#include "timer_thread/internal/base/platform.h"

namespace timer_thread::internal {

// idle_wheel.h gives the fields their meaning.
struct IdleSlot {
  Atomic<uint64_t> state{0};
  uint64_t key = 0;
  uint32_t filed_under = 0;
  uint32_t previous = 0;
  uint32_t next = 0;
  uint32_t next_ended = 0;
};

// For one thread at a time, but for the methods that say otherwise.
class IdleSlots {
 public:
  static constexpr uint32_t kMaxCount = 1'000'000'000;
  static constexpr uint32_t kSlotsPerPage = 128;

  // A page that has issued this generation is not used again, so no Lease is issued twice.
  static constexpr uint32_t kLastGeneration = (uint32_t{1} << 30) - 1;

  struct Lease {
    uint32_t index;
    uint32_t generation;
  };

  // `first_generation` is not 0.
  explicit IdleSlots(uint32_t first_generation) : first_generation_(first_generation) {}

  // Any thread may call these three. Every index below count() has a slot, taken or not.
  uint32_t count() const { return count_.load(); }
  IdleSlot& operator[](uint32_t index) const {
    const uint32_t page = index / kSlotsPerPage;
    return segments_[SegmentOf(page)][index & (PagesInSegment(page) * kSlotsPerPage - 1)];
  }
  size_t memory_bytes() const;

  // Empty if memory or indexes have run out.
  std::optional<Lease> Take();
  void Free(uint32_t index);

  // The first taken slot at `from` or later, or kNoIndex.
  uint32_t NextTaken(uint32_t from) const;

  // True while the table holds enough memory to be worth a wake-up for trimming.
  bool WorthTrimming() const;

  // One step of a pass that gives back the pages that have been empty since the last pass. A pass
  // starts `from` 0; the result is where it goes on, or kNoIndex at its end.
  uint32_t Trim(uint32_t from);

 private:
  struct Page {
    enum Use : uint8_t { kReleased, kInUse, kEmpty, kLongEmpty };

    uint32_t next_generation;
    Use use = kReleased;
    std::array<uint64_t, kSlotsPerPage / 64> taken = {};
  };

  // Pages are allocated in segments, four of each size before the size doubles. So the directory is
  // small and never moves, and at most a fifth of the addresses are spare.
  static uint32_t ShiftOf(uint32_t page) {
    return 29 - static_cast<uint32_t>(absl::countl_zero(page | 4));
  }
  static uint32_t SegmentOf(uint32_t page) { return 4 * ShiftOf(page) + (page >> ShiftOf(page)); }
  static uint32_t PagesInSegment(uint32_t page) { return uint32_t{1} << ShiftOf(page); }
  static constexpr size_t kMaxSegments = 88;  // For 2^23 pages.

  bool Grow();
  void ReleaseRuns(uint32_t first, uint32_t end);

  Atomic<uint32_t> count_{0};  // Publishes the slots and their segment.
  std::array<IdleSlot*, kMaxSegments> segments_ = {};

  // What every touch reads is kept off the cache lines that Take and Free write.
  alignas(64) uint32_t unreleased_pages_ = 0;
  std::array<std::unique_ptr<Pages>, kMaxSegments> memory_;  // Of segments_.
  const uint32_t first_generation_;
  std::deque<Page> pages_;  // Growing a vector would be one long step.
  IndexSet with_room_;
  IndexSet in_use_;
  IndexSet empty_;  // kEmpty or kLongEmpty.
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_IDLE_IDLE_SLOTS_H_
