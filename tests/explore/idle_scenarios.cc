// Races between the methods of an IdleTracker and its ticks.

#include <array>
#include <chrono>
#include <memory>
#include <optional>

#include "tests/explore/rig.h"
#include "tests/explore/scenario.h"
#include "timer_thread/idle_tracker.h"

namespace timer_thread::explore {
namespace {

// Later than the times that the Rig waits for while a thread is frozen. A tracker whose mutex is
// held tries again every millisecond, and waiting through those retries would look like a livelock.
constexpr Nanos kTick = 1000 * kMillisecond;
constexpr Nanos kLimit = kTick;

// For a connection that is added at kStart and never touched.
constexpr Nanos kFirstTick = kStart + kTick;
constexpr Nanos kExpiry = kFirstTick + kLimit;

RigOptions ForAddOn() {
  RigOptions options;
  options.has_other_timers = true;
  return options;
}

// A tracker, and a record of its connections. Connection 0 is added at kStart. A spread is added
// to the limit, so kLimit is still the least silence; it is then the sweep that reports.
class IdleRig {
 public:
  explicit IdleRig(bool repeat = false, Nanos spread = 0)
      : repeat_(repeat), spread_(spread), tracker_(NewTracker().value()) {
    Add(0);
  }

  // Leaves the driver about to wake for what is due at `time`. An unrelated timer follows it,
  // which the Rig requires to fire whoever is frozen.
  void Approach(Nanos time) {
    rig_.NewTimer().Schedule(time + kMillisecond / 2);
    RunUntil(time - 1);
    MoveClockTo(time);
  }

  void Add(size_t key) {
    const Nanos called_at = PeekClock();
    const MayWait for_the_tracker;
    Observed(key).active_at = called_at;
    const IdleTracker::Handle handle = tracker_->Add(key).value();
    Observed(key).handle = handle;
  }

  bool Touch(size_t key) {
    const Nanos called_at = PeekClock();
    const bool touched = tracker_->Touch(Observed(key).handle.value());
    Connection& connection = Observed(key);
    if (touched) {
      connection.active_at = called_at;
      CheckNotEarly(connection);
    }
    return touched;
  }

  void RemoveAndWait(size_t key) {
    const MayWait for_the_tracker;
    const CancelResult result = tracker_->RemoveAndWait(Observed(key).handle.value());
    Connection& connection = Observed(key);
    const bool reported = connection.reported_at.has_value();
    Check(result == CancelResult::kCancelled ? repeat_ || !reported : reported,
          "RemoveAndWait disagrees with the reports");
    Check(!repeat_ || result != CancelResult::kNotFound, "a repeating report lost its connection");
    Free(connection);
  }

  // Unlike RemoveAndWait, it may not wait for a frozen thread.
  CancelResult Remove(size_t key) {
    const CancelResult result = tracker_->Remove(Observed(key).handle.value());
    if (result == CancelResult::kCancelled) Free(Observed(key));
    return result;
  }

  void DestroyTracker() {
    tracker_.reset();
    Free(Observed(0));
  }

  // Every connection that is left must be reported within a tick of its limit.
  void AwaitReports() {
    RunUntil(PeekClock() + kLimit + kTick);
    for (const Connection& connection : connections_) {
      Check(!connection.handle || connection.freed || connection.reported_at,
            "an idle connection was not reported in time");
    }
  }

  bool reported(size_t key) { return Observed(key).reported_at.has_value(); }

 private:
  struct Connection {
    Ghost ghost;
    Plain data;  // What the key refers to.
    std::optional<IdleTracker::Handle> handle;
    Nanos active_at = 0;
    std::optional<Nanos> reported_at;
    bool freed = false;
  };

  absl::StatusOr<std::unique_ptr<IdleTracker>> NewTracker() {
    const std::chrono::nanoseconds limit(kLimit + spread_), tick(kTick), spread(spread_);
    const auto report = [this](uint64_t key) { Report(key); };
    return repeat_ ? IdleTracker::CreateRepeatingWithSpread(rig_.scheduler(), limit, tick, spread,
                                                            report)
                   : IdleTracker::Create(rig_.scheduler(), limit, tick, report);
  }

  Connection& Observed(size_t key) {
    CurrentView().Observe(connections_.at(key).ghost);
    return connections_[key];
  }

  void Report(size_t key) {
    Step(Site::Here());
    Connection& connection = Observed(key);
    Check(!connection.freed, "a connection was reported after a wait for it had returned");
    Check(!connection.reported_at || (repeat_ && PeekClock() >= *connection.reported_at + kLimit),
          "a connection was reported again too soon");
    CurrentView().Read(connection.data, Site::Here());
    connection.reported_at = PeekClock();
    CheckNotEarly(connection);
  }

  static void CheckNotEarly(const Connection& connection) {
    Check(connection.reported_at.value_or(kNever) >= connection.active_at + kLimit,
          "a connection was reported too soon after its last activity");
  }

  static void Free(Connection& connection) {
    CurrentView().Write(connection.data, Site::Here());
    connection.freed = true;
  }

  const bool repeat_;
  const Nanos spread_;
  std::array<Connection, 2> connections_;
  Rig rig_{ForAddOn()};
  std::unique_ptr<IdleTracker> tracker_;
};

void TouchAgainstExpiry() {
  IdleRig rig;
  rig.Approach(kExpiry);
  bool touched = false;
  Race({[&] { touched = rig.Touch(0); }});
  Check(touched != rig.reported(0), "Touch did not say which side won");
  rig.AwaitReports();
}

void TwoTouchesAgainstExpiry() {
  IdleRig rig;
  rig.Approach(kExpiry);
  std::array<bool, 2> touched = {};
  Race({[&] { touched[0] = rig.Touch(0); }, [&] { touched[1] = rig.Touch(0); }});
  Check(touched[0] == touched[1] && touched[0] != rig.reported(0), "the touches disagree");
  rig.AwaitReports();
}

// The tick is slow, and the touch may get the stamp of an epoch that should have ended.
void TouchAgainstTick() {
  IdleRig rig;
  rig.Approach(kFirstTick);
  bool touched = false;
  Race({[&] {
    MoveClockTo(kFirstTick + kTick / 2);
    touched = rig.Touch(0);
  }});
  Check(touched, "a live connection was missed");
  rig.AwaitReports();
}

// The last connection goes, and its timer with it, while a new one takes the slot.
void RemoveAgainstExpiryAndAdd() {
  IdleRig rig;
  rig.Approach(kExpiry);
  Race({[&] {
          rig.RemoveAndWait(0);
          Check(!rig.Touch(0), "a stale handle matched");
        },
        [&] { rig.Add(1); }});
  rig.AwaitReports();
}

// Both end up on the stack of slots to be freed, or in reports.
void TwoRemovalsAgainstExpiry() {
  IdleRig rig;
  rig.Add(1);
  rig.Approach(kExpiry);
  std::array<CancelResult, 2> results = {};
  Race({[&] { results[0] = rig.Remove(0); }, [&] { results[1] = rig.Remove(1); }});
  rig.AwaitReports();
  for (size_t key = 0; key < results.size(); ++key) {
    Check((results[key] == CancelResult::kCancelled) != rig.reported(key),
          "Remove disagrees with the reports");
  }
}

// Add may hold the mutex when the run wants it, before or after the report.
void AddAgainstExpiry() {
  IdleRig rig;
  rig.Approach(kExpiry);
  Race({[&] { rig.Add(1); }});
  RunUntil(kExpiry + kMillisecond);
  Check(rig.reported(0), "a run that gave up was not repeated");
  rig.AwaitReports();
}

void RemoveAgainstRepeatingReport() {
  IdleRig rig(/*repeat=*/true);
  rig.Approach(kExpiry);
  Race({[&] { rig.RemoveAndWait(0); }});
  rig.AwaitReports();
}

void RemoveAgainstEarlyReport() {
  IdleRig rig(/*repeat=*/true, /*spread=*/kTick);
  rig.Add(1);
  rig.Approach(kExpiry);
  Race({[&] { rig.RemoveAndWait(1); }});
  RunUntil(kExpiry + kMillisecond);
  Check(rig.reported(0), "the sweep passed a silent connection");
  rig.AwaitReports();
}

void DestructionAgainstExpiry() {
  IdleRig rig;
  rig.Approach(kExpiry);
  Race({[&] { rig.DestroyTracker(); }});
  rig.AwaitReports();
}

}  // namespace

std::vector<Scenario> IdleScenarios() {
  return {
      {"touch_vs_expiry", TouchAgainstExpiry, 4},
      {"two_touches_vs_expiry", TwoTouchesAgainstExpiry, 3},
      {"touch_vs_tick", TouchAgainstTick, 3},
      {"idle_remove_vs_expiry_and_add", RemoveAgainstExpiryAndAdd, 2},
      {"idle_two_removals_vs_expiry", TwoRemovalsAgainstExpiry, 2},
      {"idle_add_vs_expiry", AddAgainstExpiry, 3},
      {"idle_remove_vs_repeating_report", RemoveAgainstRepeatingReport, 3},
      {"idle_remove_vs_early_report", RemoveAgainstEarlyReport, 3},
      {"idle_destruction_vs_expiry", DestructionAgainstExpiry, 4},
  };
}

}  // namespace timer_thread::explore
