// One mutex around a binary heap in which each timer records its position. It allocates nothing,
// and a cancel removes its entry at once.

#include <vector>

#include "bench/contenders/one_mutex.h"
#include "bench/workloads/run_case.h"

namespace bench {
namespace {

class IntrusiveHeap {
 public:
  struct Slot {
    size_t position = 0;  // 0 when not in the heap.
    Call call;
  };

  void Push(Slot& slot, Nanos deadline, Call call) {
    slot.call = call;
    heap_.emplace_back();
    Place({deadline, &slot}, heap_.size() - 1);
  }

  bool Remove(Slot& slot) {
    if (slot.position == 0) return false;
    const Entry last = heap_.back();
    heap_.pop_back();
    if (last.slot != &slot) Place(last, slot.position);
    slot.position = 0;
    return true;
  }

  Nanos Earliest() const { return heap_.size() > 1 ? heap_[1].deadline : INT64_MAX; }

  Call Pop() {
    Slot& first = *heap_[1].slot;
    Remove(first);
    return first.call;
  }

 private:
  struct Entry {
    Nanos deadline;
    Slot* slot;
  };

  // Moves the hole up or down to where `entry` belongs.
  void Place(Entry entry, size_t hole) {
    const auto fill_from = [&](size_t from) {
      heap_[hole] = heap_[from];
      heap_[hole].slot->position = hole;
      hole = from;
    };
    while (entry.deadline < heap_[hole / 2].deadline) fill_from(hole / 2);
    for (size_t child = 2 * hole; child < heap_.size(); child = 2 * hole) {
      if (child + 1 < heap_.size() && heap_[child + 1].deadline < heap_[child].deadline) ++child;
      if (heap_[child].deadline >= entry.deadline) break;
      fill_from(child);
    }
    heap_[hole] = entry;
    entry.slot->position = hole;
  }

  std::vector<Entry> heap_ = {{INT64_MIN, nullptr}};  // The root is at 1, below a sentinel.
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return WorkerMain(argc, argv, bench::RunCase<bench::OneMutex<bench::IntrusiveHeap>>);
}
