#include "bench/buckets/matrix.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "bench/process.h"

namespace bench::buckets {
namespace {

constexpr double kMargin = 0.1;  // Smaller differences are within the noise of a short run.

// For each round, the cost of `row` over that of `reference`: the geometric mean over the threads.
std::vector<double> RelativeCosts(const Row& row, const Row& reference) {
  std::vector<double> costs(row.begin()->second.cpu_ns.size(), 1.0);
  for (const auto& [threads, cell] : row) {
    for (size_t round = 0; round < costs.size(); ++round) {
      const double ratio = cell.cpu_ns[round] / reference.at(threads).cpu_ns[round];
      costs[round] *= std::pow(ratio, 1 / static_cast<double>(row.size()));
    }
  }
  return costs;
}

}  // namespace

std::string Format(const Matrix& matrix) {
  std::string text =
      "CPU for a timeout in ns, and in brackets the contended locks in a million timeouts:\n\n";
  absl::StrAppendFormat(&text, "%-15s", "buckets");
  for (const auto& [threads, cell] : matrix.rows.begin()->second) {
    absl::StrAppendFormat(&text, " %15s", absl::StrCat(threads, " thread", threads > 1 ? "s" : ""));
  }
  for (const auto& [buckets, row] : matrix.rows) {
    const char* const mark = buckets == matrix.default_buckets ? " (default)" : "";
    absl::StrAppendFormat(&text, "\n%5d%-10s", buckets, mark);
    for (const auto& [threads, cell] : row) {
      absl::StrAppendFormat(
          &text, " %15s",
          absl::StrFormat("%.0f (%.0f)", Median(cell.cpu_ns), Median(cell.contended_per_million)));
    }
  }
  return text + "\n";
}

std::string Advise(const Matrix& matrix) {
  size_t best = matrix.default_buckets;
  double best_cost = 1 - kMargin;
  for (const auto& [buckets, row] : matrix.rows) {
    const std::vector<double> costs = RelativeCosts(row, matrix.rows.at(matrix.default_buckets));
    const bool always_cheaper = *std::max_element(costs.begin(), costs.end()) < 1;
    if (!always_cheaper || Median(costs) >= best_cost) continue;
    best = buckets;
    best_cost = Median(costs);
  }
  if (best == matrix.default_buckets) {
    return absl::StrFormat(
        "Keep the default of %d buckets: no other count was clearly cheaper on this machine.",
        best);
  }
  return absl::StrFormat(
      "Set num_buckets = %d: on this machine it cost %.0f%% less than the default of %d.", best,
      100 * (1 - best_cost), matrix.default_buckets);
}

}  // namespace bench::buckets
