#include "timer_thread/internal/idle/idle_slots.h"

#include <algorithm>
#include <memory>

#include "timer_thread/internal/base/allocation.h"

namespace timer_thread::internal {
namespace {

constexpr size_t kIdlePageBytes = 4096;
constexpr uint32_t kLeastPagesToTrim = (4 << 20) / kIdlePageBytes;
constexpr uint32_t kPagesPerTrimStep = 64;

}  // namespace

size_t IdleSlots::memory_bytes() const {
  const uint32_t pages = count() / kSlotsPerPage;
  size_t bytes = pages * (sizeof(Page) + 1);  // The byte is for its bits in the three sets.
  for (uint32_t page = 0; page < pages; page += PagesInSegment(page)) {
    bytes += memory_[SegmentOf(page)]->resident_bytes();
  }
  return bytes;
}

std::optional<IdleSlots::Lease> IdleSlots::Take() {
  uint32_t number = with_room_.Next(0);
  if (number == kNoIndex) {
    number = count() / kSlotsPerPage;
    if (!Grow()) return std::nullopt;
  }
  Page& page = pages_[number];
  if (page.use != Page::kInUse) {
    if (page.use == Page::kReleased) {
      const IdleSlot* const slots = &(*this)[number * kSlotsPerPage];
      memory_[SegmentOf(number)]->Use(slots, slots + kSlotsPerPage);
      ++unreleased_pages_;
    }
    page.use = Page::kInUse;
    empty_.Erase(number);
    in_use_.Insert(number);
  }
  const uint32_t slot = NextSetBit(std::array{~page.taken[0], ~page.taken[1]}, 0);
  SetBit(page.taken, slot);
  const uint32_t generation = page.next_generation++;
  const bool full = (page.taken[0] & page.taken[1]) == ~uint64_t{0};
  if (full || generation == kLastGeneration) with_room_.Erase(number);
  return Lease{number * kSlotsPerPage + slot, generation};
}

void IdleSlots::Free(uint32_t index) {
  const uint32_t number = index / kSlotsPerPage;
  Page& page = pages_[number];
  ClearBit(page.taken, index % kSlotsPerPage);
  if (page.next_generation <= kLastGeneration) with_room_.Insert(number);
  if ((page.taken[0] | page.taken[1]) != 0) return;
  page.use = Page::kEmpty;
  in_use_.Erase(number);
  empty_.Insert(number);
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
    for (IndexSet* set : {&with_room_, &in_use_, &empty_}) set->Cover(number);
    pages_.push_back({first_generation_});
  });
  if (!allocated) return false;
  std::uninitialized_default_construct_n(&(*this)[first_slot], kSlotsPerPage);
  with_room_.Insert(number);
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

// A table that has once been large is trimmed down to a tenth of that, even if this is small.
bool IdleSlots::WorthTrimming() const {
  const uint32_t peak = count() / kSlotsPerPage;
  return peak >= kLeastPagesToTrim && unreleased_pages_ >= std::min(kLeastPagesToTrim, peak / 10);
}

uint32_t IdleSlots::Trim(uint32_t from) {
  const uint32_t found = empty_.Next(from);
  if (found == kNoIndex) return kNoIndex;
  const uint32_t span = std::min(PagesInSegment(found), kPagesPerTrimStep);
  const uint32_t first = found / span * span;
  const uint32_t end = std::min(first + span, count() / kSlotsPerPage);

  uint32_t released = 0;
  for (uint32_t number = first; number < end; ++number) {
    Page& page = pages_[number];
    if (page.use == Page::kLongEmpty) {
      page.use = Page::kReleased;
      empty_.Erase(number);
      ++released;
    } else if (page.use == Page::kEmpty) {
      page.use = Page::kLongEmpty;
    }
  }
  if (released != 0) {
    unreleased_pages_ -= released;
    ReleaseRuns(first, end);
  }
  return first + span;
}

// Takes in the neighbours that were released before, as one page of the system's may span several.
void IdleSlots::ReleaseRuns(uint32_t first, uint32_t end) {
  for (uint32_t number = first; number < end; ++number) {
    const uint32_t start = number;
    while (number < end && pages_[number].use == Page::kReleased) ++number;
    IdleSlot* const slots = &(*this)[start * kSlotsPerPage];
    memory_[SegmentOf(start)]->Release(slots, slots + size_t{number - start} * kSlotsPerPage);
  }
}

}  // namespace timer_thread::internal
