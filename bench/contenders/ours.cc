// TimerThread, with default options unless the case is about one.

#include <chrono>
#include <memory>
#include <type_traits>

#include "bench/workloads/run_case.h"
#include "timer_thread/timer_thread.h"

namespace bench {
namespace {

using std::chrono::nanoseconds;
using timer_thread::TimePoint;

template <bool kTypeErased>
class Ours : public Contender {
 public:
  using Slot = timer_thread::TimerId;
  static constexpr bool kCanReset = true;

  explicit Ours(const Case& c) {
    timer_thread::SchedulerOptions options;
    options.num_buckets = c.buckets;
    timer_thread::ThreadOptions thread_options;
    thread_options.spin_before_deadline = nanoseconds(c.spin);
    timers_ = timer_thread::TimerThread::Create(options, thread_options).value();
  }

  void Arm(Slot& slot, When when, Function function, void* argument) {
    const auto lambda = [function, argument] { function(argument); };
    using Callable = std::conditional_t<kTypeErased, timer_thread::Callback, decltype(lambda)>;
    slot = timers_->ScheduleAt(TimePoint(nanoseconds(when.deadline())), Callable(lambda));
  }
  void Cancel(Slot& slot) { timers_->Cancel(slot); }
  void Reset(Slot& slot, When when) {
    timers_->RescheduleAt(slot, TimePoint(nanoseconds(when.deadline())));
  }

  void ReportCounters(uint64_t requests) {
    const timer_thread::Stats stats = timers_->GetStats();
    const double millions = static_cast<double>(requests) / 1e6;
    Report("contended_per_M", static_cast<double>(stats.contended_locks) / millions);
    Report("wakeups_per_M", static_cast<double>(stats.wakeups) / millions);
  }

 private:
  std::unique_ptr<timer_thread::TimerThread> timers_;
};

void Run(const Case& c) {
  if (!c.type_erased) return RunCase<Ours<false>>(c);
  Ours<true> timers(c);
  Churn(timers, c);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return WorkerMain(argc, argv, bench::Run); }
