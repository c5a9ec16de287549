// The default queue: a std heap that is kept small.
//
// A heap of a million entries misses the cache at most levels of every pop, and falls behind just
// when a million timers fire together. So only the next two milliseconds are in the heap. Later
// entries wait, unsorted, in ranges of time that are wider the further off they are:
//
//   served_to_
//   | heap |1|1|1| ... |1| 2 | 2 | ... | 2 |   4   |   4   | ...       (widths in ms, roughly)
//
// Shortly before its time, a range cascades like a slot of a hierarchical wheel: its entries are
// inserted again, a few hundred in each call. They are nearer now, so they go to narrower ranges,
// and at last into the heap. Unlike in a wheel, they leave in exact order and wait for no tick.
//
// Distances count from `served_to_`, the time up to which entries have been popped, and not from
// the clock. So the heap stays small when the driver is behind, which is when that matters most.

#include <algorithm>
#include <array>
#include <iterator>
#include <map>
#include <memory>
#include <utility>

#include "absl/numeric/bits.h"
#include "timer_thread/internal/queue/bag.h"
#include "timer_thread/internal/queue/chunk_allocator.h"
#include "timer_thread/internal/queue/entry_heap.h"
#include "timer_thread/internal/queue/make_queue.h"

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

class HeapQueue final : public Queue {
 public:
  explicit HeapQueue(IsStale is_stale) : is_stale_(std::move(is_stale)), heap_(allocator_) {}

  void Push(Entry entry, Nanos now) override {
    // An overdue first entry shows that the driver is behind, and by how much.
    if (size() == 0) served_to_ = std::clamp<Nanos>(entry.deadline, 0, now);
    Insert(entry);
  }

  size_t PopDue(Nanos now, absl::Span<Entry> out) override {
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
      if (bag.has_one_deadline()) {  // It needs no sorting, so it is served as it is.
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

  Nanos NextWake() override {
    // A stale entry on top would cost a wake-up for nothing.
    for (size_t left = kStep; left > 0 && !heap_.empty() && is_stale_(heap_.top().ticket); --left) {
      heap_.Pop();
    }
    Nanos wake = heap_.earliest();
    for (const auto& [id, bag] : ranges_) {
      if (id.cascades_at() >= wake) break;
      const bool slow_to_cascade = bag.size() > kStep && !bag.has_one_deadline();
      wake = std::min(wake, slow_to_cascade ? id.cascades_at() : bag.earliest());
    }
    return wake;
  }

  bool Sweep(size_t budget) override {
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

  void Shrink() override {
    heap_.Shrink();
    allocator_.ReleaseEmptyArenas(kShrinkStepBytes);
  }

  size_t size() const override { return heap_.size() + in_ranges_; }

  size_t memory_bytes() const override {
    // With links and malloc's header.
    constexpr size_t kNodeBytes = sizeof(Ranges::value_type) + 48;
    return sizeof(*this) + allocator_.memory_bytes() + heap_.memory_bytes() +
           ranges_.size() * kNodeBytes;
  }

 private:
  // Names the range [number * width, (number + 1) * width), where width is 2^width_bits ns.
  struct RangeId {
    // The narrowest range for `deadline` that is at least 1/64 as wide as it is far from `from`.
    // For example, 1 s is a distance of 30 bits, so its range is 2^24 ns wide: about 17 ms.
    static RangeId For(Nanos deadline, Nanos from) {
      const int distance_bits = 64 - absl::countl_zero(static_cast<uint64_t>(deadline - from));
      const int width_bits = std::max(distance_bits - kRangesPerWidthBits, kNarrowestBits);
      return {deadline >> width_bits, width_bits};
    }

    // One width before the range starts, which leaves time to finish the cascade.
    Nanos cascades_at() const { return (number - 1) << width_bits; }

    bool operator==(RangeId other) const {
      return number == other.number && width_bits == other.width_bits;
    }
    bool operator<(RangeId other) const {
      return std::pair(cascades_at(), width_bits) <
             std::pair(other.cascades_at(), other.width_bits);
    }

    Nanos number;
    int width_bits;
  };

  static constexpr RangeId kBeforeAllRanges = {1, 0};  // It cascades at time 0.

  // Ranges that were made at different times may overlap. There are some tens for each width, so a
  // few thousand at most. None is empty.
  using Ranges = std::map<RangeId, Bag>;

  void Insert(Entry entry) {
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
  Ranges::value_type*& CacheSlotOf(RangeId id) {
    return cache_[static_cast<size_t>(id.number + Nanos{67} * id.width_bits) % cache_.size()];
  }

  Ranges::iterator Erase(Ranges::iterator range) {
    CacheSlotOf(range->first) = nullptr;
    return ranges_.erase(range);
  }

  // The range with the earliest deadline, if that is due. `ranges_` is sorted by cascades_at(),
  // which precedes all deadlines of a range. So the search ends once that is after the best
  // deadline so far.
  Ranges::iterator FirstDueRange(Nanos now) {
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

  Entry PopFrom(Bag& range) {
    --in_ranges_;
    return range.Pop(allocator_);
  }

  // Inserts up to kStep entries of the range again, and drops stale ones on the way.
  void CascadeStep(Ranges::iterator range) {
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
  void CascadeAhead(Nanos now) {
    served_to_ = now;
    for (auto range = ranges_.begin(); range != ranges_.end(); ++range) {
      if (range->first.cascades_at() > now) return;
      if (!range->second.has_one_deadline()) return CascadeStep(range);
    }
  }

  const IsStale is_stale_;
  ChunkAllocator allocator_{Bag::kChunkBytes};
  EntryHeap heap_;
  Ranges ranges_;
  std::array<Ranges::value_type*, 512> cache_ = {};  // Avoids most searches of ranges_.
  size_t in_ranges_ = 0;
  Nanos served_to_ = 0;

  // A sweep goes through the ranges in order, and then through the heap.
  RangeId sweep_from_ = kBeforeAllRanges;
  bool sweeping_heap_ = false;
};

}  // namespace

std::unique_ptr<Queue> MakeHeapQueue(IsStale is_stale) {
  return std::make_unique<HeapQueue>(std::move(is_stale));
}

}  // namespace timer_thread::queue
