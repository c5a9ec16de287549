#include "timer_thread/internal/queue/entry_heap.h"

namespace timer_thread::queue {

void EntryHeap::SpillToRun() {
  // Entries that were pushed in order, or with one deadline, lie in the heap already sorted.
  if (!std::is_sorted(heap_.begin(), heap_.end())) std::sort(heap_.begin(), heap_.end());
  SortedRun run = {heap_.front().deadline, Bag(), /*unswept=*/false};
  for (const Entry& entry : heap_) run.entries.Push(entry, allocator_);
  runs_.push_back(run);
  std::push_heap(runs_.begin(), runs_.end(), Later());
  in_runs_ += heap_.size();
  heap_.clear();
}

Entry EntryHeap::PopFromRun() {
  SortedRun& run = runs_.front();
  const Entry entry = run.entries.Pop(allocator_);
  --in_runs_;
  if (run.entries.empty()) {
    std::pop_heap(runs_.begin(), runs_.end(), Later());
    runs_.pop_back();
    return entry;
  }
  // Often the same run stays on top: it does if neither of its children is earlier.
  const Nanos next = run.entries.front().deadline;
  const auto precedes = [&](size_t i) { return i < runs_.size() && runs_[i].deadline < next; };
  if (precedes(1) || precedes(2)) {
    std::pop_heap(runs_.begin(), runs_.end(), Later());
    runs_.back().deadline = next;
    std::push_heap(runs_.begin(), runs_.end(), Later());
  } else {
    run.deadline = next;
  }
  return entry;
}

bool EntryHeap::Sweep(const IsStale& is_stale, size_t budget) {
  size_t spent = 0;
  if (!sweeping_) {
    sweeping_ = true;
    for (SortedRun& run : runs_) run.unswept = true;
    spent = heap_.size();
    const auto stale = [&](const Entry& entry) { return is_stale(entry.ticket); };
    heap_.erase(std::remove_if(heap_.begin(), heap_.end(), stale), heap_.end());
    std::make_heap(heap_.begin(), heap_.end(), Later());
  }
  // A short run counts as a full one, since finding it and taking it out are most of its cost.
  for (;; spent += kCapacity) {
    const auto run =
        std::find_if(runs_.begin(), runs_.end(), [](const SortedRun& r) { return r.unswept; });
    if (run == runs_.end()) break;
    if (spent >= budget) return false;
    SweepRun(is_stale, run);
  }
  sweeping_ = false;
  return true;
}

// The live entries are pushed again, so that the remains of many runs merge into few.
void EntryHeap::SweepRun(const IsStale& is_stale, std::vector<SortedRun>::iterator run) {
  Bag entries = run->entries;
  *run = runs_.back();
  runs_.pop_back();
  std::make_heap(runs_.begin(), runs_.end(), Later());
  in_runs_ -= entries.size();
  while (!entries.empty()) {
    const Entry entry = entries.Pop(allocator_);
    if (!is_stale(entry.ticket)) Push(entry);
  }
}

void EntryHeap::Shrink() {
  heap_.shrink_to_fit();
  runs_.shrink_to_fit();
}

}  // namespace timer_thread::queue
