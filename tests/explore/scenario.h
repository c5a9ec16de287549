// The lists of scenarios.

#ifndef TESTS_EXPLORE_SCENARIO_H_
#define TESTS_EXPLORE_SCENARIO_H_

#include <cstdint>
#include <optional>
#include <vector>

namespace timer_thread::explore {

struct Scenario {
  const char* name;
  void (*run)();

  // The deviations of the default exhaustive search. Empty if it is too large for one.
  std::optional<uint32_t> bound;
};

// Races between the methods of a scheduler and its driver.
std::vector<Scenario> SchedulerScenarios();

// The same for a timer thread that has spares.
std::vector<Scenario> SpareScenarios();

// The same for an IdleTracker.
std::vector<Scenario> IdleScenarios();

// The same for a TimerGroup.
std::vector<Scenario> GroupScenarios();

// Large ones, in which threads pick their operations.
std::vector<Scenario> MixedScenarios();

// Outcomes that C++ forbids, and that the model of memory must not give.
std::vector<Scenario> LitmusTests();

// Faulty programs, one for each kind of fault that the model itself must detect.
std::vector<Scenario> Canaries();

}  // namespace timer_thread::explore

#endif  // TESTS_EXPLORE_SCENARIO_H_
