// Races of the take-over protocol in thread_team.h. The rig checks throughout that some thread that
// is not stuck will wake in time for each live timer.

#include "tests/explore/rig.h"
#include "tests/explore/scenario.h"

namespace timer_thread::explore {
namespace {

constexpr Nanos kAfterTakeovers = kSoon + kMillisecond;

// A scheduler whose threads are asleep, and in which callbacks can hang.
class Team {
 public:
  explicit Team(size_t spares) : rig(OptionsFor(spares)) { RunUntil(kStart); }
  ~Team() { Release(); }

  Timer& Scheduled(Nanos deadline, Nanos period = 0) {
    Timer& timer = rig.NewTimer();
    timer.Schedule(deadline, period);
    return timer;
  }

  // Its callback returns after `releases` calls of Release.
  Timer& Hanging(uint32_t releases = 1) {
    Timer& timer = rig.NewTimer();
    timer.on_run = [this, releases] {
      for (uint32_t seen = 0; (seen = releases_.load()) < releases;) {
        internal::FutexWait(releases_, seen, kNever);
      }
    };
    return timer;
  }

  void Release(uint32_t count = 100) {
    releases_.fetch_add(count);
    internal::FutexWakeAll(&releases_);
  }

 private:
  static RigOptions OptionsFor(size_t spares) {
    RigOptions options;
    options.spares = spares;
    return options;
  }

  internal::Atomic<uint32_t> releases_{0};  // Before the rig, whose destructor ends the callbacks.

 public:
  Rig rig;
};

void ExpectFired(Timer& timer, Site site = Site::Here()) {
  Check(timer.runs() == 1, "no spare took over", site);
}

// Either thread may be frozen anywhere, as if the kernel had descheduled it.
void SpareAgainstFrozenThread() {
  Team team(1);
  Timer& first = team.rig.NewTimer();
  Timer& second = team.rig.NewTimer();
  AllowFreezingDrivers();
  Race({[&] {
    first.Schedule(kSoon);
    second.Schedule(kSoon);
    SleepUntil(kAfterTakeovers);
  }});
  ExpectFired(first);
  ExpectFired(second);
}

// The second timer is armed while the pass that takes the first one is setting its plan.
void ScheduleAgainstHang() {
  Team team(1);
  Timer& hung = team.Hanging();
  Timer& other = team.rig.NewTimer();
  const Nanos deadline = Pick(2) == 0 ? kStart : kSoon;
  Race({[&] {
    hung.Schedule(kStart);
    other.Schedule(deadline);
  }});
  RunUntil(kAfterTakeovers);
  ExpectFired(other);
}

// The spare leads, and is going to sleep with no timer to wait for.
void ScheduleAgainstLeadingSpare() {
  Team team(1);
  team.Hanging().Schedule(kStart);
  RunUntil(kStart);
  Timer& timer = team.rig.NewTimer();
  Race({[&] {
    MoveClockTo(kSoon);
    timer.Schedule(kLater);
  }});
  RunUntil(kLater + kMillisecond);
  ExpectFired(timer);
}

// The first spare hangs too, so the second one has to be woken.
void SecondSpareAgainstTwoHangs() {
  Team team(2);
  team.Hanging().Schedule(kStart);
  team.Hanging().Schedule(kStart + 1);
  RunUntil(kStart);
  Timer& timer = team.rig.NewTimer();
  Race({[&] {
    MoveClockTo(kStart + 200 * internal::kMicrosecond);
    timer.Schedule(kSoon);
  }});
  RunUntil(kAfterTakeovers);
  ExpectFired(timer);
}

// The timer thread returns while a spare still hangs, and then hangs again.
void ReturnAgainstNextHang() {
  Team team(2);
  team.Hanging(1).Schedule(kStart);
  team.Hanging(2).Schedule(kStart + 1);
  RunUntil(kSoon);
  Timer& third = team.Hanging(2);
  Timer& timer = team.rig.NewTimer();
  Race({[&] {
    team.Release(1);
    third.Schedule(kSoon);
    timer.Schedule(kSoon + 1);
  }});
  RunUntil(kAfterTakeovers);
  ExpectFired(timer);
}

// The clock leaps, so both threads wake for the same tick. The rig checks for an overlap.
void TwoThreadsAgainstOneTick() {
  Team team(1);
  Timer& timer = team.Scheduled(kSoon, 60 * kMillisecond);
  RunUntil(kStart);
  MoveClockTo(kSoon + kMillisecond);
  Race({[&] { timer.CancelAndWait(); }});
}

void StopAgainstTakeover() {
  Team team(1);
  team.Scheduled(kSoon);
  team.Scheduled(kSoon);
  RunUntil(kStart);
  MoveClockTo(kAfterTakeovers);
  Race({[&] { team.rig.DestroyScheduler(); }});
  Check(PeekClock() == kAfterTakeovers, "the destructor waited for a spare's sleep");
}

void CallbackDestroysTeam() {
  Team team(1);
  team.Scheduled(kSoon).on_run = [&] { team.rig.DestroyScheduler(); };
  team.Scheduled(kSoon);
  RunUntil(kStart);
  Race({[&] { MoveClockTo(kAfterTakeovers); }});
}

}  // namespace

std::vector<Scenario> SpareScenarios() {
  return {
      {"spare_vs_frozen_thread", SpareAgainstFrozenThread, 1},
      {"schedule_vs_hang", ScheduleAgainstHang, 2},
      {"schedule_vs_leading_spare", ScheduleAgainstLeadingSpare, 3},
      {"second_spare_vs_two_hangs", SecondSpareAgainstTwoHangs, 2},
      {"return_vs_next_hang", ReturnAgainstNextHang, 1},
      {"two_threads_vs_one_tick", TwoThreadsAgainstOneTick, 2},
      {"stop_vs_takeover", StopAgainstTakeover, 2},
      {"callback_destroys_team", CallbackDestroysTeam, 2},
  };
}

}  // namespace timer_thread::explore
