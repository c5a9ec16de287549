// Not public. Tasks are allocated, handed to buckets and drained a block at a time.

#ifndef TIMER_THREAD_INTERNAL_BLOCK_H_
#define TIMER_THREAD_INTERNAL_BLOCK_H_

#include <array>
#include <cstdint>

#include "absl/numeric/bits.h"
#include "timer_thread/internal/geometry.h"
#include "timer_thread/internal/task.h"

namespace timer_thread::internal {

struct Block {
  // Bit i is set if tasks[i] is free. The loads do not depend on each other, so the cache misses of
  // tasks that were cancelled on another core overlap.
  uint64_t FreeTasks() const {
    uint64_t free_tasks = 0;
#pragma GCC unroll 8
    for (uint32_t i = kTasksPerBlock; i-- > 0;) {
      free_tasks = free_tasks * 2 + (tasks[i].IsFree() ? 1 : 0);
    }
    return free_tasks;
  }

  // Only a block that is at least half free is worth refilling.
  static bool IsRoomy(uint64_t free_tasks) {
    return static_cast<uint32_t>(absl::popcount(free_tasks)) * 2 >= kTasksPerBlock;
  }

  std::array<Task, kTasksPerBlock> tasks;
  uint32_t number = 0;    // tasks[i] has the index number * kTasksPerBlock + i.
  Block* next = nullptr;  // Guarded by the mutex of the list that holds the block.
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

#endif  // TIMER_THREAD_INTERNAL_BLOCK_H_
