// Not public. A std heap of entries, the earliest on top.

#ifndef TIMER_THREAD_INTERNAL_QUEUE_ENTRY_HEAP_H_
#define TIMER_THREAD_INTERNAL_QUEUE_ENTRY_HEAP_H_

#include <algorithm>
#include <cstddef>
#include <vector>

#include "timer_thread/internal/queue/entry.h"

namespace timer_thread::queue {

class EntryHeap {
 public:
  bool empty() const { return entries_.empty(); }
  size_t size() const { return entries_.size(); }
  size_t memory_bytes() const { return entries_.capacity() * sizeof(Entry); }
  Nanos earliest() const { return empty() ? kNever : top().deadline; }
  const Entry& top() const { return entries_.front(); }

  void Push(Entry entry) {
    entries_.push_back(entry);
    std::push_heap(entries_.begin(), entries_.end(), Later());
  }

  Entry Pop() {
    std::pop_heap(entries_.begin(), entries_.end(), Later());
    const Entry entry = entries_.back();
    entries_.pop_back();
    return entry;
  }

  void Sweep(const IsStale& is_stale) {
    const auto stale = [&](const Entry& entry) { return is_stale(entry.ticket); };
    entries_.erase(std::remove_if(entries_.begin(), entries_.end(), stale), entries_.end());
    std::make_heap(entries_.begin(), entries_.end(), Later());
  }

 private:
  struct Later {
    bool operator()(const Entry& a, const Entry& b) const { return a.deadline > b.deadline; }
  };

  std::vector<Entry> entries_;
};

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_ENTRY_HEAP_H_
