// Races between the methods of a TimerGroup and its timers.

#include <array>
#include <chrono>
#include <initializer_list>
#include <memory>
#include <optional>
#include <utility>

#include "tests/explore/rig.h"
#include "tests/explore/scenario.h"
#include "timer_thread/timer_group.h"

namespace timer_thread::explore {
namespace {

// A group, and a ledger of its callables, which all use one connection.
class GroupRig {
 public:
  enum class Act { kNothing, kCancelAll, kClose, kDestroy };

  explicit GroupRig(bool executor = false) : rig_(Options(executor)) {}

  // Leaves the driver about to wake for kSoon. An unrelated timer follows, which the Rig requires
  // to fire whoever is frozen.
  void Approach() {
    rig_.NewTimer().Schedule(kSoon + kMillisecond / 2);
    RunUntil(kSoon - 1);
    MoveClockTo(kSoon);
  }

  TimerId Schedule(size_t index, Nanos deadline, Act act = Act::kNothing) {
    const MayWait for_the_group;
    const bool closed_before = Observed().closed_;
    const TimerId id = group_->ScheduleAt(
        internal::ToTimePoint(deadline),
        [act, self = Hold(this, {index})] { self->Run(self.get_deleter().index, act); });
    Check(!id || !closed_before, "a closed group accepted a timer");
    if (id) Observed().timers_[index].accepted = true;
    CheckEndedIfClosed(act == Act::kDestroy ? std::optional(index) : std::nullopt);
    return id;
  }

  void Cancel(TimerId id) { group_->Cancel(id); }

  // Leaves the ids of `count` cancelled timers in a group that has a live one.
  void AddStaleIds(int count) {
    for (int i = 0; i < count; ++i) {
      const TimerId id = group_->ScheduleAt(internal::ToTimePoint(kLatest), [] {});
      Check(group_->Cancel(id) == CancelResult::kCancelled, "a timer was refused or lost");
    }
  }

  void CancelAll() {
    const MayWait for_the_group;
    in_callbacks_.CancelAll();
  }

  void Close() {
    const MayWait for_the_callbacks;
    group_->Close();
    Observed().closed_ = true;
    CheckEndedIfClosed();
    for (Record& timer : timers_) CurrentView().Read(timer.results, Site::Here());
  }

  // As the owner of a connection does.
  void Destroy(std::optional<size_t> own = std::nullopt) {
    const MayWait for_the_callbacks;
    group_.reset();
    Observed().closed_ = true;
    CheckEndedIfClosed(own);
    CurrentView().Write(connection_, Site::Here());
  }

  Rig& rig() { return rig_; }
  bool ran(size_t index) { return Observed().timers_[index].ran; }

 private:
  struct Record {
    Plain results;
    bool accepted = false;
    bool ran = false;
    bool destroyed = false;
  };

  struct Ending {
    void operator()(GroupRig* self) const {
      Step(Site::Here());
      self->Observed().timers_[index].destroyed = true;
    }
    size_t index;
  };
  using Hold = std::unique_ptr<GroupRig, Ending>;

  static RigOptions Options(bool executor) {
    RigOptions options;
    options.has_other_timers = true;
    options.executor = executor;
    return options;
  }

  GroupRig& Observed() {
    CurrentView().Observe(ghost_);
    return *this;
  }

  void Run(size_t index, Act act) {
    Step(Site::Here());
    Check(!Observed().closed_, "a callback started after Close had returned");
    timers_[index].ran = true;
    if (act == Act::kDestroy) return Destroy(index);
    if (act == Act::kCancelAll) CancelAll();
    if (act == Act::kClose) {
      const MayWait for_the_other_callbacks;
      in_callbacks_.Close();
    }
    CurrentView().Read(connection_, Site::Here());
    CurrentView().Write(timers_[index].results, Site::Here());
  }

  void CheckEndedIfClosed(std::optional<size_t> own = std::nullopt) {
    if (!Observed().closed_) return;
    for (size_t i = 0; i < timers_.size(); ++i) {
      Check(!timers_[i].accepted || timers_[i].destroyed || i == own,
            "a callable outlived the Close of its group");
    }
  }

  Ghost ghost_;
  Plain connection_;
  std::array<Record, 3> timers_;
  bool closed_ = false;
  Rig rig_;
  std::unique_ptr<TimerGroup> group_ = std::make_unique<TimerGroup>(rig_.scheduler());
  TimerGroup& in_callbacks_ = *group_;  // Valid while the destructor waits for them.
};

// The clock leaps when every thread waits, so a Close that missed a timer would still return.
void RaceBriefly(std::initializer_list<absl::FunctionRef<void()>> racers) {
  Race(racers);
  Check(PeekClock() < kLater, "Close waited for a timer that it should have cancelled");
}

void GroupDestructionAgainstFire() {
  GroupRig rig;
  rig.Schedule(0, kSoon);
  rig.Schedule(1, kLater);
  rig.Approach();
  RaceBriefly({[&] { rig.Destroy(); }});
}

void GroupTwoClosesAgainstFire() {
  GroupRig rig;
  rig.Schedule(0, kSoon);
  rig.Approach();
  RaceBriefly({[&] { rig.Close(); }, [&] { rig.Close(); }});
}

// The group has had no timer, or has one, or has had one that has ended.
void GroupCloseAgainstSchedule() {
  GroupRig rig;
  const uint32_t history = Pick(3);
  const TimerId id = history == 0 ? TimerId() : rig.Schedule(0, kLater);
  if (history == 2) rig.Cancel(id);
  RaceBriefly({[&] { rig.Schedule(1, kLater); }, [&] { rig.Close(); }});
}

void GroupTwoSchedules() {
  GroupRig rig;
  rig.Schedule(2, kLater);
  rig.AddStaleIds(2);  // The fifth id makes the group allocate.
  AllowAllocationFailures();
  RaceBriefly({[&] { rig.Schedule(0, kLater); }, [&] { rig.Schedule(1, kLater); }});
  rig.Close();
}

// The timer may end while the group is locked, and the new one before its Schedule has returned.
void GroupScheduleAgainstFire() {
  GroupRig rig;
  rig.Schedule(0, kSoon);
  rig.Approach();
  RaceBriefly({[&] { rig.Schedule(1, kSoon); }});
  RunUntil(kLater);
  Check(rig.ran(0) && rig.ran(1), "a timer of an open group did not run");
  rig.Destroy();
}

void GroupCancelAgainstCloseAndFire() {
  GroupRig rig;
  rig.Schedule(0, kSoon);
  const TimerId id = rig.Schedule(1, kLater);
  rig.Approach();
  RaceBriefly({[&] { rig.Cancel(id); }, [&] { rig.Close(); }});
}

void GroupTwoCancelsAgainstSchedule() {
  GroupRig rig;
  const std::array<TimerId, 2> ids = {rig.Schedule(0, kLater), rig.Schedule(1, kLater)};
  Race(
      {[&] { rig.Cancel(ids[0]); }, [&] { rig.Cancel(ids[1]); }, [&] { rig.Schedule(2, kLater); }});
  rig.Destroy();
}

// Either thread erases the stale ids, while Close is going through them.
void GroupScanAgainstClose() {
  GroupRig rig;
  rig.Schedule(0, kLater);
  const TimerId id = rig.Schedule(1, kLater);
  rig.AddStaleIds(14);  // The most that the group keeps beside two live ones.
  RaceBriefly({[&] { rig.Cancel(id); }, [&] { rig.Close(); }});
}

void GroupCancelAllAgainstScheduleAndFire() {
  GroupRig rig;
  rig.Schedule(0, kSoon);
  rig.Approach();
  RaceBriefly({[&] { rig.Schedule(1, kLater); }, [&] { rig.CancelAll(); }});
  RunUntil(kLatest);
  Check(!rig.ran(1), "a timer survived CancelAll");
  rig.Destroy();
}

// By the callback of the timer that is being armed.
void GroupDestroyedInSchedule() {
  // As timer_group.h says, the destructor waits for a thread that is frozen inside Schedule. Here
  // that would hold up the driver, which the Rig reports as a fault.
  if (freezing) return;
  GroupRig rig;
  rig.Schedule(0, kLater);
  RaceBriefly({[&] { rig.Schedule(1, kStart, GroupRig::Act::kDestroy); }});
}

void GroupClosedByTwoJobs() {
  GroupRig rig(/*executor=*/true);
  rig.Schedule(0, kSoon, GroupRig::Act::kClose);
  constexpr std::array kActs = {GroupRig::Act::kCancelAll, GroupRig::Act::kClose,
                                GroupRig::Act::kDestroy};
  rig.Schedule(1, kSoon, kActs[Pick(3)]);
  RunUntil(kSoon);
  RaceBriefly({[&] { rig.rig().RunJob(); }, [&] { rig.rig().RunJob(); }});
}

}  // namespace

std::vector<Scenario> GroupScenarios() {
  return {
      {"group_destruction_vs_fire", GroupDestructionAgainstFire, 3},
      {"group_two_closes_vs_fire", GroupTwoClosesAgainstFire, 2},
      {"group_close_vs_schedule", GroupCloseAgainstSchedule, 2},
      {"group_two_schedules", GroupTwoSchedules, 2},
      {"group_schedule_vs_fire", GroupScheduleAgainstFire, 2},
      {"group_cancel_vs_close_and_fire", GroupCancelAgainstCloseAndFire, 2},
      {"group_two_cancels_vs_schedule", GroupTwoCancelsAgainstSchedule, 1},
      {"group_scan_vs_close", GroupScanAgainstClose, 1},
      {"group_cancel_all_vs_schedule", GroupCancelAllAgainstScheduleAndFire, 1},
      {"group_destroyed_in_schedule", GroupDestroyedInSchedule, 2},
      {"group_closed_by_two_jobs", GroupClosedByTwoJobs, 2},
  };
}

}  // namespace timer_thread::explore
