// The floor: no timer, but the least that a thread-safe one has to do.
//
// A request reads the clock and runs three locked instructions: an uncontended lock, its unlock,
// and one CAS. For timers that fire, a thread is told every deadline in advance and only sleeps,
// with the same timer slack, time slice and interval between wake-ups as our timer thread.

#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "bench/workloads/arrivals.h"
#include "bench/workloads/requests.h"
#include "bench/workloads/spinners.h"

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
    locked.exchange(false);  // A mutex unlocks with an exchange, to see if a thread waits.
  }
  static bool Cancel(Slot& slot) {
    Nanos deadline = slot.deadline.load();
    return slot.deadline.compare_exchange_strong(deadline, 0);
  }
};

void AskForShortSlice() {
  struct {  // The kernel's sched_attr, which older C libraries do not declare.
    uint32_t size = 48, policy = SCHED_OTHER;
    uint64_t flags = 0;
    int32_t nice = getpriority(PRIO_PROCESS, 0);
    uint32_t priority = 0;
    uint64_t runtime = 100 * kUs, deadline = 0, period = 0;
  } attributes;
  syscall(SYS_sched_setattr, 0, &attributes, 0);  // If this fails, our timer's request does too.
}

// Sleeps until each of `times`, which count from `start`, and keeps its wake-ups 100 µs apart.
void SleepThrough(Nanos start, const std::vector<Nanos>& times) {
  ReserveSamples(times.size());
  std::thread([&] {
    prctl(PR_SET_TIMERSLACK, 1UL);
    AskForShortSlice();
    Nanos woke_at = 0;
    for (const Nanos time : times) {
      Nanos now = MonotonicNow();
      if (now < start + time) {
        SleepUntil(std::max(start + time, woke_at + 100 * kUs));
        now = woke_at = MonotonicNow();
      }
      RecordSample(now - start - time);
    }
  }).join();
  AwaitAndReportSamples(times.size());
}

// The same with no other thread at work, so that the sleeper's own cost can be read.
void SleepAlone(Nanos delay, const std::vector<Nanos>& times) {
  const OtherThreads sleeper;
  SleepThrough(MonotonicNow() + delay, times);
  const auto count = static_cast<double>(times.size());
  Report("cpu_ns", static_cast<double>(sleeper.Cpu()) / count);
  Report("wakeups_per_timer", static_cast<double>(sleeper.Wakeups()) / count);
}

void Run(const Case& c) {
  if (c.workload == Workload::kLone) {
    std::vector<Nanos> times;
    for (Nanos time = 0; time < c.duration; time += kMs) times.push_back(time);
    SleepAlone(kMs, times);
  } else if (c.workload == Workload::kStream) {
    SleepAlone(c.timeout, RandomArrivals(c));
  } else if (c.workload == Workload::kBusyCores) {
    Spinners spinners(c);
    SleepThrough(spinners.start(), spinners.InEveryOtherPhase(RandomArrivals(c)));
    spinners.JoinAndReport();
  } else {
    RunRequestCase<Floor>(c);
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return WorkerMain(argc, argv, bench::Run); }
