#include "timer_thread/calendar.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <ostream>
#include <utility>

#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/shared_timer/shared_timer.h"

namespace timer_thread {
namespace {

using internal::MutexLock;
using internal::Nanos;

// No portable event says that the wall clock has stepped, so it is polled.
constexpr Nanos kPollPeriod = internal::kSecond;

// A clock that steps back by more than this was wrong, and what ran by it does not count.
constexpr absl::Duration kLongestPlainStep = absl::Hours(24);

// To run an entry or to plan it again, in the units of a run's budget.
constexpr int kEntryCost = 8;

// absl::Now extrapolates from the cycle counter, and can miss a step for a while.
absl::Time SystemTime() { return absl::FromChrono(std::chrono::system_clock::now()); }

}  // namespace

// After the clock steps back, recurrences may be planned too far ahead. Runs go through the entries
// a few at a time to plan them again. Steps are numbered, and an entry has the number of the last
// one before it was planned, so it can tell whether it still needs that.
class Calendar::State final : public internal::SharedTimer {
 public:
  State(Scheduler& scheduler, WallClock wall_clock)
      : SharedTimer(scheduler), wall_clock_(std::move(wall_clock)) {}

  // `time` is ignored if there is a recurrence.
  absl::StatusOr<Id> Add(absl::Time time, const std::optional<Recurrence>& recurrence,
                         AnyCallback callback) {
    if (forked()) return TimerId(internal::Refusal::kForked).status();
    if (callback.has_no_memory) return absl::ResourceExhaustedError("out of memory");
    if (!callback.call) return TimerId(internal::Refusal::kEmptyCallback).status();

    // Made first, so that running out of memory changes nothing.
    Queue::node_type entry = MakeNode<Queue>({std::move(callback), recurrence});
    Places::node_type place = MakeNode<Places>({});

    const MutexLock lock(mutex_);
    const absl::Time now = ReadWallClock();
    if (recurrence) time = recurrence->NextAfter(now);
    if (absl::Status status = WakeBy(WakeFor(time, now)); !status.ok()) return status;
    if (recurrence) first_planned_by_ = now;
    entry.key() = {time, ++last_id_};
    entry.mapped().planned_after_step = steps_;
    place.key() = last_id_;
    place.mapped() = queue_.insert(std::move(entry)).position;
    places_.insert(places_.end(), std::move(place));
    return Id{last_id_};
  }

  CancelResult Cancel(uint64_t id) {
    if (forked()) return CancelResult::kNotFound;
    Queue::node_type entry;  // Destroyed after the unlock.
    const MutexLock lock(mutex_);
    const bool calling = id != 0 && id == calling_.load();
    const auto place = places_.find(id);
    if (place == places_.end()) return calling ? CancelResult::kRunning : CancelResult::kNotFound;
    entry = Extract(place);
    if (places_.empty()) Rest();
    if (calling) {
      last_run_ = std::move(entry);
      if (call_recurs_.exchange(false)) return CancelResult::kRunning;
      entry = std::move(last_run_);  // The callback has just returned.
    }
    return CancelResult::kCancelled;
  }

  void AwaitRun(uint64_t id) {
    AwaitCall([&] { return calling_.load() == id; });
  }

  uint64_t CurrentEntry() const { return InRun() ? calling_.load() : 0; }

  std::optional<absl::Time> NextRun(uint64_t id) const {
    if (forked()) return std::nullopt;
    const MutexLock lock(mutex_);
    const auto place = places_.find(id);
    return place != places_.end() ? std::optional(TimeOf(*place->second)) : std::nullopt;
  }

  size_t size() const {
    if (forked()) return 0;
    const MutexLock lock(mutex_);
    return places_.size();
  }

 private:
  struct Entry {
    AnyCallback callback;
    std::optional<Recurrence> recurrence;
    uint64_t planned_after_step = 0;
    bool has_run = false;
  };

  // Both are node-based, so that an entry moves with no allocation and keeps its address.
  using Queue = std::map<std::pair<absl::Time, uint64_t>, Entry>;
  using Places = std::map<uint64_t, Queue::iterator>;

  template <class Map>
  static typename Map::node_type MakeNode(typename Map::mapped_type value) {
    Map map;
    return map.extract(map.emplace(typename Map::key_type(), std::move(value)).first);
  }

  std::optional<Nanos> Work(int& budget) override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (queue_.empty()) return internal::kNever;
    const absl::Time now = ReadWallClock();  // Anew for each entry: it may have stepped back.
    // Half of a run is left for the entries that are due.
    for (; replan_from_ && budget > kBudgetPerRun / 2; budget -= kEntryCost) ReplanOne();
    const absl::Time time = queue_.begin()->first.first;
    if (time > now || budget <= 0) return WakeFor(time, now);
    budget -= kEntryCost;
    PickFirst(now);
    return std::nullopt;
  }

  // A recurring entry stays in the queue during its run, so that nothing is left to do afterwards.
  void PickFirst(absl::Time now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const auto place = places_.find(queue_.begin()->first.second);
    Entry& entry = place->second->second;
    callback_ = &entry.callback;
    calling_.store(place->first);
    call_recurs_.store(entry.recurrence.has_value());
    if (entry.recurrence) {
      entry.has_run = true;
      Plan(place->second, entry.recurrence->NextAfter(now));
    } else {
      last_run_ = Extract(place);
    }
  }

  internal::Label LabelOfCall() const override { return callback_->label; }

  void Call() override {
    callback_->call();
    if (!call_recurs_.exchange(false)) {
      const Queue::node_type ended = std::move(last_run_);
    }
    calling_.store(0);
  }

  Queue::node_type Extract(Places::iterator place) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    Queue::node_type entry = queue_.extract(place->second);
    places_.erase(place);
    return entry;
  }

  void Plan(Queue::iterator& place, absl::Time time) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    place->second.planned_after_step = steps_;
    if (time == place->first.first) return;
    Queue::node_type entry = queue_.extract(place);
    entry.key().first = time;
    place = queue_.insert(std::move(entry)).position;
  }

  // Notes a step back, if that may have left an entry planned too far ahead.
  absl::Time ReadWallClock() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const absl::Time now = wall_clock_();
    const bool correction = now < latest_reading_ - kLongestPlainStep;
    latest_reading_ = correction ? now : std::max(latest_reading_, now);
    if (correction || now < first_planned_by_) {
      ++steps_;
      if (correction) last_correction_ = steps_;
      stepped_to_ = now;
      first_planned_by_ = now;
      replan_from_ = 0;
    }
    return now;
  }

  // When an entry runs next, whether or not ReplanOne has reached it.
  absl::Time TimeOf(const Queue::value_type& queued) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const absl::Time planned = queued.first.first;
    const Entry& entry = queued.second;
    const bool outdated = entry.planned_after_step < (entry.has_run ? last_correction_ : steps_);
    if (!entry.recurrence || !outdated) return planned;
    return std::min(planned, entry.recurrence->NextAfter(stepped_to_));
  }

  void ReplanOne() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const auto place = places_.lower_bound(*replan_from_);
    if (place == places_.end()) return replan_from_.reset();
    replan_from_ = place->first + 1;
    Plan(place->second, TimeOf(*place->second));
  }

  // When to look at the wall clock again, on the scheduler's clock.
  Nanos WakeFor(absl::Time time, absl::Time now) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const Nanos wait =
        time <= now || replan_from_ ? 0 : std::min(Delay(time - now).nanos(), kPollPeriod);
    return std::min(internal::Add(Now(), wait), internal::kNever - 1);
  }

  void DestroyCallables() override {
    Queue entries;  // Destroyed after the unlock.
    const MutexLock lock(mutex_);
    entries.swap(queue_);
    places_.clear();
  }

  const WallClock wall_clock_;

  Queue queue_ ABSL_GUARDED_BY(mutex_);
  Places places_ ABSL_GUARDED_BY(mutex_);  // By id.
  uint64_t last_id_ ABSL_GUARDED_BY(mutex_) = internal::RandomSeed() / 2;

  // The call in progress. An entry in its last run is in last_run_, for Call to destroy. Cancel
  // puts a recurring one there; whichever of the two is second to clear call_recurs_ then takes it.
  internal::Atomic<uint64_t> calling_{0};
  internal::Atomic<bool> call_recurs_{false};
  AnyCallback* callback_ = nullptr;
  Queue::node_type last_run_;

  // The latest wall time since the last correction, and at which a first occurrence was planned.
  absl::Time latest_reading_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
  absl::Time first_planned_by_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();

  uint64_t steps_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t last_correction_ ABSL_GUARDED_BY(mutex_) = 0;  // Its number among the steps.
  absl::Time stepped_to_ ABSL_GUARDED_BY(mutex_);
  std::optional<uint64_t> replan_from_ ABSL_GUARDED_BY(mutex_);  // An id; empty when all is done.
};

Calendar::Calendar(Scheduler& scheduler, WallClock wall_clock)
    : state_(*new State(scheduler, wall_clock ? std::move(wall_clock) : SystemTime)) {}

Calendar::~Calendar() { state_.Close(); }

absl::StatusOr<Calendar::Id> Calendar::ScheduleAt(absl::Time time, AnyCallback callback) {
  return internal::CreateOrReport([&] { return state_.Add(time, {}, std::move(callback)); });
}

absl::StatusOr<Calendar::Id> Calendar::ScheduleEvery(const Recurrence& recurrence,
                                                     AnyCallback callback) {
  return internal::CreateOrReport([&] { return state_.Add({}, recurrence, std::move(callback)); });
}

CancelResult Calendar::Cancel(Id id) { return state_.Cancel(static_cast<uint64_t>(id)); }

CancelResult Calendar::CancelAndWait(Id id) {
  const CancelResult result = Cancel(id);
  if (result == CancelResult::kRunning) state_.AwaitRun(static_cast<uint64_t>(id));
  return result;
}

Calendar::Id Calendar::CurrentEntry() const { return Id{state_.CurrentEntry()}; }

std::optional<absl::Time> Calendar::NextRun(Id id) const {
  return state_.NextRun(static_cast<uint64_t>(id));
}

size_t Calendar::size() const { return state_.size(); }

std::ostream& operator<<(std::ostream& out, Calendar::Id id) {
  return out << static_cast<uint64_t>(id);
}

}  // namespace timer_thread
