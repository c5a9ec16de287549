// An unsorted list, scanned whenever something in it is due. For a hundred timers or so.

#include <algorithm>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "timer_thread/internal/queue/make_queue.h"

namespace timer_thread::queue {
namespace {

class ListQueue final : public Queue {
 public:
  explicit ListQueue(IsStale is_stale) : is_stale_(std::move(is_stale)) {}

  void Push(Entry entry, Nanos /*now*/) override {
    entries_.push_back(entry);
    earliest_ = std::min(earliest_, entry);
  }

  size_t PopDue(Nanos now, absl::Span<Entry> out) override {
    if (earliest_.deadline > now) return 0;
    // Seen from the back, the list becomes: the batch in order, other due entries, the rest.
    const auto back = entries_.rbegin();
    const auto due_end = std::partition(
        back, entries_.rend(), [now](const Entry& entry) { return entry.deadline <= now; });
    const ptrdiff_t count = std::min(due_end - back, static_cast<ptrdiff_t>(out.size()));
    std::partial_sort(back, back + count, due_end);
    std::copy_n(back, count, out.begin());
    entries_.erase(entries_.end() - count, entries_.end());
    FindEarliest();
    return static_cast<size_t>(count);
  }

  Nanos NextWake() override {
    if (earliest_.deadline != kNever && is_stale_(earliest_.ticket)) Sweep(size());
    return earliest_.deadline;
  }

  bool Sweep(size_t /*budget*/) override {
    const auto stale = [this](const Entry& entry) { return is_stale_(entry.ticket); };
    entries_.erase(std::remove_if(entries_.begin(), entries_.end(), stale), entries_.end());
    FindEarliest();
    return true;
  }

  void Shrink() override { entries_.shrink_to_fit(); }
  size_t size() const override { return entries_.size(); }

  size_t memory_bytes() const override {
    return sizeof(*this) + entries_.capacity() * sizeof(Entry);
  }

 private:
  void FindEarliest() {
    earliest_ = {kNever, 0};
    for (const Entry entry : entries_) earliest_ = std::min(earliest_, entry);
  }

  const IsStale is_stale_;
  std::vector<Entry> entries_;
  Entry earliest_ = {kNever, 0};
};

}  // namespace

std::unique_ptr<Queue> MakeListQueue(IsStale is_stale) {
  return std::make_unique<ListQueue>(std::move(is_stale));
}

}  // namespace timer_thread::queue
