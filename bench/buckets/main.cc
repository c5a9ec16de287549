// Measures the tight loop of requests for each number of buckets and of threads.

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "bench/buckets/flags.h"
#include "bench/buckets/matrix.h"
#include "bench/contenders/ours.h"
#include "bench/cpus.h"
#include "bench/workloads/requests.h"
#include "timer_thread/internal/engine/core.h"

namespace bench::buckets {
namespace {

size_t DefaultBuckets() {
  const auto timers = timer_thread::TimerThread::Create().value();
  return timer_thread::internal::SchedulerAccess::CoreOf(*timers).buckets.all().size();
}

void AddSample(size_t buckets, size_t threads, Cell& cell) {
  Case c;
  c.buckets = buckets;
  c.threads = threads;
  c.pinned = threads == CpuCount();
  c.duration = 80 * kMs;
  c.settle = kMs;
  WithLambda contender(c);
  cell.cpu_ns.push_back(TimeChurn(contender, c).cpu);
  const timer_thread::Stats stats = contender.timers().GetStats();
  cell.contended_per_million.push_back(static_cast<double>(stats.contended_locks) * 1e6 /
                                       static_cast<double>(stats.scheduled));
}

// The rows of one column are measured one after another, because the machine's speed drifts.
void Measure(const Flags& flags, Matrix& matrix) {
  const bool terminal = isatty(STDERR_FILENO) != 0;
  for (size_t round = 1; round <= flags.rounds; ++round) {
    if (!terminal) std::fprintf(stderr, "Round %zu of %zu\n", round, flags.rounds);
    for (const size_t threads : flags.threads) {
      for (auto& [buckets, row] : matrix.rows) {
        if (terminal) {
          std::fprintf(stderr, "\r\033[KRound %zu of %zu: threads %zu, buckets %zu", round,
                       flags.rounds, threads, buckets);
        }
        AddSample(buckets, threads, row[threads]);
      }
    }
  }
  if (terminal) std::fputs("\r\033[K", stderr);
}

int Main(const std::vector<std::string>& arguments) {
  if (std::count(arguments.begin(), arguments.end(), "--help") != 0) {
    std::fputs(kUsage, stdout);
    return 0;
  }
  const absl::StatusOr<Flags> flags = ParseFlags(arguments, CpuCount());
  if (!flags.ok()) {
    absl::FPrintF(stderr, "%s; see --help\n", flags.status().message());
    return 2;
  }

  Matrix matrix;
  matrix.default_buckets = DefaultBuckets();
  matrix.rows[matrix.default_buckets] = {};
  for (const size_t buckets : flags->buckets) matrix.rows[buckets] = {};
  Measure(*flags, matrix);
  std::printf("Each thread keeps %zu timeouts in flight, in a tight loop. CPUs: %zu.\n%s\n%s\n",
              Case().live, CpuCount(), Format(matrix).c_str(), Advise(matrix).c_str());
  return 0;
}

}  // namespace
}  // namespace bench::buckets

int main(int argc, char** argv) { return bench::buckets::Main({argv + 1, argv + argc}); }
