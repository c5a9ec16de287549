// Races with the start and the end of the counting for max_pending. The usual limit is one block's
// tasks, so a second bucket's first timer starts it.

#include <algorithm>
#include <array>

#include "tests/explore/rig.h"
#include "tests/explore/scenario.h"
#include "timer_thread/internal/base/thread_hash.h"
#include "timer_thread/internal/engine/trimmer.h"

namespace timer_thread::explore {
namespace {

constexpr uint32_t kBuckets = 3;
constexpr int kMaxPending = internal::kTasksPerBlock;

RigOptions WithLimit(size_t limit = kMaxPending) {
  RigOptions options;
  options.num_buckets = kBuckets;
  options.max_pending = limit;
  return options;
}

bool ScheduleIn(uint32_t bucket, Timer& timer, Nanos deadline = kNever) {
  internal::ThisThread().bucket_hash = internal::HashFor(bucket, kBuckets);
  return timer.Schedule(deadline);
}

// Gives the bucket a block. While counting is off, its next timer takes no place.
void Warm(Rig& rig, uint32_t bucket) {
  Timer& timer = rig.NewTimer();
  ScheduleIn(bucket, timer);
  timer.Cancel();
}

void CheckRoomFor(int expected, Rig& rig, Site site = Site::Here()) {
  int accepted = 0;
  for (const uint32_t bucket : {0U, 1U}) {  // A full pool leaves each only its own free tasks.
    while (accepted <= expected && ScheduleIn(bucket, rig.NewTimer())) ++accepted;
  }
  Check(accepted == expected, "max_pending was not exact", site);
}

void StartAgainstSchedule() {
  Rig rig(WithLimit());
  Warm(rig, 0);
  const std::array<Timer*, 3> timers = {&rig.NewTimer(), &rig.NewTimer(), &rig.NewTimer()};
  std::array<bool, 3> accepted = {};
  Race({[&] { accepted[0] = ScheduleIn(0, *timers[0]); },
        [&] {
          accepted[1] = ScheduleIn(1, *timers[1]);
          accepted[2] = ScheduleIn(1, *timers[2]);
        }});
  Check(std::count(accepted.begin(), accepted.end(), true) == kMaxPending,
        "max_pending was not exact");
  for (Timer* timer : timers) timer->Cancel();
  CheckRoomFor(kMaxPending, rig);
}

// The timer's callback may destroy the scheduler before a Schedule that started over has returned.
void StartOverAgainstDestruction() {
  Rig rig(WithLimit());
  Warm(rig, 0);
  Timer& last = rig.NewTimer();
  Timer& starter = rig.NewTimer();
  internal::Atomic<bool> started{false};
  last.on_run = [&] {
    if (started.load()) rig.DestroyScheduler();
  };
  RunUntil(kStart);
  Race({[&] { ScheduleIn(0, last, kStart); },
        [&] {
          ScheduleIn(1, starter);
          started.store(true);
        }});
  RunUntil(kSoon);
  Check(last.runs() == 1, "a timer did not fire");
}

// The uncounted timer is drained and fired, or cancelled, while it is being given a place.
void StartAgainstEnd(bool cancel) {
  Rig rig(WithLimit());
  Warm(rig, 0);
  Timer& old = rig.NewTimer();
  Timer& starter = rig.NewTimer();
  ScheduleIn(0, old, cancel ? kNever : kStart);
  const auto start = [&] { Check(ScheduleIn(1, starter), "a timer was refused for no reason"); };
  if (cancel) {
    Race({start, [&] { old.Cancel(); }});
  } else {
    Race({start});
  }
  RunUntil(kSoon);
  Check(old.runs() == (cancel ? 0 : 1), "a timer neither fired nor was cancelled");
  CheckRoomFor(kMaxPending - 1, rig);
}

// There is a place for only one of them.
void TwoStarts() {
  Rig rig(WithLimit());
  Warm(rig, 0);
  Timer& old = rig.NewTimer();
  ScheduleIn(0, old);
  RunUntil(kStart);
  Timer& first = rig.NewTimer();
  Timer& second = rig.NewTimer();
  std::array<bool, 2> accepted = {};
  Race({[&] { accepted[0] = ScheduleIn(1, first); }, [&] { accepted[1] = ScheduleIn(2, second); }});
  Check(accepted[0] != accepted[1], "max_pending was not exact");
  old.Cancel();
  CheckRoomFor(1, rig);
}

// With three blocks to the limit, the third starts the counting. A refill that needs no fourth does
// not join in.
void StartAgainstRefills() {
  constexpr int kThreeBlocks = 3 * kMaxPending;
  Rig rig(WithLimit(kThreeBlocks));
  std::array<Timer*, 9> timers = {};
  for (Timer*& timer : timers) timer = &rig.NewTimer();
  for (size_t i = 0; i < 4; ++i) ScheduleIn(0, *timers[i]);
  timers[0]->Cancel();
  RunUntil(kStart);
  int pending = 3;
  Race({[&] { pending += ScheduleIn(1, *timers[4]) ? 1 : 0; },
        [&] {
          for (size_t i = 5; i < timers.size(); ++i) pending += ScheduleIn(0, *timers[i]) ? 1 : 0;
        }});
  // Some may be left: this pool is so small that a call can be refused for memory.
  CheckRoomFor(kThreeBlocks - pending, rig);
}

// After a trim, one thread finds the pool small while the other grows it.
void StopAgainstGrowth() {
  Rig rig(WithLimit());
  for (uint32_t bucket = 0; bucket < kBuckets; ++bucket) Warm(rig, bucket);
  RunUntil(kStart + 3 * internal::Trimmer::kInterval);
  int accepted = 0;
  const auto schedule = [&](uint32_t bucket, Timer& timer) {
    accepted += ScheduleIn(bucket, timer) ? 1 : 0;
  };
  std::array<Timer*, 5> timers = {};
  for (Timer*& timer : timers) timer = &rig.NewTimer();
  internal::Atomic<uint32_t> grown{0};
  Race({[&] { schedule(0, *timers[0]); },
        [&] {
          ScheduleIn(1, *timers[1]);
          timers[1]->Cancel();
          schedule(2, *timers[2]);
          grown.store(1);
          internal::FutexWakeAll(&grown);
        },
        [&] {  // A thread of its own, so that a pause before it costs the search nothing.
          const MayWait for_the_growth;
          while (grown.load() == 0) internal::FutexWait(grown, 0, kNever);
          schedule(1, *timers[3]);
          schedule(2, *timers[4]);
        }});
  Check(accepted == kMaxPending, "max_pending was not exact");
}

}  // namespace

std::vector<Scenario> CountingScenarios() {
  return {
      {"counting_starts_vs_schedule", StartAgainstSchedule, 2},
      {"counting_starts_vs_destruction", StartOverAgainstDestruction, 2},
      {"counting_starts_vs_fire", [] { StartAgainstEnd(/*cancel=*/false); }, 2},
      {"counting_starts_vs_cancel", [] { StartAgainstEnd(/*cancel=*/true); }, 2},
      {"counting_starts_vs_refills", StartAgainstRefills, 1},
      {"counting_starts_twice", TwoStarts, 2},
      {"counting_stops_vs_growth", StopAgainstGrowth, 2},
  };
}

}  // namespace timer_thread::explore
