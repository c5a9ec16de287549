#include "tests/explore/search.h"

#include <cstdio>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "tests/explore/check.h"
#include "tests/explore/memory.h"

namespace timer_thread::explore {
namespace {

constexpr size_t kMaxChoices = size_t{4} * kMaxSteps;
constexpr uint64_t kBudgetMask = kMaxBound;
constexpr size_t kSmallestTable = size_t{1} << 14;
constexpr size_t kLargestTable = size_t{1} << 26;  // 512 MB.

}  // namespace

std::optional<Schedule> ParseSchedule(std::string_view text) {
  Schedule schedule;
  for (const absl::string_view item :
       absl::StrSplit(absl::string_view(text.data(), text.size()), ',', absl::SkipEmpty())) {
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(item, absl::MaxSplits(':', 1));
    Decision decision;
    if (!absl::SimpleAtoi(parts.first, &decision.position) ||
        !absl::SimpleAtoi(parts.second, &decision.choice) ||
        (!schedule.empty() && decision.position <= schedule.back().position)) {
      return std::nullopt;
    }
    schedule.push_back(decision);
  }
  return schedule;
}

void PrintSchedule(const Schedule& schedule) {
  if (schedule.empty()) std::fputs("0:0", stderr);
  const char* separator = "";
  for (const Decision& decision : schedule) {
    std::fprintf(stderr, "%s%u:%u", std::exchange(separator, ","), decision.position,
                 decision.choice);
  }
}

Search::Search() { schedule_.reserve(kMaxChoices); }

bool Search::Next() {
  position_ = 0;
  schedule_.clear();
  return Advance();
}

uint32_t Search::Choose(uint32_t count, Choice kind) {
  if (count == 1) return 0;
  Check(position_ < kMaxChoices, "too many choices in one execution");
  const uint32_t choice = Decide(count, kind);
  if (choice != 0) schedule_.push_back({position_, choice});
  ++position_;
  return choice;
}

ExhaustiveSearch::ExhaustiveSearch(uint32_t bound, bool prune)
    : bound_(bound), visited_(prune ? kSmallestTable : 0) {
  path_.reserve(kMaxChoices);
}

bool ExhaustiveSearch::IsCovered(uint64_t state) {
  if (visited_.empty() || depth_ < path_.size()) return false;  // On the way to a new branch.
  uint64_t& entry = EntryOf(state);
  if ((entry ^ state) <= kBudgetMask && (entry & kBudgetMask) >= budget_) return true;
  entries_ += entry == 0 ? 1 : 0;
  entry = (state & ~kBudgetMask) | budget_;
  return false;
}

uint64_t& ExhaustiveSearch::EntryOf(uint64_t state) {
  return visited_[state >> 8 & (visited_.size() - 1)];
}

void ExhaustiveSearch::GrowTable() {
  for (const uint64_t entry : std::exchange(visited_, std::vector<uint64_t>(4 * visited_.size()))) {
    if (entry != 0) EntryOf(entry) = entry;
  }
}

bool ExhaustiveSearch::Advance() {
  Check(depth_ == path_.size(), "the scenario is not deterministic");
  if (entries_ > visited_.size() / 2 && visited_.size() < kLargestTable) GrowTable();
  budget_ = bound_;
  depth_ = 0;
  if (!std::exchange(started_, true)) return true;
  while (!path_.empty() && ++path_.back().choice == path_.back().count) path_.pop_back();
  return !path_.empty();
}

uint32_t ExhaustiveSearch::Decide(uint32_t count, Choice kind) {
  if (kind == Choice::kDeviation && budget_ == 0) return 0;
  if (depth_ == path_.size()) path_.push_back({0, count});
  const Branch branch = path_[depth_++];
  Check(branch.count == count, "the scenario is not deterministic");
  if (kind == Choice::kDeviation && branch.choice != 0) --budget_;
  return branch.choice;
}

bool RandomSearch::Advance() {
  if (left_ == 0) return false;
  --left_;
  stream_ = Mix(next_seed_++, 0);
  draws_ = 0;
  // Some faults need many switches close together, and others one thread held back for long.
  mean_run_ = 2U << Below(6);
  return true;
}

uint32_t RandomSearch::Decide(uint32_t count, Choice kind) {
  if (kind == Choice::kFree) return Below(count);
  return Below(mean_run_) == 0 ? 1 + Below(count - 1) : 0;
}

uint32_t RandomSearch::Below(uint32_t limit) {
  return static_cast<uint32_t>((Mix(Mix(stream_, ++draws_), 0) >> 32) * limit >> 32);
}

bool Replay::Advance() { return !std::exchange(started_, true); }

uint32_t Replay::Decide(uint32_t count, Choice /*kind*/) {
  if (next_ == recorded_.size() || recorded_[next_].position != position()) return 0;
  Check(recorded_[next_].choice < count, "the schedule is of another scenario or other source");
  return recorded_[next_++].choice;
}

}  // namespace timer_thread::explore
