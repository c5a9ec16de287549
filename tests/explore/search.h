// Three ways to make the choices of an execution: all of them in turn, at random, or as recorded.
//
// Choice 0 is always the plain course of events. A deviation is any other choice where the plain
// course was open: a preemption, a freeze, a load of an old value, a spurious wake-up, a failed
// allocation or a refusal to take pages back. Which thread follows one that blocks is a free
// choice, and so is what a scenario picks.

#ifndef TESTS_EXPLORE_SEARCH_H_
#define TESTS_EXPLORE_SEARCH_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace timer_thread::explore {

// An execution that goes on for longer is reported as a livelock.
inline constexpr uint32_t kMaxSteps = 20'000;

inline constexpr uint32_t kMaxBound = 255;

enum class Choice { kFree, kDeviation };

// The choice at one position of an execution. A schedule lists those that are not 0.
struct Decision {
  uint32_t position = 0;
  uint32_t choice = 0;
};
using Schedule = std::vector<Decision>;

// Reads "position:choice,position:choice", as PrintSchedule writes it to stderr.
std::optional<Schedule> ParseSchedule(std::string_view text);
void PrintSchedule(const Schedule& schedule);

// Nothing here allocates during an execution, when the heap belongs to the model.
class Search {
 public:
  Search();
  Search(const Search&) = delete;
  Search& operator=(const Search&) = delete;
  virtual ~Search() = default;

  // Prepares an execution. False if there are no more.
  bool Next();

  // A number below `count`.
  uint32_t Choose(uint32_t count, Choice kind);

  // True if all that can follow this state has been, or will be, seen in other executions.
  virtual bool IsCovered(uint64_t /*state*/) { return false; }

  // Of the present execution, so far.
  const Schedule& schedule() const { return schedule_; }

 protected:
  uint32_t position() const { return position_; }

 private:
  virtual bool Advance() = 0;
  virtual uint32_t Decide(uint32_t count, Choice kind) = 0;

  uint32_t position_ = 0;
  Schedule schedule_;
};

// Depth first, through every schedule with at most `bound` deviations.
class ExhaustiveSearch final : public Search {
 public:
  ExhaustiveSearch(uint32_t bound, bool prune);

  bool IsCovered(uint64_t state) override;

 private:
  struct Branch {
    uint32_t choice = 0;
    uint32_t count = 0;
  };

  bool Advance() override;
  uint32_t Decide(uint32_t count, Choice kind) override;
  uint64_t& EntryOf(uint64_t state);
  void GrowTable();

  const uint32_t bound_;
  bool started_ = false;
  uint32_t budget_ = 0;  // Deviations left in this execution.
  size_t depth_ = 0;
  std::vector<Branch> path_;

  // A state, with the budget that it was explored with in its low byte. A collision only evicts.
  std::vector<uint64_t> visited_;
  size_t entries_ = 0;
};

// One execution for each of `count` seeds, from `first_seed` on.
class RandomSearch final : public Search {
 public:
  RandomSearch(uint64_t first_seed, uint64_t count) : next_seed_(first_seed), left_(count) {}

 private:
  bool Advance() override;
  uint32_t Decide(uint32_t count, Choice kind) override;
  uint32_t Below(uint32_t limit);

  uint64_t next_seed_;
  uint64_t left_;
  uint64_t stream_ = 0;
  uint64_t draws_ = 0;
  uint32_t mean_run_ = 0;  // Steps between deviations.
};

class Replay final : public Search {
 public:
  explicit Replay(Schedule recorded) : recorded_(std::move(recorded)) {}

 private:
  bool Advance() override;
  uint32_t Decide(uint32_t count, Choice kind) override;

  const Schedule recorded_;
  bool started_ = false;
  size_t next_ = 0;
};

}  // namespace timer_thread::explore

#endif  // TESTS_EXPLORE_SEARCH_H_
