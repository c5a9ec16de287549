#include "timer_thread/internal/queue/heap_queue.h"

#include <algorithm>
#include <iterator>

#include "absl/numeric/bits.h"

namespace timer_thread::queue {
namespace {

constexpr int kNarrowestBits = 20;  // The narrowest range spans 2^20 ns, about a millisecond.
constexpr int kFanOutBits = 6;      // A range spans about 1/64 of its distance.
constexpr Nanos kNear = Nanos{2} << kNarrowestBits;

// A heap this small is cheaper than ranges, whatever the deadlines.
constexpr size_t kTinyHeap = 32;

// The entries handled in one step. A range no larger is not worth an early wake-up.
constexpr size_t kStep = 512;

// A range opens one width before it starts. By then its entries belong in narrower ranges. The low
// bits keep ranges of different widths apart.
Nanos RangeKey(Nanos deadline, Nanos from) {
  const int distance_bits = 64 - absl::countl_zero(static_cast<uint64_t>(deadline - from));
  const int bits = std::max(distance_bits - kFanOutBits, kNarrowestBits);
  return (((deadline >> bits) - 1) << bits) + bits;
}

// Nine bits. Neighbouring ranges of one width never collide.
size_t HashOf(Nanos key) { return static_cast<size_t>((key >> key % 64) + key % 64 * 67) % 512; }

// Entries that share one deadline need no sorting, and are served straight from their range.
bool IsUniform(const Bag& range) { return range.earliest() == range.latest(); }

}  // namespace

void HeapQueue::Push(Entry entry, Nanos now) {
  if (size() == 0) served_to_ = std::clamp<Nanos>(entry.deadline, 0, now);
  File(entry);
}

void HeapQueue::File(Entry entry) {
  if (heap_.size() < kTinyHeap || entry.deadline <= internal::Add(served_to_, kNear)) {
    return heap_.Push(entry);
  }
  const Nanos key = RangeKey(entry.deadline, served_to_);
  Ranges::value_type*& range = recent_[HashOf(key)];
  if (range == nullptr || range->first != key) range = &*ranges_.try_emplace(key).first;
  range->second.Push(entry);
  ++in_ranges_;
}

HeapQueue::Ranges::iterator HeapQueue::Erase(Ranges::iterator range) {
  recent_[HashOf(range->first)] = nullptr;
  return ranges_.erase(range);
}

size_t HeapQueue::PopDue(Nanos now, absl::Span<Entry> out) {
  size_t count = 0;
  while (count < out.size()) {
    const auto range = FirstDueRange(now);
    const Nanos limit = range == ranges_.end() ? now : range->second.earliest();
    while (count < out.size() && !heap_.empty() && heap_.earliest() <= limit) {
      out[count++] = heap_.Pop();
    }
    if (count == out.size() || range == ranges_.end()) break;

    Bag& bag = range->second;
    if (IsUniform(bag)) {
      while (count < out.size() && !bag.empty()) out[count++] = PopFrom(bag);
      if (bag.empty()) Erase(range);
    } else {
      served_to_ = std::max(served_to_, bag.earliest());
      Open(range, bag.size());
    }
  }
  if (count == 0) OpenAhead(now);
  return count;
}

HeapQueue::Ranges::iterator HeapQueue::FirstDueRange(Nanos now) {
  auto first = ranges_.end();
  Nanos limit = now;
  for (auto range = ranges_.begin(); range != ranges_.end() && range->first <= limit; ++range) {
    if (range->second.earliest() > limit) continue;
    first = range;
    limit = range->second.earliest();
  }
  return first;
}

Entry HeapQueue::PopFrom(Bag& range) {
  --in_ranges_;
  return range.Pop();
}

void HeapQueue::Open(Ranges::iterator range, size_t budget) {
  Bag& bag = range->second;
  while (budget > 0 && !bag.empty()) {
    // Each test is a cache miss. So they come before the filing, whose branches would keep them
    // from overlapping, and are given up if the first few find nothing stale.
    constexpr size_t kSample = 4;
    std::array<Entry, 64> kept;
    const size_t taken = std::min({kept.size(), budget, bag.size()});
    size_t count = 0;
    for (size_t i = 0; i < taken; ++i) {
      kept[count] = PopFrom(bag);
      count += (i < kSample || count < i) && is_stale_(kept[count].ticket) ? 0U : 1U;
    }
    for (size_t i = 0; i < count; ++i) File(kept[i]);
    budget -= taken;
  }
  if (bag.empty()) Erase(range);
}

void HeapQueue::OpenAhead(Nanos now) {
  served_to_ = now;
  for (auto range = ranges_.begin(); range != ranges_.end() && range->first <= now; ++range) {
    if (!IsUniform(range->second)) return Open(range, kStep);
  }
}

Nanos HeapQueue::NextWake() {
  for (size_t left = kStep; left > 0 && !heap_.empty() && is_stale_(heap_.top().ticket); --left) {
    heap_.Pop();
  }
  Nanos wake = heap_.earliest();
  for (auto range = ranges_.begin(); range != ranges_.end() && range->first < wake; ++range) {
    const Bag& bag = range->second;
    wake = std::min(wake, bag.size() > kStep && !IsUniform(bag) ? range->first : bag.earliest());
  }
  return wake;
}

bool HeapQueue::Sweep(size_t budget) {
  for (auto range = ranges_.lower_bound(sweep_from_); range != ranges_.end();) {
    sweep_from_ = range->first;
    if (!range->second.Sweep(is_stale_, budget, in_ranges_)) return false;
    range = range->second.empty() ? Erase(range) : std::next(range);
  }
  sweep_from_ = 0;
  heap_.Sweep(is_stale_);
  return true;
}

size_t HeapQueue::memory_bytes() const {
  return sizeof(*this) + heap_.memory_bytes() + in_ranges_ * sizeof(Entry) +
         ranges_.size() * Bag::kOverheadBytes;
}

}  // namespace timer_thread::queue
