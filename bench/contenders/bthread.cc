// bthread::TimerThread. Built twice: on an installed brpc, and on our compatible header.

#include <chrono>
#include <cstdlib>

#include "bench/workloads/run_case.h"
#include "bthread/timer_thread.h"

namespace bench {
namespace {

class Bthread : public Contender {
 public:
  struct Slot {
    bthread::TimerThread::TaskId id = 0;
  };

  explicit Bthread(const Case& /*c*/) {
    if (timers_.start(nullptr) != 0) std::abort();
  }

  static Nanos Now() {
    return std::chrono::nanoseconds{std::chrono::system_clock::now().time_since_epoch()}.count();
  }

  void Arm(Slot& slot, When when, Function function, void* argument) {
    slot.id =
        timers_.schedule(function, argument, {when.deadline() / kSec, when.deadline() % kSec});
  }
  void Cancel(Slot& slot) {
    if (slot.id != 0) timers_.unschedule(slot.id);
  }

 private:
  bthread::TimerThread timers_;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return WorkerMain(argc, argv, bench::RunCase<bench::Bthread>); }
