#include "timer_thread/calendar.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <utility>

#include "timer_thread/internal/addons/shared_timer.h"
#include "timer_thread/internal/base/allocation.h"

namespace timer_thread {
namespace {

using internal::MutexLock;
using internal::Nanos;

// No portable event says that the wall clock has stepped, so it is polled.
constexpr Nanos kPollPeriod = internal::kSecond;
constexpr int kCallsPerRun = 256;

// absl::Now extrapolates from the cycle counter, and can miss a step for a while.
absl::Time SystemTime() { return absl::FromChrono(std::chrono::system_clock::now()); }

}  // namespace

class Calendar::State final : public internal::SharedTimer {
 public:
  State(Scheduler& scheduler, WallClock wall_clock)
      : SharedTimer(scheduler, /*retry=*/kPollPeriod), wall_clock_(std::move(wall_clock)) {}

  // `time` is ignored if there is a recurrence.
  absl::StatusOr<Id> Add(absl::Time time, const std::optional<Recurrence>& recurrence,
                         Callback callback) {
    if (forked()) return TimerId(internal::Refusal::kForked).status();
    if (!callback) return TimerId(internal::Refusal::kEmptyCallback).status();

    // Made first, so that running out of memory changes nothing.
    Queue::node_type entry = MakeNode<Queue>({std::move(callback), recurrence});
    Times::node_type time_by_id = MakeNode<Times>(time);

    const MutexLock lock(mutex_);
    const absl::Time now = ReadWallClock();
    if (recurrence) time = recurrence->NextAfter(now);
    if (absl::Status status = WakeBy(WakeFor(time, now)); !status.ok()) return status;
    if (recurrence) planned_at_ = now;
    entry.key().second = time_by_id.key() = ++last_id_;
    times_.insert(std::move(time_by_id));
    Enqueue(std::move(entry), time);
    return Id{last_id_};
  }

  CancelResult Cancel(uint64_t id) {
    if (forked()) return CancelResult::kNotFound;
    Queue::node_type entry;  // Destroyed after the unlock.
    const MutexLock lock(mutex_);
    const auto found = times_.find(id);
    if (found != times_.end()) {
      entry = queue_.extract({found->second, id});
      times_.erase(found);
      if (times_.empty()) Rest();
    }
    if (Calling(id)) return CancelResult::kRunning;
    return entry ? CancelResult::kCancelled : CancelResult::kNotFound;
  }

  std::optional<absl::Time> NextRun(uint64_t id) const {
    if (forked()) return std::nullopt;
    const MutexLock lock(mutex_);
    const auto found = times_.find(id);
    return found != times_.end() ? std::optional(found->second) : std::nullopt;
  }

  size_t size() const {
    if (forked()) return 0;
    const MutexLock lock(mutex_);
    return times_.size();
  }

 private:
  struct Entry {
    Callback callback;
    std::optional<Recurrence> recurrence;
    bool has_run = false;
  };

  // Both are node-based, so that entries move in and out with no allocation.
  using Queue = std::map<std::pair<absl::Time, uint64_t>, Entry>;
  using Times = std::map<uint64_t, absl::Time>;

  template <class Map>
  static typename Map::node_type MakeNode(typename Map::mapped_type value) {
    Map map;
    return map.extract(map.emplace(typename Map::key_type(), std::move(value)).first);
  }

  Nanos Work() override ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    for (int calls = 0; !queue_.empty() && !closed(); ++calls) {
      const absl::Time now = ReadWallClock();  // Anew for each entry: it may have stepped back.
      const absl::Time time = queue_.begin()->first.first;
      if (time > now || calls == kCallsPerRun) return WakeFor(time, now);
      RunFirst(now);
    }
    return internal::kNever;
  }

  // The entry is out of the queue during its run. It goes back if times_ still has it afterwards.
  void RunFirst(absl::Time now) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    Queue::node_type node = queue_.extract(queue_.begin());
    const uint64_t id = node.key().second;
    Entry& entry = node.mapped();
    entry.has_run = true;
    if (entry.recurrence) {
      times_[id] = entry.recurrence->NextAfter(now);
    } else {
      times_.erase(id);
    }

    BeginCall(id);
    Unlocked([&] { entry.callback(); });
    if (const auto found = times_.find(id); found != times_.end()) {
      Enqueue(std::move(node), found->second);
    } else {
      Unlocked([&] { entry.callback = nullptr; });
    }
    EndCall();
  }

  void Enqueue(Queue::node_type entry, absl::Time time) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    times_[entry.key().second] = entry.key().first = time;
    queue_.insert(std::move(entry));
  }

  // Corrects the first occurrences that were planned by a clock that has since stepped back.
  absl::Time ReadWallClock() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const absl::Time now = wall_clock_();
    if (now >= planned_at_) return now;
    planned_at_ = now;
    for (auto next = queue_.begin(); next != queue_.end();) {
      const auto it = next++;
      if (!it->second.recurrence || it->second.has_run) continue;
      const absl::Time time = it->second.recurrence->NextAfter(now);
      if (time < it->first.first) Enqueue(queue_.extract(it), time);
    }
    return now;
  }

  // When to look at the wall clock again, on the scheduler's clock.
  Nanos WakeFor(absl::Time time, absl::Time now) const {
    const Nanos wait = time <= now ? 0 : std::min(Delay(time - now).nanos(), kPollPeriod);
    return std::min(internal::Add(Now(), wait), internal::kNever - 1);
  }

  void DestroyCallables() override {
    Queue entries;  // Destroyed after the unlock.
    const MutexLock lock(mutex_);
    entries.swap(queue_);
    times_.clear();
  }

  const WallClock wall_clock_;

  Queue queue_ ABSL_GUARDED_BY(mutex_);
  Times times_ ABSL_GUARDED_BY(mutex_);  // Of each entry that has a next run.
  uint64_t last_id_ ABSL_GUARDED_BY(mutex_) = internal::RandomSeed() / 2;
  // No first occurrence was planned at a later wall time.
  absl::Time planned_at_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
};

Calendar::Calendar(Scheduler& scheduler, WallClock wall_clock)
    : state_(*new State(scheduler, wall_clock ? std::move(wall_clock) : SystemTime)) {}

Calendar::~Calendar() { state_.Close(); }

absl::StatusOr<Calendar::Id> Calendar::ScheduleAt(absl::Time time, Callback callback) {
  return internal::CreateOrReport([&] { return state_.Add(time, {}, std::move(callback)); });
}

absl::StatusOr<Calendar::Id> Calendar::ScheduleEvery(const Recurrence& recurrence,
                                                     Callback callback) {
  return internal::CreateOrReport([&] { return state_.Add({}, recurrence, std::move(callback)); });
}

CancelResult Calendar::Cancel(Id id) { return state_.Cancel(static_cast<uint64_t>(id)); }

CancelResult Calendar::CancelAndWait(Id id) {
  const CancelResult result = Cancel(id);
  if (result == CancelResult::kRunning) state_.AwaitCall(static_cast<uint64_t>(id));
  return result;
}

Calendar::Id Calendar::CurrentEntry() const { return Id{state_.CurrentCall()}; }

std::optional<absl::Time> Calendar::NextRun(Id id) const {
  return state_.NextRun(static_cast<uint64_t>(id));
}

size_t Calendar::size() const { return state_.size(); }

}  // namespace timer_thread
