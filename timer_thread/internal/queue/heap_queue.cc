#include "timer_thread/internal/queue/heap_queue.h"

#include <algorithm>
#include <iterator>

#include "absl/numeric/bits.h"

namespace timer_thread::queue {
namespace {

// The narrowest range is 2^20 ns wide, about a millisecond.
constexpr int kNarrowestBits = 20;

// Each doubling of the distance doubles the width, so that up to 2^6 ranges of one width cover it.
// An entry is therefore inserted about once for each factor of 32 in its delay.
constexpr int kRangesPerWidthBits = 6;

// The heap takes deadlines up to two of the narrowest widths ahead. A range cascades no sooner than
// one width before it starts, which is two before it ends. So all of a narrowest range goes into
// the heap, and all of a wider one into narrower ranges: no entry returns to the range that it came
// from.
constexpr Nanos kHeapHorizon = Nanos{2} << kNarrowestBits;

// A heap this small is cheaper than ranges, whatever the deadlines.
constexpr size_t kTinyHeap = 32;

// The entries handled in one call. A range no larger is not worth an early wake-up.
constexpr size_t kStep = 512;

// Entries that share one deadline need no sorting, and are served straight from their range.
bool HasOneDeadline(const Bag& range) { return range.earliest() == range.latest(); }

}  // namespace

// For example, 1 s is a distance of 30 bits, so its range is 2^24 ns wide: about 17 ms.
HeapQueue::RangeId HeapQueue::RangeId::For(Nanos deadline, Nanos from) {
  const int distance_bits = 64 - absl::countl_zero(static_cast<uint64_t>(deadline - from));
  const int width_bits = std::max(distance_bits - kRangesPerWidthBits, kNarrowestBits);
  return {deadline >> width_bits, width_bits};
}

void HeapQueue::Push(Entry entry, Nanos now) {
  // An overdue first entry shows that the driver is behind, and by how much.
  if (size() == 0) served_to_ = std::clamp<Nanos>(entry.deadline, 0, now);
  Insert(entry);
}

void HeapQueue::Insert(Entry entry) {
  if (heap_.size() < kTinyHeap || entry.deadline <= internal::Add(served_to_, kHeapHorizon)) {
    return heap_.Push(entry);
  }
  const RangeId id = RangeId::For(entry.deadline, served_to_);
  Ranges::value_type*& range = CacheSlotOf(id);
  if (range == nullptr || !(range->first == id)) range = &*ranges_.try_emplace(id).first;
  range->second.Push(entry, allocator_);
  ++in_ranges_;
}

// The ranges in use of one width have consecutive numbers, so they get consecutive slots. Each
// width starts 67 slots on from the last: a prime, so that no two widths line up.
HeapQueue::Ranges::value_type*& HeapQueue::CacheSlotOf(RangeId id) {
  return cache_[static_cast<size_t>(id.number + Nanos{67} * id.width_bits) % cache_.size()];
}

HeapQueue::Ranges::iterator HeapQueue::Erase(Ranges::iterator range) {
  CacheSlotOf(range->first) = nullptr;
  return ranges_.erase(range);
}

size_t HeapQueue::PopDue(Nanos now, absl::Span<Entry> out) {
  size_t count = 0;
  for (bool cascaded = false; count < out.size();) {
    // The heap's entries may leave only up to the first deadline that is still in a range.
    const auto range = FirstDueRange(now);
    const Nanos limit = range == ranges_.end() ? now : range->second.earliest();
    while (count < out.size() && !heap_.empty() && heap_.earliest() <= limit) {
      out[count++] = heap_.Pop();
    }
    if (count == out.size()) break;

    if (range == ranges_.end()) {
      if (count == 0 && !cascaded) CascadeAhead(now);
      break;
    }
    Bag& bag = range->second;
    if (HasOneDeadline(bag)) {
      while (count < out.size() && !bag.empty()) out[count++] = PopFrom(bag);
      if (bag.empty()) Erase(range);
    } else {
      if (std::exchange(cascaded, true)) break;
      served_to_ = std::max(served_to_, bag.earliest());
      CascadeStep(range);
    }
  }
  return count;
}

// The range with the earliest deadline, if that is due. `ranges_` is sorted by cascades_at(), which
// precedes all deadlines of a range. So the search ends once that is after the best deadline so
// far.
HeapQueue::Ranges::iterator HeapQueue::FirstDueRange(Nanos now) {
  auto first = ranges_.end();
  Nanos limit = now;
  for (auto range = ranges_.begin(); range != ranges_.end(); ++range) {
    if (range->first.cascades_at() > limit) break;
    if (range->second.earliest() > limit) continue;
    first = range;
    limit = range->second.earliest();
  }
  return first;
}

Entry HeapQueue::PopFrom(Bag& range) {
  --in_ranges_;
  return range.Pop(allocator_);
}

// Inserts up to kStep entries of the range again, and drops stale ones on the way.
void HeapQueue::CascadeStep(Ranges::iterator range) {
  constexpr size_t kGroup = 64;
  constexpr size_t kSample = 4;
  Bag& bag = range->second;
  for (size_t handled = 0; handled < kStep && !bag.empty(); handled += kGroup) {
    // A test for staleness misses the cache. A group is tested before any of it is inserted, so
    // that those misses overlap. If its first few are all live, the rest is not worth testing.
    std::array<Entry, kGroup> kept;
    const size_t taken = std::min(kGroup, bag.size());
    size_t count = 0;
    for (size_t i = 0; i < taken; ++i) {
      kept[count] = PopFrom(bag);
      const bool worth_testing = i < kSample || count < i;
      count += worth_testing && is_stale_(kept[count].ticket) ? 0U : 1U;
    }
    for (size_t i = 0; i < count; ++i) Insert(kept[i]);
  }
  if (bag.empty()) Erase(range);
}

// For a call of PopDue in which nothing is due.
void HeapQueue::CascadeAhead(Nanos now) {
  served_to_ = now;
  for (auto range = ranges_.begin(); range != ranges_.end(); ++range) {
    if (range->first.cascades_at() > now) return;
    if (!HasOneDeadline(range->second)) return CascadeStep(range);
  }
}

Nanos HeapQueue::NextWake() {
  // A stale entry on top would cost a wake-up for nothing.
  for (size_t left = kStep; left > 0 && !heap_.empty() && is_stale_(heap_.top().ticket); --left) {
    heap_.Pop();
  }
  Nanos wake = heap_.earliest();
  for (const auto& [id, bag] : ranges_) {
    if (id.cascades_at() >= wake) break;
    const bool slow_to_cascade = bag.size() > kStep && !HasOneDeadline(bag);
    wake = std::min(wake, slow_to_cascade ? id.cascades_at() : bag.earliest());
  }
  return wake;
}

bool HeapQueue::Sweep(size_t budget) {
  if (!sweeping_heap_) {
    for (auto range = ranges_.lower_bound(sweep_from_); range != ranges_.end();) {
      sweep_from_ = range->first;
      if (!range->second.Sweep(is_stale_, allocator_, budget, in_ranges_)) return false;
      range = range->second.empty() ? Erase(range) : std::next(range);
    }
    sweep_from_ = kBeforeAllRanges;
  }
  sweeping_heap_ = !heap_.Sweep(is_stale_, budget);
  return !sweeping_heap_;
}

void HeapQueue::Shrink() {
  heap_.Shrink();
  allocator_.ReleaseEmptyArenas(kShrinkStepBytes);
}

size_t HeapQueue::memory_bytes() const {
  constexpr size_t kNodeBytes = sizeof(Ranges::value_type) + 48;  // With links and malloc's header.
  return sizeof(*this) + allocator_.memory_bytes() + heap_.memory_bytes() +
         ranges_.size() * kNodeBytes;
}

}  // namespace timer_thread::queue
