// Not public. Unsorted entries: a time range of the heap queue, or a slot of a wheel.

#ifndef TIMER_THREAD_INTERNAL_QUEUE_BAG_H_
#define TIMER_THREAD_INTERNAL_QUEUE_BAG_H_

#include <algorithm>
#include <cstddef>
#include <deque>
#include <memory>

#include "timer_thread/internal/queue/entry.h"

namespace timer_thread::queue {

class Bag {
 public:
  // What a bag that is not empty costs, beyond its entries.
  static constexpr size_t kOverheadBytes = 640;

  bool empty() const { return entries_ == nullptr; }
  size_t size() const { return empty() ? 0 : entries_->size(); }

  // Bounds on the deadlines. Removing an entry does not tighten them.
  Nanos earliest() const { return empty() ? kNever : earliest_; }
  Nanos latest() const { return latest_; }

  void Push(Entry entry) {
    if (empty()) {
      entries_ = std::make_unique<std::deque<Entry>>();
      earliest_ = latest_ = entry.deadline;
      swept_ = 0;
    }
    entries_->push_back(entry);
    earliest_ = std::min(earliest_, entry.deadline);
    latest_ = std::max(latest_, entry.deadline);
  }

  Entry Pop() {
    const Entry entry = entries_->front();
    entries_->pop_front();
    if (entries_->empty()) entries_.reset();
    return entry;
  }

  // Drops stale entries, spending one of `budget` on each that it looks at and taking one from
  // `total` for each that it drops. True when it has been through the whole bag.
  bool Sweep(const IsStale& is_stale, size_t& budget, size_t& total) {
    for (; swept_ < size(); --budget) {
      if (budget == 0) return false;
      Entry& entry = (*entries_)[swept_];
      if (is_stale(entry.ticket)) {
        entry = entries_->back();
        entries_->pop_back();
        if (entries_->empty()) entries_.reset();
        --total;
      } else {
        ++swept_;
      }
    }
    swept_ = 0;
    return true;
  }

 private:
  // A deque grows without copying and shrinks as it empties. Null when empty.
  std::unique_ptr<std::deque<Entry>> entries_;
  Nanos earliest_ = 0;
  Nanos latest_ = 0;
  size_t swept_ = 0;
};

}  // namespace timer_thread::queue

#endif  // TIMER_THREAD_INTERNAL_QUEUE_BAG_H_
