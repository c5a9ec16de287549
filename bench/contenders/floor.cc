// Not a timer, but a yardstick. A request is three locked instructions: an uncontended lock, its
// unlock, and one CAS. For lateness it is a plain thread that sleeps.

#include <sys/prctl.h>

#include <atomic>
#include <vector>

#include "bench/workloads/requests.h"

namespace bench {
namespace {

class Floor : public Contender {
 public:
  struct Slot {
    std::atomic<Nanos> deadline{0};
  };

  explicit Floor(const Case& /*c*/) {}

  static void Arm(Slot& slot, When when, Function /*function*/, void* /*argument*/) {
    static thread_local std::atomic<bool> locked{false};
    RequireAccepted(!locked.exchange(true));
    slot.deadline.store(when.deadline(), std::memory_order_relaxed);
    locked.exchange(false);  // As a mutex does, to learn whether anyone waits.
  }
  static bool Cancel(Slot& slot) {
    Nanos deadline = slot.deadline.load();
    return slot.deadline.compare_exchange_strong(deadline, 0);
  }
};

// Beside threads that only burn CPU, if the case has producers.
void SleepLateness(const Case& c) {
  const size_t burners = c.workload == Workload::kBusyLateness ? c.threads : 0;
  const Nanos end = MonotonicNow() + c.duration;
  std::vector<Nanos> samples;
  RunThreads(burners + 1, [&](size_t thread) {
    if (thread < burners) {
      while (MonotonicNow() < end) {
      }
      return;
    }
    prctl(PR_SET_TIMERSLACK, 1UL);
    for (Nanos deadline = MonotonicNow() + kMs; samples.empty() || deadline < end;
         deadline += kMs) {
      SleepUntil(deadline);
      samples.push_back(MonotonicNow() - deadline);
    }
  });
  ReportPercentiles(samples);
}

void Run(const Case& c) {
  if (c.workload == Workload::kIdleLateness || c.workload == Workload::kBusyLateness) {
    SleepLateness(c);
  } else {
    Floor floor(c);
    RunRequests(floor, c);
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return WorkerMain(argc, argv, bench::Run); }
