// One mutex around a std::priority_queue. That cannot remove an entry, so a cancel frees the
// timer's record, and the entry is dropped when it comes to the top.

#include <queue>
#include <vector>

#include "bench/contenders/one_mutex.h"
#include "bench/workloads/run_case.h"

namespace bench {
namespace {

class StdHeap {
 public:
  struct Slot {
    uint32_t index = 0;
    uint32_t generation = 0;
  };

  void Push(Slot& slot, Nanos deadline, Call call) {
    if (free_.empty()) {
      free_.push_back(static_cast<uint32_t>(records_.size()));
      records_.emplace_back();
    }
    Record& record = records_[free_.back()];
    record.call = call;
    slot = {free_.back(), record.generation};
    free_.pop_back();
    heap_.push({deadline, slot});
  }

  bool Remove(Slot slot) {
    if (records_[slot.index].generation != slot.generation) return false;
    ++records_[slot.index].generation;
    free_.push_back(slot.index);
    return true;
  }

  Nanos Earliest() const { return heap_.empty() ? INT64_MAX : heap_.top().deadline; }

  Call Pop() {
    const Slot slot = heap_.top().slot;
    heap_.pop();
    return Remove(slot) ? records_[slot.index].call : Call();
  }

 private:
  struct Record {
    uint32_t generation = 1;
    Call call;
  };
  struct Entry {
    bool operator<(const Entry& other) const { return deadline > other.deadline; }

    Nanos deadline;
    Slot slot;
  };

  // Record 0 is never used, so that an empty Slot matches no timer.
  std::vector<Record> records_{1};
  std::vector<uint32_t> free_;
  std::priority_queue<Entry> heap_;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  return WorkerMain(argc, argv, bench::RunCase<bench::OneMutex<bench::StdHeap>>);
}
