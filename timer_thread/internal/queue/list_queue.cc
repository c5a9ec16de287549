#include "timer_thread/internal/queue/list_queue.h"

#include <algorithm>
#include <cstddef>

namespace timer_thread::queue {

void ListQueue::Push(Entry entry, Nanos /*now*/) {
  entries_.push_back(entry);
  if (entry.deadline < earliest_.deadline) earliest_ = entry;
}

size_t ListQueue::PopDue(Nanos now, absl::Span<Entry> out) {
  if (earliest_.deadline > now) return 0;
  // Seen from the back, the list becomes: the batch in order, other due entries, the rest.
  const auto back = entries_.rbegin();
  const auto due_end = std::partition(back, entries_.rend(),
                                      [now](const Entry& entry) { return entry.deadline <= now; });
  const ptrdiff_t count = std::min(due_end - back, static_cast<ptrdiff_t>(out.size()));
  std::partial_sort(back, back + count, due_end,
                    [](const Entry& a, const Entry& b) { return a.deadline < b.deadline; });
  std::copy_n(back, count, out.begin());
  entries_.erase(entries_.end() - count, entries_.end());
  FindEarliest();
  return static_cast<size_t>(count);
}

Nanos ListQueue::NextWake() {
  if (earliest_.deadline != kNever && is_stale_(earliest_.ticket)) Sweep(size());
  return earliest_.deadline;
}

bool ListQueue::Sweep(size_t /*budget*/) {
  const auto stale = [this](const Entry& entry) { return is_stale_(entry.ticket); };
  entries_.erase(std::remove_if(entries_.begin(), entries_.end(), stale), entries_.end());
  FindEarliest();
  return true;
}

void ListQueue::FindEarliest() {
  Entry earliest = {kNever, 0};
  for (const Entry& entry : entries_) {
    if (entry.deadline < earliest.deadline) earliest = entry;
  }
  earliest_ = earliest;
}

size_t ListQueue::memory_bytes() const {
  return sizeof(*this) + entries_.capacity() * sizeof(Entry);
}

}  // namespace timer_thread::queue
