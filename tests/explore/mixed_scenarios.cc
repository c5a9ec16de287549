// Three threads pick operations on shared timers, whose callbacks and destructors call back in.
// All the checks are the rig's.

#include <array>

#include "tests/explore/rig.h"
#include "tests/explore/scenario.h"

namespace timer_thread::explore {
namespace {

constexpr size_t kThreads = 3;
constexpr size_t kTimersPerThread = 3;
constexpr int kOperationsPerThread = 10;
constexpr Nanos kMixedPeriod = 250 * kMillisecond;

Nanos PickTime() { return std::array{kStart, kSoon, kSoon + 1, kLater, kLatest}[Pick(5)]; }

class Mixer {
 public:
  explicit Mixer(const RigOptions& options) : rig_(options) {
    for (Timer*& timer : timers_) {
      timer = &rig_.NewTimer();
      timer->plain = Pick(2) == 1;
      if (Pick(4) == 0) timer->on_run = [this] { CallBack(); };
      if (Pick(4) == 0) timer->on_destroy = [this] { CallBack(); };
    }
  }

  void Run() {
    if (Pick(4) == 0) AllowAllocationFailures();
    Race({[this] { Work(0); }, [this] { Work(1); }, [this] { Work(2); }});
    racing_ = false;
    for (const Nanos time : {kSoon, kLater, kLatest}) {
      do {
        RunUntil(time);
      } while (rig_.RunJob());
    }
  }

 private:
  Timer& PickTimer() { return *timers_[Pick(kThreads * kTimersPerThread)]; }

  // A thread schedules and moves only its own timers, and cancels anyone's.
  void Work(size_t thread) {
    Timer** const own = &timers_[thread * kTimersPerThread];
    size_t scheduled = 0;
    for (int i = 0; i < kOperationsPerThread; ++i) {
      const uint32_t roll = Pick(100);
      if (roll < 40 && scheduled < kTimersPerThread) {
        const Nanos period = Pick(4) == 0 ? kMixedPeriod : 0;
        own[scheduled++]->Schedule(PickTime(), period);
      } else if (roll < 55) {
        Timer& timer = *own[Pick(kTimersPerThread)];
        timer.Move(PickTime());
      } else if (roll < 65) {
        PickTimer().Cancel();
      } else if (roll < 75) {
        PickTimer().CancelAndWait();
      } else if (roll < 85) {
        MoveClockTo(PickTime());
      } else if (roll < 95) {
        rig_.RunJob();
      } else if (roll < 99) {
        rig_.DiscardJob();
      } else {
        rig_.Stop();
      }
    }
  }

  // No CancelAndWait: two callbacks that waited for each other would be the user's deadlock.
  void CallBack() {
    if (racing_) PickTimer().Cancel();
  }

  // Declared before the rig, whose destructor may still call back.
  bool racing_ = true;
  std::array<Timer*, kThreads* kTimersPerThread> timers_ = {};
  Rig rig_;
};

void MixOn(bool pollable, bool executor, size_t spares = 0) {
  RigOptions options;
  options.pollable = pollable;
  options.executor = executor;
  options.spares = spares;
  options.num_buckets = 1 + Pick(3);
  options.max_pending = Pick(4) == 0 ? 4 : 0;
  Mixer(options).Run();
}

}  // namespace

std::vector<Scenario> MixedScenarios() {
  return {
      {"mix_on_thread", [] { MixOn(/*pollable=*/false, /*executor=*/false); }, std::nullopt},
      {"mix_on_executor", [] { MixOn(/*pollable=*/false, /*executor=*/true); }, std::nullopt},
      {"mix_on_spares", [] { MixOn(/*pollable=*/false, /*executor=*/false, 1 + Pick(2)); },
       std::nullopt},
      {"mix_on_timerfd", [] { MixOn(/*pollable=*/true, /*executor=*/false); }, std::nullopt},
  };
}

}  // namespace timer_thread::explore
