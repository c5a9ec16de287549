#include "timer_thread/internal/idle/idle_slots.h"

#include <algorithm>
#include <cassert>
#include <memory>
#include <utility>

#include "timer_thread/internal/base/allocation.h"

namespace timer_thread::internal {
namespace {

constexpr uint32_t kPagesPerTrimStep = 64;

}  // namespace

size_t IdleSlots::memory_bytes() const {
  const uint32_t pages = count() / kSlotsPerPage;
  size_t bytes = pages * (sizeof(Page) + 1);  // The byte is for its bits in the two sets.
  for (uint32_t page = 0; page < pages; page += PagesInSegment(page)) {
    bytes += memory_[SegmentOf(page)]->resident_bytes();
  }
  return bytes;
}

std::optional<IdleSlots::Lease> IdleSlots::Take() {
  uint32_t number = available_.Next(0);
  if (number == kNoIndex) {
    number = count() / kSlotsPerPage;
    if (!Grow()) return std::nullopt;
  }
  Page& page = pages_[number];
  if (!std::exchange(page.resident, true)) {
    const IdleSlot* const slots = &(*this)[number * kSlotsPerPage];
    memory_[SegmentOf(number)]->Use(slots, slots + kSlotsPerPage);
    ++resident_pages_;
  }
  page.used_since_trim = true;
  in_use_.Insert(number);
  const uint32_t slot = NextSetBit(std::array{~page.taken[0], ~page.taken[1]}, 0);
  SetBit(page.taken, slot);
  SetBit(page.unvisited, slot);
  const uint32_t generation = page.next_generation++;
  const bool full = (page.taken[0] & page.taken[1]) == ~uint64_t{0};
  if (full || generation == kLastGeneration) available_.Erase(number);
  return Lease{number * kSlotsPerPage + slot, generation};
}

void IdleSlots::Free(uint32_t index) {
  const uint32_t number = index / kSlotsPerPage;
  Page& page = pages_[number];
  ClearBit(page.taken, index % kSlotsPerPage);
  if (page.next_generation <= kLastGeneration) available_.Insert(number);
  if (page.empty()) in_use_.Erase(number);
}

// Adds one page. The rest of a new segment is not written to, so it is not yet resident.
bool IdleSlots::Grow() {
  const uint32_t first_slot = count();
  if (first_slot == kMaxCount) return false;
  const uint32_t number = first_slot / kSlotsPerPage;
  if (std::unique_ptr<Pages>& memory = memory_[SegmentOf(number)]; memory == nullptr) {
    memory = Pages::Map(sizeof(IdleSlot) * kSlotsPerPage * PagesInSegment(number));
    if (memory == nullptr) return false;
    segments_[SegmentOf(number)] = reinterpret_cast<IdleSlot*>(memory->data());
  }
  const bool allocated = TryAllocating([&] {
    for (IndexSet* set : {&available_, &in_use_}) set->Cover(number);
    pages_.push_back({first_generation_});
  });
  if (!allocated) return false;
  std::uninitialized_default_construct_n(&(*this)[first_slot], kSlotsPerPage);
  available_.Insert(number);
  count_.store(first_slot + kSlotsPerPage);
  return true;
}

uint32_t IdleSlots::NextTaken(uint32_t from) const {
  for (uint32_t number = in_use_.Next(from / kSlotsPerPage); number != kNoIndex;
       number = in_use_.Next(number + 1)) {
    const uint32_t first = number * kSlotsPerPage;
    const uint32_t slot = NextSetBit(pages_[number].taken, std::max(from, first) - first);
    if (slot != kNoIndex) return first + slot;
  }
  return kNoIndex;
}

bool IdleSlots::IsFirstVisit(uint32_t index) {
  Page::Slots& unvisited = pages_[index / kSlotsPerPage].unvisited;
  const uint32_t slot = index % kSlotsPerPage;
  const bool first = NextSetBit(unvisited, slot) == slot;
  ClearBit(unvisited, slot);
  return first;
}

uint32_t IdleSlots::Trim(uint32_t first) {
  const uint32_t pages = count() / kSlotsPerPage;
  const uint32_t end = std::min(first + std::min(PagesInSegment(first), kPagesPerTrimStep), pages);
  assert(first < end && SegmentOf(first) == SegmentOf(end - 1));
  const uint32_t resident_before = resident_pages_;
  for (uint32_t number = first; number < end; ++number) {
    Page& page = pages_[number];
    const bool used = std::exchange(page.used_since_trim, !page.empty());
    if (!used && std::exchange(page.resident, false)) --resident_pages_;
  }
  if (resident_pages_ != resident_before) ReleaseRuns(first, end);
  return end < pages ? end : kNoIndex;
}

// A run includes the pages that were released earlier, as the system's pages may be larger than
// ours.
void IdleSlots::ReleaseRuns(uint32_t first, uint32_t end) {
  for (uint32_t number = first; number < end; ++number) {
    const uint32_t start = number;
    while (number < end && !pages_[number].resident) ++number;
    IdleSlot* const slots = &(*this)[start * kSlotsPerPage];
    memory_[SegmentOf(start)]->Release(slots, slots + size_t{number - start} * kSlotsPerPage);
  }
}

}  // namespace timer_thread::internal
