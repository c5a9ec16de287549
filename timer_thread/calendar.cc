// Each entry has a periodic timer, which each run moves to the next occurrence or cancels. The
// period matters only if an executor discards the job: the timer then comes back. One more timer,
// the watcher, polls the wall clock, and after a step sweeps the entries to move their timers.
//
// The scheduler's threads must not wait for a caller that is suspended while it holds `mutex_`. So
// timers only try that mutex, and an entry's run needs it only right after a step of the clock.

#include "timer_thread/calendar.h"

#include <algorithm>
#include <atomic>
#include <cassert>
#include <chrono>
#include <iterator>
#include <map>
#include <ostream>
#include <utility>
#include <variant>

#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/base/fork.h"
#include "timer_thread/internal/base/mutex.h"
#include "timer_thread/internal/calendar/wall_clock_tracker.h"
#include "timer_thread/internal/engine/frame.h"
#include "timer_thread/manual_scheduler.h"

namespace timer_thread {
namespace {

// No portable event says that the wall clock has stepped, so it is polled.
constexpr std::chrono::seconds kPollPeriod(1);

// How soon a timer that found the calendar's mutex held tries again.
constexpr std::chrono::milliseconds kLockRetry(1);

// How many entries the watcher sweeps before it lets other timers run.
constexpr uint32_t kEntriesPerBatch = 1000;

// absl::Now extrapolates from the cycle counter, and can miss a step for a while.
absl::Time SystemTime() { return absl::FromChrono(std::chrono::system_clock::now()); }

bool IsOnVirtualTime(const Scheduler& scheduler) {
  return internal::SchedulerAccess::DriverOf(scheduler).kind == internal::DriverInfo::Kind::kManual;
}

}  // namespace

class Calendar::State : public std::enable_shared_from_this<State> {
 public:
  State(Scheduler& scheduler, WallClock wall_clock, absl::Time start)
      : scheduler_(scheduler), clock_(scheduler, std::move(wall_clock), start) {}

  // `time` is ignored if there is a recurrence. The caller destroys a callback that is refused.
  absl::StatusOr<Id> Add(absl::Time time, const Recurrence* recurrence, AnyCallback& callback) {
    if (fork_detector_.forked()) return TimerId(internal::Refusal::kForked).status();
    if (callback.has_no_memory) return absl::ResourceExhaustedError("out of memory");
    if (!callback.call) return TimerId(internal::Refusal::kEmptyCallback).status();

    const internal::MutexLock lock(mutex_);
    if (closed_) return absl::FailedPreconditionError("the calendar is being destroyed");
    if (clock_.may_step() && !watcher_) {
      watcher_ = scheduler_.ScheduleEvery(scheduler_.DeadlineAfter(kPollPeriod), kLockRetry,
                                          [self = shared_from_this()] { self->Watch(); });
      if (!watcher_) return watcher_.status();
    }
    const absl::Time now = clock_.Read();
    const auto position = entries_.try_emplace(entries_.end(), Id{++last_id_});
    Entry& entry = position->second;
    if (recurrence != nullptr) {
      entry.when.emplace<Recurring>(*recurrence, now, clock_.last_step_back());
    } else {
      entry.when = time;
    }
    entry.origin = clock_.origin();
    entry.tie_break = TieBreakAt(position);
    const absl::Status status = Arm(position, callback);
    EraseEnded();
    if (!status.ok()) return status;
    return Id{last_id_};
  }

  CancelResult Cancel(Id id, bool wait) {
    if (fork_detector_.forked()) return CancelResult::kNotFound;
    Callback dropped;  // Destroyed last: it may own the calendar.
    TimerId timer;
    CancelResult result = CancelResult::kNotFound;
    {
      const internal::MutexLock lock(mutex_);
      const auto position = entries_.find(id);
      if (position == entries_.end()) return result;
      timer = position->second.timer;
      result = PreventRuns(position->second, dropped);
    }
    wait ? scheduler_.CancelAndWait(timer) : scheduler_.Cancel(timer);
    return result;
  }

  void Close() {
    if (fork_detector_.forked()) return;
    mutex_.Lock();
    closed_ = true;
    const TimerId watcher = watcher_;
    const auto first = entries_.cbegin();  // Nothing is added or erased from here on.
    const auto end = entries_.cend();
    mutex_.Unlock();
    // All are cancelled first, so that none starts during the wait for another.
    for (auto position = first; position != end; ++position)
      scheduler_.Cancel(position->second.timer);
    for (auto position = first; position != end; ++position)
      scheduler_.CancelAndWait(position->second.timer);
    scheduler_.CancelAndWait(watcher);
  }

  std::optional<absl::Time> NextRun(Id id) const {
    if (fork_detector_.forked()) return std::nullopt;
    const internal::MutexLock lock(mutex_);
    const auto position = entries_.find(id);
    if (position == entries_.end() || (position->second.flags & kHasNextRun) == 0)
      return std::nullopt;
    return position->second.next();
  }

  size_t size() const { return fork_detector_.forked() ? 0 : size_.load(); }

  // On the stack of a thread that is in an entry's callback.
  struct RunFrame : internal::Frame {
    RunFrame(const internal::Frames& frames, Id id, absl::Time time)
        : Frame(frames, internal::Frame::Kind::kCallback), entry(id), occurrence(time) {}

    const Id entry;
    const absl::Time occurrence;
  };

  const RunFrame* CurrentRun() const {
    return static_cast<const RunFrame*>(frames_.Innermost(internal::Frame::Kind::kCallback));
  }

 private:
  // Occurrences are whole seconds, and are kept as Unix times so that NextRun can load one.
  struct Recurring {
    Recurring(const Recurrence& rule, absl::Time now, uint32_t step_back)
        : recurrence(rule),
          next(absl::ToUnixSeconds(rule.NextAfter(now))),
          last_step_back(step_back) {}

    static constexpr int64_t kNotRun = INT64_MIN;

    const Recurrence recurrence;
    std::atomic<int64_t> next;
    int64_t last = kNotRun;   // The occurrence that it ran last.
    uint32_t last_step_back;  // The last step back that `next` takes into account.
  };

  // An entry's flags. The thread that clears the last of them destroys the callback.
  enum : uint32_t { kHasNextRun = 1, kInCallback = 2 };

  struct Entry;
  using Node = std::pair<const Id, Entry>;

  struct Entry {
    absl::Time next() const {
      const Recurring* recurring = std::get_if<Recurring>(&when);
      return recurring != nullptr ? absl::FromUnixSeconds(recurring->next.load())
                                  : *std::get_if<absl::Time>(&when);
    }

    TimePoint deadline() const {
      return internal::ToTimePoint(internal::Add(Delay(next() - origin).nanos(), tie_break));
    }

    Callback callback;
    internal::Label label;
    TimerId timer;
    Node* next_ended = nullptr;
    std::atomic<uint32_t> flags{kHasNextRun};

    // Once the timer is armed, `mutex` is held to move it and to change the fields below. Only the
    // entry's own run and the watcher take it, so a suspended caller cannot be holding it.
    internal::Mutex mutex;
    std::variant<absl::Time, Recurring> when;
    absl::Time origin;       // The wall clock's origin when the deadline was computed.
    uint32_t tie_break = 0;  // Nanoseconds that are added to the deadline.
  };

  using Entries = std::map<Id, Entry>;  // By id, which is in the order of scheduling.

  // The callable of an entry's timer. The entry stays in entries_ until this is destroyed.
  struct EntryTimer {
    EntryTimer(std::shared_ptr<State> owner, Entries::iterator entry)
        : state(std::move(owner)), position(entry) {}
    EntryTimer(EntryTimer&&) noexcept = default;
    ~EntryTimer() {
      if (state != nullptr) state->OnTimerEnded(position);
    }

    void operator()() const { state->Run(position->first, position->second); }

    friend internal::Label LabelOf(const EntryTimer& timer) { return timer.position->second.label; }

    std::shared_ptr<State> state;
    Entries::iterator position;
  };

  // The timer may fire before this has stored its id, so a run uses CurrentTimer instead.
  absl::Status Arm(Entries::iterator position, AnyCallback& callback)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    Entry& entry = position->second;
    entry.label = callback.label;
    entry.callback = std::move(callback.call);
    ++size_;
    EntryTimer timer(shared_from_this(), position);
    entry.timer = internal::SchedulerAccess::TrySchedule(
        scheduler_, timer, Deadline(entry.deadline()), kPollPeriod, MissedTicks::kSkip);
    // After a refusal, give the callback back, or ~EntryTimer would destroy it under mutex_.
    if (!entry.timer) PreventRuns(entry, callback.call);
    return entry.timer.status();
  }

  // The scheduler gives equal deadlines no order on real time, so each entry gets a nanosecond more
  // than the one before. On virtual time they have an order, and callbacks must see exact times.
  uint32_t TieBreakAt(Entries::iterator position) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (position == entries_.begin() || IsOnVirtualTime(scheduler_)) return 0;
    return std::prev(position)->second.tie_break + 1;
  }

  // After kCancelled, `dropped` has the callback, for the caller to destroy under no lock.
  CancelResult PreventRuns(Entry& entry, Callback& dropped) {
    const uint32_t flags = entry.flags.fetch_and(~uint32_t{kHasNextRun});
    if ((flags & kHasNextRun) != 0) --size_;
    if (flags != kHasNextRun) return flags != 0 ? CancelResult::kRunning : CancelResult::kNotFound;
    dropped = std::move(entry.callback);
    return CancelResult::kCancelled;
  }

  void Run(Id id, Entry& entry) {
    const std::optional<absl::Time> occurrence = BeginRun(entry);
    if (!occurrence) return;
    const RunFrame frame(frames_, id, *occurrence);
    entry.callback();  // It may destroy the calendar, and then the scheduler.
    if (entry.flags.fetch_sub(kInCallback) == kInCallback) entry.callback = nullptr;
  }

  // Moves or cancels the entry's timer. Returns the occurrence if the callback is to be called.
  std::optional<absl::Time> BeginRun(Entry& entry) {
    const internal::MutexLock lock(entry.mutex);
    const TimerId timer = scheduler_.CurrentTimer();
    Recurring* const recurring = std::get_if<Recurring>(&entry.when);
    // A one-shot entry that is due does not need to know whether the clock has stepped.
    std::optional<absl::Time> now = clock_.ReadUnlessStepped(
        entry.origin, /*or_reached=*/recurring != nullptr ? absl::InfiniteFuture() : entry.next());
    if (!now && mutex_.TryLock()) {
      now = clock_.Read();
      FollowSteps(entry);
      mutex_.Unlock();
    }
    const absl::Time occurrence = entry.next();
    if (!now || *now < occurrence) {
      scheduler_.RescheduleAfter(timer, now ? Delay(occurrence - *now) : Delay(kLockRetry));
      return std::nullopt;
    }

    const uint32_t running = recurring != nullptr ? kInCallback | kHasNextRun : kInCallback;
    if (uint32_t flags = kHasNextRun; !entry.flags.compare_exchange_strong(flags, running)) {
      assert(flags == 0);  // It was cancelled. Runs of one timer do not overlap.
      return std::nullopt;
    }
    if (recurring != nullptr) {
      recurring->last =
          recurring->next.exchange(absl::ToUnixSeconds(recurring->recurrence.NextAfter(*now)));
      scheduler_.RescheduleAt(timer, entry.deadline());
    } else {
      --size_;
      scheduler_.Cancel(timer);
    }
    return occurrence;
  }

  // Brings an entry, but not its timer, up to date with clock_. Requires the entry's mutex too.
  void FollowSteps(Entry& entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    entry.origin = clock_.origin();
    Recurring* const recurring = std::get_if<Recurring>(&entry.when);
    if (recurring == nullptr) return;
    const Recurrence& recurrence = recurring->recurrence;
    const bool wildcard = recurrence.rule_.follows_clock;
    const bool follows_any_step = wildcard || recurring->last == Recurring::kNotRun;
    const uint32_t seen = std::exchange(recurring->last_step_back, clock_.last_step_back());
    if (seen >= (follows_any_step ? clock_.last_step_back() : clock_.last_correction())) return;

    // From where the step ended and not from now, so that a slow sweep skips no occurrence.
    absl::Time next = recurrence.NextAfter(clock_.stepped_back_to());
    if (wildcard && absl::ToUnixSeconds(next) == recurring->last) next = recurrence.NextAfter(next);
    recurring->next = std::min(recurring->next.load(), absl::ToUnixSeconds(next));
  }

  void OnTimerEnded(Entries::iterator position) {
    Entry& entry = position->second;
    if (entry.flags.load() != 0) {  // Stop or Close has ended the timer.
      Callback dropped;
      PreventRuns(entry, dropped);
    }
    if (mutex_.TryLock()) {
      if (!closed_) entries_.erase(position);
      EraseEnded();
      return mutex_.Unlock();
    }
    // Do not touch `entry` after this push: the thread that holds mutex_ may erase it at once.
    entry.next_ended = ended_.load();
    while (!ended_.compare_exchange_weak(entry.next_ended, &*position)) continue;
  }

  // Erases the entries whose timers ended while mutex_ was held, and cancels the watcher if the
  // calendar is then empty.
  void EraseEnded() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (closed_) return;
    Node* node = ended_.load() != nullptr ? ended_.exchange(nullptr) : nullptr;
    while (node != nullptr) {
      entries_.erase(entries_.find(std::exchange(node, node->second.next_ended)->first));
    }
    if (entries_.empty()) scheduler_.Cancel(std::exchange(watcher_, {}));
  }

  // The watcher's callback. If it does not get the mutex, the timer's short period brings it back.
  // A watcher that EraseEnded has cancelled may still get here, which is only one poll more.
  void Watch() {
    if (!mutex_.TryLock()) return;
    EraseEnded();
    if (!closed_ && watcher_) {
      if (sweep_from_ || BeginSweep()) SweepBatch();
      // A deadline in the past waits for no slack and for no tick of a wheel.
      scheduler_.RescheduleAt(
          watcher_, sweep_from_ ? TimePoint::min() : scheduler_.DeadlineAfter(kPollPeriod));
    }
    mutex_.Unlock();
  }

  // A sweep also closes the gaps that erased entries have left among the tie-breaks.
  bool BeginSweep() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    clock_.Read();
    const bool gaps = entries_.rbegin()->second.tie_break > 2 * entries_.size() + kEntriesPerBatch;
    if (!clock_.TakeStep() && !sweep_again_ && !gaps) return false;
    sweep_again_ = false;
    sweep_from_ = Id{};
    return true;
  }

  void SweepBatch() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    auto position = entries_.lower_bound(*sweep_from_);
    for (uint32_t swept = 0; position != entries_.end(); ++position, ++swept) {
      if (swept == kEntriesPerBatch) {
        sweep_from_ = position->first;
        return;
      }
      Entry& entry = position->second;
      if (!entry.mutex.TryLock()) {
        sweep_again_ = true;  // It is in BeginRun, and may have read the clock before the step.
        continue;
      }
      FollowSteps(entry);
      entry.tie_break = TieBreakAt(position);
      scheduler_.RescheduleAt(entry.timer, entry.deadline());
      entry.mutex.Unlock();
    }
    sweep_from_.reset();
  }

  Scheduler& scheduler_;
  const internal::ForkDetector fork_detector_;
  const internal::Frames frames_ = {};  // RunFrames.

  std::atomic<size_t> size_{0};        // The entries that have kHasNextRun.
  std::atomic<Node*> ended_{nullptr};  // A stack of entries for EraseEnded.

  mutable internal::Mutex mutex_;
  internal::WallClockTracker clock_;  // Guarded by mutex_, except for its thread-safe methods.
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  Entries entries_ ABSL_GUARDED_BY(mutex_);
  uint64_t last_id_ ABSL_GUARDED_BY(mutex_) = internal::RandomSeed() / 2;
  TimerId watcher_ ABSL_GUARDED_BY(mutex_);
  std::optional<Id> sweep_from_ ABSL_GUARDED_BY(mutex_);  // Empty between sweeps.
  bool sweep_again_ ABSL_GUARDED_BY(mutex_) = false;
};

Calendar::Calendar(Scheduler& scheduler, WallClock wall_clock)
    : state_(internal::ShareAndLeakInChild(new State(
          scheduler, wall_clock || IsOnVirtualTime(scheduler) ? std::move(wall_clock) : SystemTime,
          SystemTime()))) {}

Calendar::Calendar(ManualScheduler& scheduler, absl::Time start)
    : state_(internal::ShareAndLeakInChild(new State(scheduler, nullptr, start))) {}

Calendar::~Calendar() { state_->Close(); }

absl::StatusOr<Calendar::Id> Calendar::ScheduleAt(absl::Time time, AnyCallback callback) {
  return internal::CreateOrReport([&] { return state_->Add(time, nullptr, callback); });
}

absl::StatusOr<Calendar::Id> Calendar::ScheduleEvery(const Recurrence& recurrence,
                                                     AnyCallback callback) {
  return internal::CreateOrReport([&] { return state_->Add({}, &recurrence, callback); });
}

CancelResult Calendar::Cancel(Id id) { return state_->Cancel(id, /*wait=*/false); }

CancelResult Calendar::CancelAndWait(Id id) { return state_->Cancel(id, /*wait=*/true); }

Calendar::Id Calendar::CurrentEntry() const {
  const State::RunFrame* run = state_->CurrentRun();
  return run != nullptr ? run->entry : Id{};
}

std::optional<absl::Time> Calendar::CurrentOccurrence() const {
  const State::RunFrame* run = state_->CurrentRun();
  return run != nullptr ? std::optional(run->occurrence) : std::nullopt;
}

std::optional<absl::Time> Calendar::NextRun(Id id) const { return state_->NextRun(id); }

size_t Calendar::size() const { return state_->size(); }

std::ostream& operator<<(std::ostream& out, Calendar::Id id) {
  return out << static_cast<uint64_t>(id);
}

}  // namespace timer_thread
