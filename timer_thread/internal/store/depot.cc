#include "timer_thread/internal/store/depot.h"

#include <algorithm>

namespace timer_thread::internal {

Block* Depot::Exchange(Block* crowded) {
  BlockList probes;
  uint32_t dice = 0;
  {
    const MutexLock lock(mutex_);
    dice = dice_ = dice_ * 1664525 + 1013904223;
    // There is no need to look while the roomy blocks would last for a whole lap.
    const bool look = roomy_.size() * kProbes < crowded_.size();
    while (look && probes.size() < kProbes && !crowded_.empty()) probes.Push(crowded_.Pop());
  }

  BlockList found_roomy;
  BlockList still_crowded;
  while (!probes.empty()) {
    Block& block = probes.Pop();
    // While the pool grows nearly all are full, and reading them whole would double its cost.
    const bool roomy = block.HasFreeSample(dice >> 24) && Block::IsRoomy(block.FreeTasks());
    (roomy ? found_roomy : still_crowded).Push(block);
  }

  const MutexLock lock(mutex_);
  while (!found_roomy.empty()) roomy_.Push(found_roomy.Pop());
  while (!still_crowded.empty()) crowded_.Push(still_crowded.Pop());
  if (crowded != nullptr) crowded_.Push(*crowded);
  if (!roomy_.empty()) return &roomy_.Pop();
  Block* added = pool_.Grow();
  return added != nullptr ? added : FindAnyFreeTask();
}

void Depot::TakeBack(BlockList& blocks) {
  const MutexLock lock(mutex_);
  while (!blocks.empty()) crowded_.Push(blocks.Pop());  // The probes will find the roomy ones.
}

Block* Depot::FindAnyFreeTask() {
  // Bounded, so that a refusal is quick. The next call goes on where this one stopped.
  for (uint32_t left = std::min(crowded_.size(), 1024U); left > 0; --left) {
    Block& block = crowded_.Pop();
    if (block.FreeTasks() != 0) return &block;
    crowded_.Push(block);
  }
  return nullptr;
}

}  // namespace timer_thread::internal
