// Each scenario sets a scene, races a few calls against each other and the driver, and then lets
// time pass. The rig checks the contract throughout; the checks here are those it cannot know.

#include "tests/explore/rig.h"
#include "tests/explore/scenario.h"
#include "timer_thread/internal/base/thread_hash.h"
#include "timer_thread/internal/engine/trimmer.h"

namespace timer_thread::explore {
namespace {

constexpr Nanos kPeriod = 60 * kMillisecond;
constexpr Nanos kEnd = kLatest + kMillisecond;

// Leaves the driver asleep, with the timer in its queue.
Timer& Queued(Rig& rig, Nanos period = 0) {
  Timer& timer = rig.NewTimer();
  timer.Schedule(kSoon, period);
  RunUntil(kStart);
  return timer;
}

// Leaves the driver about to wake and fire the timer.
Timer& Due(Rig& rig, Nanos period = 0) {
  Timer& timer = Queued(rig, period);
  MoveClockTo(kSoon);
  return timer;
}

// Leaves the driver about to drain the timer from its block.
Timer& Undrained(Rig& rig, Nanos deadline) {
  Timer& timer = rig.NewTimer();
  timer.Schedule(deadline);
  return timer;
}

// Leaves a free task in the bucket and low marks above it, so that Schedule has little to do.
void WarmBucket(Rig& rig) { Undrained(rig, kStart).Cancel(); }

// Leaves the timer's job waiting in the executor.
Timer& Posted(Rig& rig, Nanos period = 0) {
  Timer& timer = Queued(rig, period);
  RunUntil(kSoon);
  return timer;
}

void UseBucket(uint32_t number, uint32_t count) {
  internal::ThisThread().bucket_hash = internal::HashFor(number, count);
}

RigOptions WithExecutor() {
  RigOptions options;
  options.executor = true;
  return options;
}

RigOptions Pollable() {
  RigOptions options;
  options.pollable = true;
  return options;
}

// The rig has seen to it that the run was not early, and that the driver did not oversleep.
void CheckFired(Timer& timer, Site site = Site::Here()) {
  Check(timer.runs() == 1, "a timer did not fire", site);
}

void CheckFiredUnless(CancelResult result, Timer& timer, Site site = Site::Here()) {
  Check(timer.runs() == (result == CancelResult::kCancelled ? 0 : 1),
        "a timer neither fired nor was cancelled", site);
}

// Schedule against the driver.

void ScheduleAgainstSleep() {
  Rig rig;
  Timer& timer = rig.NewTimer();
  const Nanos deadline = std::array{kStart, kSoon, kLater}[Pick(3)];
  Race({[&] { timer.Schedule(deadline); }});
  RunUntil(kEnd);
  CheckFired(timer);
}

// The first to lower a word of the wake-up protocol may be preempted on its way to the next.
void TwoSchedulesAgainstSleep(RigOptions options, Nanos later) {
  options.num_buckets = 1 + Pick(2);
  Rig rig(options);
  Timer& first = rig.NewTimer();
  Timer& second = rig.NewTimer();
  Race({[&] { first.Schedule(kSoon); }, [&] { second.Schedule(later); }});
  RunUntil(later + kMillisecond);
  CheckFired(first);
  CheckFired(second);
}

void SchedulesAgainstPoll() { TwoSchedulesAgainstSleep(Pollable(), kLater); }

// The same with a loop that is asleep and less to do, so that the search can go deeper.
void MovesAgainstPoll() {
  Rig rig(Pollable());
  Timer& first = Undrained(rig, kNever);
  Timer& second = Undrained(rig, kNever);
  RunUntil(kStart);
  Race({[&] { first.Move(kSoon); }, [&] { second.Move(kLater); }});
  RunUntil(kLater + kMillisecond);
  CheckFired(first);
  CheckFired(second);
}

// The producer finds all three words low enough and writes none, while the driver resets them.
void ScheduleAgainstDrain() {
  Rig rig;
  Timer& neighbour = Undrained(rig, kSoon);
  Timer& timer = rig.NewTimer();
  Race({[&] { timer.Schedule(kLater); }});
  RunUntil(kEnd);
  CheckFired(neighbour);
  CheckFired(timer);
}

void ScheduleAgainstTimeout() {
  RigOptions options;
  (Pick(2) == 0 ? options.spin : options.slack) = 2 * internal::kMicrosecond;
  Rig rig(options);
  Queued(rig);
  Timer& timer = rig.NewTimer();
  Race({[&] { timer.Schedule(kLater); },
        [&] { MoveClockTo(kSoon - options.spin + options.slack); }});
  RunUntil(kEnd);
  CheckFired(timer);
}

// The driver has just run a timer. It pauses, with or without a timer that is due within the pause.
void ScheduleAgainstPause() {
  RigOptions options;
  options.min_wake_interval = kMillisecond;
  Rig rig(options);
  if (Pick(2) == 1) Undrained(rig, kSoon + 1);
  Due(rig);
  Timer& timer = rig.NewTimer();
  const Nanos deadline = std::array{kSoon, kSoon + 2, kLater}[Pick(3)];
  Race({[&] { timer.Schedule(deadline); }});
  RunUntil(kEnd);
  CheckFired(timer);
}

void StopAgainstPause() {
  RigOptions options;
  options.min_wake_interval = internal::kSecond;
  Rig rig(options);
  Due(rig);
  Timer& timer = rig.NewTimer();
  Race({[&] {
    timer.Schedule(kLater);
    rig.DestroyScheduler();
  }});
  Check(PeekClock() == kSoon, "the destructor waited for the end of a pause");
}

// The period is less than half of the pause, so several ticks come due in each.
void ShortPeriodLosesNoTick() {
  constexpr Nanos kShortPeriod = 40 * internal::kMicrosecond;
  RigOptions options;
  options.min_wake_interval = 100 * internal::kMicrosecond;
  options.has_other_timers = true;
  options.spares = Pick(2);
  Rig rig(options);
  int runs = 0;
  const TimerId id = rig.scheduler().ScheduleEvery(
      std::chrono::nanoseconds(kShortPeriod), [&runs] { ++runs; },
      Pick(2) == 0 ? MissedTicks::kSkip : MissedTicks::kDelay);
  RunUntil(kStart + kShortPeriod + 4 * options.min_wake_interval);
  rig.scheduler().CancelAndWait(id);
  Check(runs == 11, "batching cost a periodic timer a tick");
}

// The new block is the second of its segment, or the first of a new one.
void GrowthAgainstDrain() {
  Rig rig;
  for (uint32_t left = 2 + 2 * Pick(2); left > 0; --left) Undrained(rig, kSoon);
  Timer& timer = rig.NewTimer();
  Race({[&] { timer.Schedule(kLater); }});
  RunUntil(kEnd);
  CheckFired(timer);
}

// The earlier timer lands in a block that the drain has passed, and the later one ahead of it.
void OverdueTimersKeepOrder() {
  Rig rig;
  Timer& passed = Undrained(rig, kLater);
  Undrained(rig, kLater);
  Timer& ahead = Undrained(rig, kLater);
  Undrained(rig, kStart);
  bool in_order = false;
  ahead.on_run = [&] { in_order = passed.runs() == 1; };
  Race({[&] {
    passed.Move(kStart - 2);
    ahead.Move(kStart - 1);
  }});
  Check(in_order, "timers ran out of order");
  CheckFired(ahead);
}

void MaxPendingIsExact() {
  RigOptions options;
  options.max_pending = 2;
  options.num_buckets = 2;
  Rig rig(options);
  Queued(rig);
  Timer& first = rig.NewTimer();
  Timer& second = rig.NewTimer();
  std::array<bool, 2> accepted = {};
  Race({[&] { accepted[0] = first.Schedule(kLater); },
        [&] { accepted[1] = second.Schedule(kLater); }});
  Check(accepted[0] != accepted[1], "max_pending was not exact");
}

// A permit is free by the time that its timer is seen to be over.
void MaxPendingAgainstCancel() {
  RigOptions options;
  options.max_pending = 1;
  Rig rig(options);
  Timer& old = Undrained(rig, kLatest);
  Timer& fresh = rig.NewTimer();
  RunUntil(kStart);
  Race({[&] { old.Cancel(); },
        [&] {
          old.CancelAndWait();
          Check(fresh.Schedule(kLater) || rig.probes() != 0, "max_pending was not exact");
        }});
}

void OutOfMemoryAgainstReschedule() {
  Rig rig;
  Timer& due = Undrained(rig, kStart);
  Timer& moved = Undrained(rig, kSoon);
  Timer& added = rig.NewTimer();
  bool accepted = false;
  AllowAllocationFailures();
  Race({[&] {
    moved.Move(kLater);
    accepted = added.Schedule(kSoon);
  }});
  RunUntil(kEnd);
  CheckFired(due);
  CheckFired(moved);
  if (accepted) CheckFired(added);
}

// Cancel.

void CancelAgainstFire() {
  Rig rig;
  Timer& timer = Due(rig);
  CancelResult result{};
  Race({[&] { result = timer.Cancel(); }});
  CheckFiredUnless(result, timer);
}

void CancelAgainstDrain() {
  Rig rig;
  Timer& timer = Undrained(rig, kStart);
  Timer& neighbour = Undrained(rig, kSoon);
  CancelResult result{};
  Race({[&] { result = timer.Cancel(); }});
  RunUntil(kEnd);
  CheckFiredUnless(result, timer);
  CheckFired(neighbour);
}

// The block is full, so the new timer takes the old one's task if that is free in time. The old id
// and the old queue entry must not reach the new timer.
void CancelAgainstReuse() {
  Rig rig;
  Undrained(rig, kLatest);
  Timer& old = Due(rig);
  Timer& fresh = rig.NewTimer();
  CancelResult result{};
  Race({[&] {
          result = old.Cancel();
          Check(old.Cancel() != CancelResult::kCancelled && !old.Move(kSoon), "a stale id matched");
        },
        [&] { fresh.Schedule(kLater); }});
  RunUntil(kEnd);
  CheckFiredUnless(result, old);
  CheckFired(fresh);
}

// Leaves the first slab free and unlocked, and the second one full and locked, both in bucket 0.
void FillTwoSlabsAndFreeTheFirst(Rig& rig, uint32_t buckets) {
  UseBucket(0, buckets);
  std::array<Timer*, size_t{2}* internal::kTasksPerSlab> timers = {};
  for (Timer*& timer : timers) timer = &Undrained(rig, kLatest);
  for (size_t i = 0; i < internal::kTasksPerSlab; ++i) timers[i]->Cancel();
  RunUntil(kStart);
}

// Two buckets want the free slab. One of them is its owner, or else both would steal it.
void RaceForASlab(uint32_t first_bucket) {
  RigOptions options;
  options.num_buckets = 3;
  Rig rig(options);
  FillTwoSlabsAndFreeTheFirst(rig, 3);
  const auto schedule = [](Timer& timer, uint32_t bucket) {
    UseBucket(bucket, 3);
    Check(timer.Schedule(kLatest), "a timer was refused although a slab was to be had");
  };
  Timer& first = rig.NewTimer();
  Timer& second = rig.NewTimer();
  Race({[&] { schedule(first, first_bucket); }, [&] { schedule(second, 2); }});
  RunUntil(kEnd);
  CheckFired(first);
  CheckFired(second);
}

void CancelAgainstCancel() {
  Rig rig;
  Timer& timer = Due(rig);
  CancelResult first{};
  CancelResult second{};
  Race({[&] { first = timer.Cancel(); }, [&] { second = timer.CancelAndWait(); }});
  CheckFiredUnless(first == CancelResult::kCancelled ? first : second, timer);
}

void CancelAndWaitAgainstRearm() {
  Rig rig;
  Timer& timer = Queued(rig, kPeriod);
  MoveClockTo(kSoon + kPeriod);  // Two ticks are due.
  Race({[&] {
    Check(timer.CancelAndWait() != CancelResult::kNotFound, "a live timer was missed");
  }});
  RunUntil(kEnd);
}

void TwoWaitersAgainstFire() {
  Rig rig;
  Timer& timer = Due(rig, kPeriod * Pick(2));
  const auto wait = [&] { timer.CancelAndWait(); };
  Race({wait, wait});
}

// Neither the callback nor the destructor may wait for itself.
void CancelAndWaitFromInside() {
  Rig rig;
  Timer& timer = Due(rig, kPeriod);
  timer.on_run = timer.on_destroy = [&] { timer.CancelAndWait(); };
  Race({[&] { timer.CancelAndWait(); }});
}

// Reschedule.

void RescheduleAgainstFire() {
  Rig rig;
  Timer& timer = Due(rig);
  bool moved = false;
  Race({[&] { moved = timer.Move(kLater); }});
  Check(timer.runs() == (moved ? 0 : 1), "Reschedule did not say which side won");
  RunUntil(kEnd);
  CheckFired(timer);
}

void RescheduleAgainstDrain() {
  Rig rig;
  Timer& timer = Undrained(rig, kSoon);
  const Nanos deadline = Pick(2) == 0 ? kStart : kLater;
  bool moved = false;
  Race({[&] { moved = timer.Move(deadline); }});
  Check(moved, "a live timer was missed");
  RunUntil(kEnd);
  CheckFired(timer);
}

void RescheduleAgainstRearm() {
  Rig rig;
  Timer& timer = Due(rig, kPeriod);
  Race({[&] { Check(timer.Move(kLater), "a live timer was missed"); }});
  const int runs = timer.runs();
  RunUntil(kLater + kPeriod);
  Check(rig.scheduler().GetStats().lateness.max().count() == 0, "a move made a run seem late");
  Check(timer.runs() == runs + 2 && timer.last_run_at() == kLater + kPeriod,
        "a periodic timer did not take its phase from the move");
}

void RescheduleAgainstCancel() {
  Rig rig;
  Timer& timer = Due(rig);
  CancelResult result{};
  Race({[&] { timer.Move(kLater); }, [&] { result = timer.Cancel(); }});
  RunUntil(kEnd);
  CheckFiredUnless(result, timer);
}

// The task may be given to a new timer only once the mover has let go of it.
// A mover holds its own bucket, so only a task of another bucket can be reused under it.
void RescheduleAgainstReuse() {
  RigOptions options;
  options.num_buckets = 2;
  Rig rig(options);
  UseBucket(0, 2);
  Undrained(rig, kLatest);
  Timer& old = Undrained(rig, kLatest);
  Timer& fresh = rig.NewTimer();
  RunUntil(kStart);
  Race({[&] {
          UseBucket(1, 2);
          old.Move(kStart);
        },
        [&] {
          UseBucket(0, 2);
          old.Cancel();
          fresh.Schedule(kLater);
        }});
  RunUntil(kEnd);
  CheckFired(fresh);
}

void TwoReschedules() {
  Rig rig;
  Timer& timer = Queued(rig);
  timer.moved_by_two = true;
  Race({[&] { timer.Move(kLater); }, [&] { timer.Move(kLatest); }});
  RunUntil(kEnd);
  CheckFired(timer);
}

// Stop and destruction.

void StopAgainstSchedule() {
  Rig rig;
  WarmBucket(rig);
  Timer& timer = rig.NewTimer();
  RunUntil(kStart);
  Race({[&] { timer.Schedule(kStart); }, [&] { rig.Stop(); }});
}

// The destructor joins the driver, so a lost wake-up is a deadlock, or a wait for the timer.
void StopAgainstSleep() {
  Rig rig;
  if (Pick(2) == 1) Undrained(rig, kLater);
  Race({[&] { rig.DestroyScheduler(); }});
  Check(PeekClock() == kStart, "the destructor waited for a timer");
}

void TwoStopsAgainstFire() {
  Rig rig;
  Due(rig, kPeriod * Pick(2));
  const auto stop = [&] { rig.Stop(); };
  Race({stop, stop});
}

void StopAgainstCancel() {
  Rig rig;
  Timer& timer = Queued(rig);
  if (Pick(2) == 1) timer.on_destroy = [&] { rig.Stop(); };
  Race({[&] { timer.Cancel(); }, [&] { rig.Stop(); }});
}

void StopFromCallbackAgainstStop() {
  Rig rig;
  Undrained(rig, kLater);
  Due(rig).on_run = [&] { rig.Stop(); };
  Race({[&] { rig.Stop(); }});
}

// The call that arms the timer may still be on its way out.
void CallbackDestroysScheduler() {
  Rig rig;
  WarmBucket(rig);
  Timer& timer = rig.NewTimer();
  timer.on_run = [&] { rig.DestroyScheduler(); };
  const bool by_move = Pick(2) == 1;
  if (by_move) timer.Schedule(kNever);
  Race({[&] { by_move ? timer.Move(kStart) : timer.Schedule(kStart); }});
  RunUntil(kEnd);
  CheckFired(timer);
}

// Cancel holds no reference to the core, and the timer thread may end at any moment.
void CancelledCallableDestroysScheduler() {
  Rig rig;
  Timer& timer = rig.NewTimer();
  timer.on_destroy = [&] { rig.DestroyScheduler(); };
  timer.Schedule(kNever);
  Race({[&] { timer.Cancel(); }});
}

// The executor.

void JobAgainstCancel() {
  Rig rig(WithExecutor());
  Timer& timer = Due(rig);
  CancelResult result{};
  Race({[&] { rig.RunJob(); }, [&] { result = timer.CancelAndWait(); }});
  rig.RunJob();
  CheckFiredUnless(result, timer);
}

// While the old job looks at the task, the timer is moved and queued again.
void JobAgainstReschedule() {
  Rig rig(WithExecutor());
  Timer& timer = Posted(rig);
  Race({[&] { rig.RunJob(); }, [&] { timer.Move(kSoon + kMillisecond); }});
  RunUntil(kSoon + kMillisecond);
  rig.RunJob();
  CheckFired(timer);
}

void JobAgainstMoveToThePast() {
  Rig rig(WithExecutor());
  Timer& timer = Posted(rig);
  Race({[&] { rig.RunJob(); }, [&] { timer.Move(kSoon); }});
  CheckFired(timer);  // By the job that it already had.
}

void DiscardAgainstCancel() {
  Rig rig(WithExecutor());
  Timer& timer = Posted(rig, kPeriod * Pick(2));
  Race({[&] { rig.DiscardJob(); }, [&] { timer.CancelAndWait(); }});
}

// Here the timer is re-armed off the driver's thread, while the driver goes to sleep.
void JobRearmsAgainstSleep() {
  Rig rig(WithExecutor());
  Timer& timer = Due(rig, kPeriod);
  const bool discard = Pick(2) == 1;
  Race({[&] {
    rig.AwaitJob();
    discard ? rig.DiscardJob() : rig.RunJob();
  }});
  RunUntil(kSoon + kPeriod);
  Check(rig.RunJob() && timer.runs() == (discard ? 1 : 2), "a periodic timer did not resume");
}

void JobAgainstDestruction() {
  Rig rig(WithExecutor());
  Due(rig, kPeriod * Pick(2));
  const bool discard = Pick(2) == 1;
  Race({[&] { discard ? rig.DiscardJob() : rig.RunJob(); }, [&] { rig.DestroyScheduler(); }});
}

void StopAgainstPost() {
  Rig rig(WithExecutor());
  Due(rig);
  Race({[&] { rig.Stop(); }});
}

// Stats.

void StatsNeverGoBack() {
  Rig rig;
  Timer& timer = Due(rig);
  Race({[&] { timer.Cancel(); },
        [&] {
          const Stats first = rig.scheduler().GetStats();
          const Stats second = rig.scheduler().GetStats();
          const uint64_t most = 1 + rig.probes();
          Check(1 <= first.scheduled && first.scheduled <= second.scheduled &&
                    second.scheduled <= most && first.fired <= second.fired &&
                    first.cancelled <= second.cancelled && second.fired + second.cancelled <= most,
                "a counter went back, or counted twice");
        }});
}

void StatsAgainstSchedule() {
  Rig rig;
  Timer& timer = rig.NewTimer();
  Race({[&] { timer.Schedule(kSoon); },
        [&] { Check(rig.scheduler().GetStats().cancelled == 0, "a new timer seemed cancelled"); }});
}

// Giving memory back.

constexpr size_t kPeak = 5;  // A large pool, in the model's geometry.

// Leaves the driver about to give back the blocks of kPeak timers, and returns the last of these.
Timer& AfterPeak(Rig& rig) {
  std::array<Timer*, kPeak> timers = {};
  for (Timer*& timer : timers) timer = &Undrained(rig, kNever);
  for (Timer* timer : timers) timer->Cancel();
  RunUntil(kStart);
  RunUntil(kStart + internal::Trimmer::kInterval);
  MoveClockTo(kStart + 2 * internal::Trimmer::kInterval);
  return *timers.back();
}

void TrimAgainstSchedule() {
  RigOptions options;
  options.num_buckets = 2;
  Rig rig(options);
  Timer& old = AfterPeak(rig);
  Timer& fresh = rig.NewTimer();
  const Nanos deadline = PeekClock() + kMillisecond;
  bool accepted = false;
  Race({[&] {
    accepted = fresh.Schedule(deadline);
    Check(old.Cancel() == CancelResult::kNotFound, "a stale id matched");
  }});
  RunUntil(deadline);
  // Unlike the real one, this pool is so small that a trim can hold all of it for a moment.
  if (accepted) CheckFired(fresh);
}

// The producer fills a slab and unlocks it, between the trim's first look at it and its lock.
void TrimAgainstRefill() {
  Rig rig;
  AfterPeak(rig);
  const Nanos deadline = PeekClock() + kMillisecond;
  std::array<Timer*, internal::kTasksPerSlab + 1> timers = {};
  for (Timer*& timer : timers) timer = &rig.NewTimer();
  Race({[&] {
    for (Timer* timer : timers) timer->Schedule(deadline);
  }});
  RunUntil(deadline);
}

// The timer that makes the pool large has no deadline to wake the driver with.
void GrowthAgainstSleep() {
  RigOptions options;
  options.pollable = Pick(2) == 1;
  Rig rig(options);
  std::array<Timer*, kPeak> timers = {};
  for (Timer*& timer : timers) timer = &rig.NewTimer();
  for (size_t i = 1; i < kPeak; ++i) timers[i]->Schedule(i == 1 ? kStart + 1 : kNever);
  RunUntil(kStart);
  timers[1]->Move(kNever);
  MoveClockTo(kStart + 1);
  Race({[&] { timers[0]->Schedule(kNever); }});
  const uint64_t bytes = rig.scheduler().GetStats().memory_bytes;
  for (Timer* timer : timers) timer->Cancel();
  RunUntil(kSoon + 2 * internal::Trimmer::kInterval);
  Check(rig.scheduler().GetStats().memory_bytes < bytes, "no memory was given back");
}

void TrimAgainstStats() {
  Rig rig;
  AfterPeak(rig);
  const uint64_t bytes = rig.scheduler().GetStats().memory_bytes;
  Race({[&] {
    const Stats stats = rig.scheduler().GetStats();
    Check(stats.scheduled - kPeak <= rig.probes() && stats.cancelled == kPeak,
          "a trim changed a counter");
  }});
  Check(rig.scheduler().GetStats().memory_bytes < bytes || PagesWereKept(),
        "no memory was given back");
}

}  // namespace

std::vector<Scenario> SchedulerScenarios() {
  return {
      {"schedule_vs_sleep", ScheduleAgainstSleep, 4},
      {"two_schedules_vs_sleep", [] { TwoSchedulesAgainstSleep({}, kLater); }, 2},
      {"two_schedules_vs_poll", SchedulesAgainstPoll, 2},
      {"two_moves_vs_poll", MovesAgainstPoll, 2},
      {"schedule_vs_drain", ScheduleAgainstDrain, 4},
      {"schedule_vs_timeout", ScheduleAgainstTimeout, 4},
      {"schedule_vs_pause", ScheduleAgainstPause, 3},
      {"stop_vs_pause", StopAgainstPause, 3},
      {"short_period_loses_no_tick", ShortPeriodLosesNoTick, 1},
      {"growth_vs_drain", GrowthAgainstDrain, 3},
      {"overdue_timers_keep_order", OverdueTimersKeepOrder, 3},
      {"max_pending_is_exact", MaxPendingIsExact, 4},
      {"max_pending_vs_cancel", MaxPendingAgainstCancel, 2},
      {"out_of_memory_vs_reschedule", OutOfMemoryAgainstReschedule, 2},
      {"cancel_vs_fire", CancelAgainstFire, 4},
      {"cancel_vs_drain", CancelAgainstDrain, 4},
      {"cancel_vs_reuse", CancelAgainstReuse, 2},
      {"steal_vs_owner", [] { RaceForASlab(0); }, 2},
      {"steal_vs_steal", [] { RaceForASlab(1); }, 2},
      {"cancel_vs_cancel", CancelAgainstCancel, 2},
      {"cancel_and_wait_vs_rearm", CancelAndWaitAgainstRearm, 3},
      {"two_waiters_vs_fire", TwoWaitersAgainstFire, 2},
      {"cancel_and_wait_from_inside", CancelAndWaitFromInside, 3},
      {"reschedule_vs_fire", RescheduleAgainstFire, 4},
      {"reschedule_vs_drain", RescheduleAgainstDrain, 3},
      {"reschedule_vs_rearm", RescheduleAgainstRearm, 4},
      {"reschedule_vs_cancel", RescheduleAgainstCancel, 3},
      {"reschedule_vs_reuse", RescheduleAgainstReuse, 2},
      {"two_reschedules", TwoReschedules, 2},
      {"stop_vs_schedule", StopAgainstSchedule, 3},
      {"stop_vs_sleep", StopAgainstSleep, 4},
      {"two_stops_vs_fire", TwoStopsAgainstFire, 2},
      {"stop_vs_cancel", StopAgainstCancel, 2},
      {"stop_from_callback_vs_stop", StopFromCallbackAgainstStop, 3},
      {"callback_destroys_scheduler", CallbackDestroysScheduler, 4},
      {"cancelled_callable_destroys_scheduler", CancelledCallableDestroysScheduler, 3},
      {"job_vs_cancel", JobAgainstCancel, 3},
      {"job_vs_reschedule", JobAgainstReschedule, 4},
      {"job_vs_move_to_the_past", JobAgainstMoveToThePast, 3},
      {"discard_vs_cancel", DiscardAgainstCancel, 4},
      {"job_rearms_vs_sleep", JobRearmsAgainstSleep, 4},
      {"job_vs_destruction", JobAgainstDestruction, 2},
      {"stop_vs_post", StopAgainstPost, 4},
      {"stats_never_go_back", StatsNeverGoBack, 2},
      {"stats_vs_schedule", StatsAgainstSchedule, 2},
      {"growth_vs_sleep", GrowthAgainstSleep, 2},
      {"trim_vs_schedule", TrimAgainstSchedule, 2},
      {"trim_vs_refill", TrimAgainstRefill, 1},
      {"trim_vs_stats", TrimAgainstStats, 2},
  };
}

}  // namespace timer_thread::explore
