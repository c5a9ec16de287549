#include "bench/workloads/work.h"

namespace bench {

// Aligned, because the speed of the loop would otherwise depend on where each worker has it.
[[gnu::aligned(64)]] void Work::Do() {
  Random random = random_;  // Local copies, because a store of a byte may alias the members.
  uint8_t* const memory = memory_.data();
  const size_t bytes = memory_.size();
  for (size_t i = writes_; i > 0; --i) memory[random.Below(bytes)] = static_cast<uint8_t>(i);
  random_ = random;
  // Waits for the writes, as any lock or system call of a real request would. Otherwise the timer's
  // first locked instruction would wait for them, and be charged with that time.
  ++calls_;
}

}  // namespace bench
