#include "bench/buckets/flags.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace bench::buckets {
namespace {

constexpr size_t kMaxBuckets = 1024;
constexpr size_t kMaxThreads = 4096;
constexpr size_t kMaxRounds = 100;

absl::Status ParseNumber(absl::string_view text, size_t most, size_t& number) {
  if (absl::SimpleAtoi(text, &number) && number >= 1 && number <= most) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("'", text, "' is not a whole number from 1 to ", most));
}

absl::Status ParseList(absl::string_view text, size_t most, std::set<size_t>& list) {
  list.clear();
  for (const absl::string_view item : absl::StrSplit(text, ',')) {
    if (item.empty()) return absl::InvalidArgumentError("the list has an empty item");
    size_t number = 0;
    if (absl::Status status = ParseNumber(item, most, number); !status.ok()) return status;
    list.insert(number);
  }
  return absl::OkStatus();
}

absl::Status ParseFlag(absl::string_view argument, Flags& flags) {
  const std::pair<absl::string_view, absl::string_view> parts =
      absl::StrSplit(argument, absl::MaxSplits('=', 1));
  const auto& [name, value] = parts;
  if (name != "--buckets" && name != "--threads" && name != "--rounds") {
    return absl::InvalidArgumentError("there is no such flag");
  }
  if (value.empty()) return absl::InvalidArgumentError("it needs a value after '='");
  if (name == "--buckets") return ParseList(value, kMaxBuckets, flags.buckets);
  if (name == "--threads") return ParseList(value, kMaxThreads, flags.threads);
  return ParseNumber(value, kMaxRounds, flags.rounds);
}

}  // namespace

absl::StatusOr<Flags> ParseFlags(const std::vector<std::string>& arguments, size_t cpus) {
  Flags flags = {{1, 4, 16, 64, 256, kMaxBuckets}, {1}, 5};
  for (const size_t each : {1U, 4U, 16U}) flags.threads.insert(std::min(each * cpus, kMaxThreads));
  for (const std::string& argument : arguments) {
    if (const absl::Status status = ParseFlag(argument, flags); !status.ok()) {
      return absl::InvalidArgumentError(absl::StrCat(argument, ": ", status.message()));
    }
  }
  return flags;
}

}  // namespace bench::buckets
