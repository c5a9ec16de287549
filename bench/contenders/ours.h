// TimerThread, with default options unless the case is about one.

#ifndef BENCH_CONTENDERS_OURS_H_
#define BENCH_CONTENDERS_OURS_H_

#include <chrono>
#include <memory>
#include <type_traits>

#include "bench/workloads/contender.h"
#include "timer_thread/timer_thread.h"

namespace bench {

// `tools/run compare` builds this file on earlier commits, which may lack the option.
template <class Options, class = void>
inline constexpr bool kHasSpareThreads = false;
template <class Options>
inline constexpr bool kHasSpareThreads<Options, std::void_t<decltype(Options::spare_threads)>> =
    true;

// For timers that fire: ScheduleAt, with a lambda of two pointers.
class Ours : public Contender {
 public:
  using Slot = timer_thread::TimerId;

  static bool Supports(const Case& c) {
    return c.spare_threads == 0 || kHasSpareThreads<timer_thread::ThreadOptions>;
  }

  explicit Ours(const Case& c) {
    timer_thread::SchedulerOptions options;
    options.num_buckets = c.buckets;
    options.max_pending = c.max_pending;
    timer_thread::ThreadOptions thread_options;
    thread_options.spin_before_deadline = std::chrono::nanoseconds(c.spin);
    if (!c.short_slice) thread_options.short_slice = false;
    if (!c.spaced_wakeups) thread_options.min_wake_interval = std::chrono::nanoseconds(0);
    SetSpareThreads(thread_options, c);
    timers_ = timer_thread::TimerThread::Create(options, thread_options).value();
  }

  void Arm(Slot& slot, When when, Function function, void* argument) {
    const timer_thread::TimePoint deadline{std::chrono::nanoseconds(when.deadline())};
    slot = Accepted(timers_->ScheduleAt(deadline, [function, argument] { function(argument); }));
  }
  bool Cancel(Slot& slot) {
    return timers_->Cancel(slot) == timer_thread::CancelResult::kCancelled;
  }

  timer_thread::TimerThread& timers() { return *timers_; }

 protected:
  static Slot Accepted(Slot id) {
    RequireAccepted(static_cast<bool>(id));
    return id;
  }

 private:
  template <class Options>
  static void SetSpareThreads(Options& options, const Case& c) {
    if constexpr (kHasSpareThreads<Options>) options.spare_threads = c.spare_threads;
  }

  std::unique_ptr<timer_thread::TimerThread> timers_;
};

// For requests: ScheduleAfter, with the same lambda.
class WithLambda : public Ours {
 public:
  static constexpr bool kTakesDelays = true;
  using Ours::Ours;

  void Arm(Slot& slot, When when, Function function, void* argument) {
    slot = Accepted(timers().ScheduleAfter(std::chrono::nanoseconds(when.delay),
                                           [function, argument] { function(argument); }));
  }
};

}  // namespace bench

#endif  // BENCH_CONTENDERS_OURS_H_
