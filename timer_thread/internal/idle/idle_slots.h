// Not public. The memory of an IdleTracker's connections. A slot's address stays valid for the life
// of the table, which is why any handle can be looked up without a lock.
//
// Slots come in pages of 4 KB. The lowest page with a free slot is filled first, so that the others
// empty as connections come and go. A page that stays empty is given back to the system, and its
// slots then read as zero. So what must survive that, above all the page's generation, is in Page.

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

// For one thread at a time, except where a method says otherwise.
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

  // True the first time that it is called for a slot since Take.
  bool IsFirstVisit(uint32_t index);

  // True while the table holds 4 MB or more, which is worth a wake-up to trim it.
  bool IsLarge() const { return resident_pages_ >= (4 << 20) / (kSlotsPerPage * sizeof(IdleSlot)); }

  // One step of a trim, which gives back the pages that have not been used since the previous trim.
  // The first step starts at page 0. Returns where the next starts, or kNoIndex after the last.
  uint32_t Trim(uint32_t first);

 private:
  struct Page {
    using Slots = std::array<uint64_t, kSlotsPerPage / 64>;  // A bit for each.

    bool empty() const { return (taken[0] | taken[1]) == 0; }

    uint32_t next_generation;
    bool resident = false;
    bool used_since_trim = false;
    Slots taken = {};
    Slots unvisited = {};
  };

  // Pages are mapped in segments, four of each size before the size doubles. So segments_ is small
  // and never moves, and at most a fifth of the mapped addresses are unused.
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
  alignas(64) uint32_t resident_pages_ = 0;
  std::array<std::unique_ptr<Pages>, kMaxSegments> memory_;  // Of segments_.
  const uint32_t first_generation_;
  std::deque<Page> pages_;  // Growing a vector would be one long step.
  IndexSet available_;      // The pages that Take may use.
  IndexSet in_use_;         // The pages that are not empty.
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_IDLE_IDLE_SLOTS_H_
