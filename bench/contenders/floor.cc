// Not a timer: the least that one of this design could cost. A request is one uncontended lock and
// unlock, and one CAS. For lateness it is a plain thread that sleeps.

#include <sys/prctl.h>

#include <atomic>
#include <vector>

#include "bench/workloads/run_case.h"
#include "timer_thread/internal/base/mutex.h"

namespace bench {
namespace {

class Floor : public Contender {
 public:
  struct Slot {
    std::atomic<Nanos> deadline{0};
  };

  explicit Floor(const Case& /*c*/) {}

  static void Arm(Slot& slot, When when, Function /*function*/, void* /*argument*/) {
    static thread_local timer_thread::internal::Mutex mutex;
    const timer_thread::internal::MutexLock lock(mutex);
    slot.deadline.store(when.deadline(), std::memory_order_relaxed);
  }
  static void Cancel(Slot& slot) {
    Nanos deadline = slot.deadline.load();
    slot.deadline.compare_exchange_strong(deadline, 0);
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
  ReportLateness(samples);
}

void Run(const Case& c) {
  if (c.workload == Workload::kIdleLateness || c.workload == Workload::kBusyLateness) {
    SleepLateness(c);
  } else if (c.workload <= Workload::kShortThreads && !c.tick) {
    RunCase<Floor>(c);
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return WorkerMain(argc, argv, bench::Run); }
