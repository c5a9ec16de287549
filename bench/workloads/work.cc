#include "bench/workloads/work.h"

namespace bench {

void Work::Do() {
  Random random = random_;  // Local copies, because a store of a byte may alias the members.
  uint8_t* const memory = memory_.data();
  const size_t bytes = memory_.size();
  for (size_t i = writes_; i > 0; --i) memory[random.Below(bytes)] = static_cast<uint8_t>(i);
  random_ = random;
}

}  // namespace bench
