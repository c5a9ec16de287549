// The measurements of `tools/run buckets`, and what it prints about them.

#ifndef BENCH_BUCKETS_MATRIX_H_
#define BENCH_BUCKETS_MATRIX_H_

#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace bench::buckets {

// One sample for each round.
struct Cell {
  std::vector<double> cpu_ns;  // For each request.
  std::vector<double> contended_per_million;
};

// By the number of threads.
using Row = std::map<size_t, Cell>;

// All rows have the same numbers of threads and of rounds.
struct Matrix {
  std::map<size_t, Row> rows;  // By the number of buckets. One is for `default_buckets`.
  size_t default_buckets = 0;
};

// The medians, in aligned columns.
std::string Format(const Matrix& matrix);

// One line. It advises against the default only if another count is clearly cheaper: by a tenth on
// average over the numbers of threads, and in every round.
std::string Advise(const Matrix& matrix);

}  // namespace bench::buckets

#endif  // BENCH_BUCKETS_MATRIX_H_
