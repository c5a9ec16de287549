// Two connections, of which one keeps talking. tools/echo_server does this with real sockets.

#include "timer_thread/idle_tracker.h"

#include <chrono>
#include <cstdint>
#include <iostream>

#include "timer_thread/manual_scheduler.h"

using std::chrono::seconds;
using timer_thread::IdleTracker;

int main() {
  const auto timers = timer_thread::ManualScheduler::Create().value();

  const auto kick = [](uint64_t key) { std::cout << "connection " << key << " is idle\n"; };
  const auto idle =
      IdleTracker::Create(*timers, /*limit=*/seconds(10), /*tick=*/seconds(1), kick).value();

  const IdleTracker::Handle busy = idle->Add(/*key=*/1).value();
  const IdleTracker::Handle silent = idle->Add(/*key=*/2).value();
  for (int packet = 0; packet < 60; ++packet) {
    timers->Advance(seconds(1));  // Reports connection 2 at 11 s.
    idle->Touch(busy);
  }

  return idle->Touch(busy) && !idle->Touch(silent) ? 0 : 1;
}
