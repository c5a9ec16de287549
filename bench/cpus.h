// The CPUs that this process may run on.

#ifndef BENCH_CPUS_H_
#define BENCH_CPUS_H_

#include <cstddef>
#include <optional>

namespace bench {

// The number of CPUs in the affinity mask that the process started with.
size_t CpuCount();

// Binds the calling thread to one of those CPUs. `index` is below CpuCount().
void PinToCpu(size_t index);

// The time in nanoseconds that a cache line takes from the first CPU to the last, measured for
// about a millisecond. On a virtual machine it can change severalfold from one run to the next, as
// the host moves the CPUs, and the cost of contention changes with it. Empty if there is one CPU,
// or if the two never ran at the same time.
std::optional<double> MeasureLineTransfer();

}  // namespace bench

#endif  // BENCH_CPUS_H_
