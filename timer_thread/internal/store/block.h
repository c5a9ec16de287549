// Not public. Tasks are allocated, handed to buckets and drained a block at a time.

#ifndef TIMER_THREAD_INTERNAL_STORE_BLOCK_H_
#define TIMER_THREAD_INTERNAL_STORE_BLOCK_H_

#include <array>
#include <cstdint>

#include "absl/base/optimization.h"
#include "absl/numeric/bits.h"
#include "timer_thread/internal/store/geometry.h"
#include "timer_thread/internal/store/task.h"

namespace timer_thread::internal {

struct Block {
  // Bit i is set if tasks[i] is free. The loads do not depend on each other, so the cache misses of
  // tasks that were cancelled on another core overlap.
  uint64_t FreeTasks() const {
    uint64_t taken = ~uint64_t{0};
#pragma GCC unroll 64
    for (uint32_t i = 1; i <= kTasksPerBlock; ++i) {
      taken = taken * 2 + tasks[kTasksPerBlock - i].TakenBit();
    }
    return ~taken;
  }

  // Looks at every eighth task, from `first` % 8. For a roomy block, at least half of the values of
  // `first` give true.
  bool HasFreeSample(uint32_t first) const {
    constexpr uint32_t kStride = (kTasksPerBlock + 7) / 8;
    uint64_t all_taken = 1;
    for (uint32_t i = first % kStride; i < kTasksPerBlock; i += kStride)
      all_taken &= tasks[i].TakenBit();
    return all_taken == 0;
  }

  // Only a block that is at least half free is worth refilling.
  static bool IsRoomy(uint64_t free_tasks) {
    return static_cast<uint32_t>(absl::popcount(free_tasks)) * 2 >= kTasksPerBlock;
  }

  bool IsMarkedBy(Nanos time) const {
    return ABSL_PREDICT_TRUE(mark->load() <= time) &&
           ABSL_PREDICT_TRUE(segment_mark->load() <= time);
  }

  std::array<Task, kTasksPerBlock> tasks;
  uint32_t number = 0;    // tasks[i] has the index number * kTasksPerBlock + i.
  Block* next = nullptr;  // Guarded by the mutex of the list that holds the block.

  // The words of steps P2 and P3 in alarm.h, which the pool keeps.
  const Atomic<Nanos>* mark = nullptr;
  const Atomic<Nanos>* segment_mark = nullptr;
};

// First in, first out. A block is in one list at most.
class BlockList {
 public:
  uint32_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  Block& front() const { return *front_; }

  void Push(Block& block) {
    (size_++ == 0 ? front_ : back_->next) = &block;
    back_ = &block;
  }

  Block& Pop() {
    Block& block = *front_;
    front_ = block.next;
    --size_;
    return block;
  }

 private:
  Block* front_ = nullptr;
  Block* back_ = nullptr;
  uint32_t size_ = 0;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_STORE_BLOCK_H_
