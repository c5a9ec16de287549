#include "timer_thread/internal/queue/tree_queue.h"

namespace timer_thread::queue {

void TreeQueue::Push(Entry entry, Nanos /*now*/) {
  // Timeouts mostly arrive in order, and then the hint avoids the search.
  tree_.emplace_hint(tree_.end(), entry.deadline, entry.ticket);
}

size_t TreeQueue::PopDue(Nanos now, absl::Span<Entry> out) {
  size_t count = 0;
  while (count < out.size() && !tree_.empty() && tree_.begin()->first <= now) {
    out[count++] = PopFirst();
  }
  return count;
}

Entry TreeQueue::PopFirst() {
  const auto first = tree_.begin();
  const Entry entry = {first->first, first->second};
  if (sweep_next_ == first) ++sweep_next_;
  tree_.erase(first);
  return entry;
}

Nanos TreeQueue::NextWake() {
  for (int left = 512; left > 0 && !tree_.empty() && is_stale_(tree_.begin()->second); --left) {
    PopFirst();
  }
  return tree_.empty() ? kNever : tree_.begin()->first;
}

bool TreeQueue::Sweep(size_t budget) {
  if (sweep_next_ == tree_.end()) sweep_next_ = tree_.begin();
  for (; budget > 0 && sweep_next_ != tree_.end(); --budget) {
    // A live entry gets a new node, so that the few that are left do not pin an arena each.
    if (!is_stale_(sweep_next_->second)) tree_.emplace_hint(sweep_next_, *sweep_next_);
    sweep_next_ = tree_.erase(sweep_next_);
  }
  return sweep_next_ == tree_.end();
}

}  // namespace timer_thread::queue
