// A timer whose callback captures `this`, and ends with its owner.

#include "timer_thread/scoped_timer.h"

#include <chrono>
#include <iostream>

#include "timer_thread/manual_scheduler.h"

using std::chrono::seconds;

class Session {
 public:
  explicit Session(timer_thread::Scheduler& timers)
      : heartbeat_(timers, timers.ScheduleEvery(seconds(1), [this] { SendHeartbeat(); })) {}

 private:
  void SendHeartbeat() { std::cout << "heartbeat " << ++sent_ << "\n"; }

  int sent_ = 0;
  timer_thread::ScopedTimer heartbeat_;  // Last, so that it is destroyed first.
};

int main() {
  const auto timers = timer_thread::ManualScheduler::Create().value();
  {
    Session session(*timers);
    timers->Advance(seconds(3));
  }
  timers->Advance(seconds(3));
  return timers->GetStats().periodic_runs == 3 ? 0 : 1;
}
