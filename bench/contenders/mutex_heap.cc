// The usual home-made timer: one mutex around a binary heap, and a thread on a condition variable.
// The heap is intrusive, so it allocates nothing, and a cancel removes its entry at once.

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "bench/workloads/run_case.h"

namespace bench {
namespace {

class MutexHeap : public Contender {
 public:
  struct Slot {
    size_t position = 0;  // 0 when not in the heap.
    Function function = nullptr;
    void* argument = nullptr;
  };

  explicit MutexHeap(const Case& /*c*/) {
    std::thread([this] { Loop(); }).detach();
  }

  void Arm(Slot& slot, When when, Function function, void* argument) {
    std::unique_lock<std::mutex> lock(mutex_);
    slot.function = function;
    slot.argument = argument;
    heap_.emplace_back();
    Place({when.deadline(), &slot}, heap_.size() - 1);
    if (when.deadline() >= wake_at_) return;
    wake_at_ = when.deadline();
    lock.unlock();
    changed_.notify_one();
  }

  void Cancel(Slot& slot) {
    const std::lock_guard<std::mutex> lock(mutex_);
    if (slot.position != 0) Remove(slot);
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

  void Remove(Slot& slot) {
    const Entry last = heap_.back();
    heap_.pop_back();
    if (last.slot != &slot) Place(last, slot.position);
    slot.position = 0;
  }

  void Loop() {
    std::unique_lock<std::mutex> lock(mutex_);
    for (;;) {
      const Nanos now = Now();
      wake_at_ = heap_.size() > 1 ? heap_[1].deadline : now + 3600 * kSec;
      if (wake_at_ > now) {
        using std::chrono::steady_clock;
        changed_.wait_until(lock, steady_clock::time_point(std::chrono::nanoseconds(wake_at_)));
        continue;
      }
      const Slot due = *heap_[1].slot;
      Remove(*heap_[1].slot);
      lock.unlock();
      due.function(due.argument);
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Entry> heap_ = {{INT64_MIN, nullptr}};  // The root is at 1, below a sentinel.
  Nanos wake_at_ = 0;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return WorkerMain(argc, argv, bench::RunCase<bench::MutexHeap>); }
