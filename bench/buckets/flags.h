// The command line of `tools/run buckets`.

#ifndef BENCH_BUCKETS_FLAGS_H_
#define BENCH_BUCKETS_FLAGS_H_

#include <cstddef>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace bench::buckets {

inline constexpr char kUsage[] =
    "usage: tools/run buckets [--buckets=LIST] [--threads=LIST] [--rounds=N]\n"
    "\n"
    "Measures what a timeout costs for each number of buckets and of threads, and advises a value\n"
    "for SchedulerOptions::num_buckets. A LIST is numbers separated by commas.\n"
    "\n"
    "  --buckets  1 to 1024; 1,4,16,64,256,1024 if not given. The library's default is added.\n"
    "  --threads  1 to 4096; if not given, one thread, and 1, 4 and 16 for each CPU.\n"
    "  --rounds   1 to 100; 5 if not given. Each takes about 0.15 s for each cell.\n";

struct Flags {
  std::set<size_t> buckets;
  std::set<size_t> threads;
  size_t rounds = 0;
};

// An error names the flag, and the item that is wrong.
absl::StatusOr<Flags> ParseFlags(const std::vector<std::string>& arguments, size_t cpus);

}  // namespace bench::buckets

#endif  // BENCH_BUCKETS_FLAGS_H_
