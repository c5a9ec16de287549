// The phase of a round that loads TimerGroups.

#ifndef TOOLS_STRESS_GROUPS_H_
#define TOOLS_STRESS_GROUPS_H_

#include <chrono>

#include "tools/stress/flags.h"
#include "tools/stress/random.h"
#include "tools/stress/tally.h"
#include "tools/stress/watchdog.h"

namespace timer_thread::stress {

// Threads and callables arm, cancel, close and destroy a few shared groups. They have a scheduler
// of their own, since a trial's must agree with its ledger.
void LoadGroups(const Flags& flags, const Setup& setup, std::chrono::duration<double> length,
                Random& random, Tally& tally, Watchdog& watchdog);

}  // namespace timer_thread::stress

#endif  // TOOLS_STRESS_GROUPS_H_
