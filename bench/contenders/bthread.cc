// bthread::TimerThread. Built twice: on an installed brpc, and on our compatible header.

#include <chrono>
#include <string>

#include "bench/workloads/run_case.h"
#include "bthread/timer_thread.h"

#ifdef BENCH_REAL_BRPC
#include <gflags/gflags.h>
#endif

namespace bench {
namespace {

class Bthread : public Contender {
 public:
  struct Slot {
    bthread::TimerThread::TaskId id = 0;
  };

  explicit Bthread(const Case& /*c*/) {
    if (timers_.start(nullptr) != 0) Fail("the timer thread did not start");
  }

  static Nanos Now() {
    return std::chrono::nanoseconds{std::chrono::system_clock::now().time_since_epoch()}.count();
  }

  void Arm(Slot& slot, When when, Function function, void* argument) {
    slot.id =
        timers_.schedule(function, argument, {when.deadline() / kSec, when.deadline() % kSec});
    RequireAccepted(slot.id != 0);
  }
  bool Cancel(Slot& slot) { return slot.id != 0 && timers_.unschedule(slot.id) == 0; }

 private:
  bthread::TimerThread timers_;
};

#ifdef BENCH_REAL_BRPC
void Run(const Case& c) {
  const std::string interval = std::to_string(c.brpc_wakeup_ms);
  const bool has_flag =  // Release 1.17 lacks the flag.
      !gflags::SetCommandLineOption("brpc_timer_max_wakeup_interval_ms", interval.c_str()).empty();
  if (!has_flag && c.brpc_wakeup_ms != 0) return;
  Case adapted = c;
  adapted.settle += c.brpc_wakeup_ms * kMs;  // It cleans up at its next wake-up.
  RunCase<Bthread>(adapted);
}
#else
void Run(const Case& c) { RunRequestCase<Bthread>(c); }
#endif

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return WorkerMain(argc, argv, bench::Run); }
