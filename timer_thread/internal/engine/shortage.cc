#include "timer_thread/internal/engine/shortage.h"

#include <algorithm>

namespace timer_thread::internal {

void TakeBackEntries(Core& core) {
  core.pool.ForEachCommittedBlock([&](Block block) {
    Nanos earliest = kNever;
    for (uint32_t i = 0; i < kTasksPerBlock; ++i) {
      block.task(i).Unqueue();
      earliest = std::min(earliest, block.task(i).UnqueuedDeadline());
    }
    core.wakeup.MarkAgain(block, earliest);
  });
}

void FireFromBlocks(Core& core, Nanos now, absl::FunctionRef<bool()> may_go_on,
                    absl::FunctionRef<void(uint64_t ticket)> fire) {
  core.wakeup.DrainMarked(0, now, may_go_on, [&](Block block) {
    Nanos left = kNever;
    for (uint32_t i = 0; i < kTasksPerBlock; ++i) {
      Task task = block.task(i);
      if (task.UnqueuedDeadline() <= now && may_go_on()) {
        const std::optional<queue::Entry> entry = task.Enqueue();
        if (entry && entry->deadline <= now) {
          fire(entry->ticket);
          continue;
        }
        task.Unqueue();  // It was moved a moment ago.
      }
      left = std::min(left, task.UnqueuedDeadline());
    }
    return left;
  });
}

}  // namespace timer_thread::internal
