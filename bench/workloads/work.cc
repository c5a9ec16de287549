#include "bench/workloads/work.h"

namespace bench {

Work Work::Lasting(size_t bytes, Nanos time) {
  constexpr size_t kTrialWrites = 5000;
  Work work(bytes, kTrialWrites);
  std::vector<double> trials(300);
  for (double& trial : trials) {
    const Nanos start = MonotonicNow();
    work.Do();
    trial = static_cast<double>(MonotonicNow() - start);
  }
  work.writes_ = static_cast<size_t>(kTrialWrites * static_cast<double>(time) / Median(trials));
  return work;
}

void Work::Do() {
  Random random = random_;  // Local copies, because a store of a byte may alias the members.
  uint8_t* const memory = memory_.data();
  const size_t bytes = memory_.size();
  for (size_t i = writes_; i > 0; --i) memory[random.Below(bytes)] = static_cast<uint8_t>(i);
  random_ = random;
}

}  // namespace bench
