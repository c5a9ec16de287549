#include "bench/workloads/spinners.h"

#include <algorithm>

#include "bench/process.h"

namespace bench {

Spinners::Spinners(const Case& c)
    : phase_(std::min(50 * kMs, c.duration)),
      phases_(static_cast<size_t>(c.duration / phase_ + 1) / 2 * 2 + 1),
      start_(MonotonicNow() + c.timeout),
      work_(c.threads, std::vector<uint64_t>(phases_)) {
  for (std::vector<uint64_t>& work : work_) threads_.emplace_back([this, &work] { Spin(work); });
}

std::vector<Nanos> Spinners::InEveryOtherPhase(const std::vector<Nanos>& times) const {
  std::vector<Nanos> kept;
  for (const Nanos time : times) {
    if (time / phase_ % 2 == 0) kept.push_back(phase_ + time);
  }
  return kept;
}

void Spinners::Spin(std::vector<uint64_t>& work_in_phase) const {
  Work work = MakeWork();
  for (;;) {
    work.Do();
    const Nanos elapsed = MonotonicNow() - start_;
    if (elapsed < 0) continue;
    const auto phase = static_cast<size_t>(elapsed / phase_);
    if (phase >= phases_) return;
    ++work_in_phase[phase];
  }
}

void Spinners::JoinAndReport() {
  for (std::thread& thread : threads_) thread.join();
  std::vector<double> work(phases_);
  for (const std::vector<uint64_t>& of_thread : work_) {
    for (size_t i = 0; i < phases_; ++i) work[i] += static_cast<double>(of_thread[i]);
  }
  std::vector<double> done, lost;
  for (size_t i = 1; i < phases_; i += 2) {
    done.push_back(work[i] * kMs / static_cast<double>(phase_));
    lost.push_back(100 * (1 - work[i] / std::max((work[i - 1] + work[i + 1]) / 2, 1.0)));
  }
  Report("work_per_ms", Median(done));
  Report("work_lost_percent", Median(lost));
}

}  // namespace bench
