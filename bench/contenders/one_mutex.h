// The usual home-made timer: one mutex around a heap, and a thread on a condition variable.

#ifndef BENCH_CONTENDERS_ONE_MUTEX_H_
#define BENCH_CONTENDERS_ONE_MUTEX_H_

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "bench/workloads/contender.h"

namespace bench {

// Heap has a Slot, Push, Remove, Earliest, and Pop, which may return a Call with no function.
template <class Heap>
class OneMutex : public Contender {
 public:
  using Slot = typename Heap::Slot;

  explicit OneMutex(const Case& /*c*/) {
    std::thread([this] { Loop(); }).detach();
  }

  void Arm(Slot& slot, When when, Function function, void* argument) {
    std::unique_lock<std::mutex> lock(mutex_);
    heap_.Push(slot, when.deadline(), {function, argument});
    if (when.deadline() >= wake_at_) return;
    wake_at_ = when.deadline();
    lock.unlock();
    changed_.notify_one();
  }

  bool Cancel(Slot& slot) {
    const std::lock_guard<std::mutex> lock(mutex_);
    return heap_.Remove(slot);
  }

 private:
  void Loop() {
    std::unique_lock<std::mutex> lock(mutex_);
    for (;;) {
      for (const Nanos now = Now(); (wake_at_ = heap_.Earliest()) <= now;) {
        const Call due = heap_.Pop();
        if (due.function == nullptr) continue;
        lock.unlock();
        due();
        lock.lock();
      }
      if (wake_at_ <= Now()) continue;
      using std::chrono::steady_clock;
      changed_.wait_until(lock, steady_clock::time_point{std::chrono::nanoseconds{wake_at_}});
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  Heap heap_;
  Nanos wake_at_ = 0;
};

}  // namespace bench

#endif  // BENCH_CONTENDERS_ONE_MUTEX_H_
