#include "tests/explore/rig.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "timer_thread/internal/engine/core.h"
#include "timer_thread/internal/engine/thread_team.h"
#include "timer_thread/timer_thread.h"

namespace timer_thread::explore {

using internal::ToTimePoint;
using std::chrono::nanoseconds;

// However they are spread over the blocks of the small pool.
constexpr size_t kTimersThatFit = 3;

// A frozen call holds at most one bucket, and the trimmer another for a moment. So with one it may
// hold up every Schedule, and with two it may hold up none.
static size_t BucketsFor(const RigOptions& options) {
  return freezing && options.num_buckets == 1 ? 1 + Pick(2) : options.num_buckets;
}

// Each thread that hangs costs one wait, and a thread that finds the pass lock taken one more.
static Nanos TakeoverTime(size_t spares) {
  return spares == 0 ? 0 : static_cast<Nanos>(spares + 1) * internal::ThreadTeam::kPatience;
}

class Timer::Callable {
 public:
  explicit Callable(Timer& timer) : timer_(&timer) {}
  Callable(Callable&& other) noexcept : timer_(std::exchange(other.timer_, nullptr)) {
    timer_->rig_->WriteStorage(this);
  }

  ~Callable() {
    if (timer_ == nullptr) return;
    Timer& timer = *timer_;
    timer.Destroy();
    timer.rig_->WriteStorage(this);
  }

  void operator()() const { timer_->Run(); }

 private:
  Timer* timer_;
};

// A call that concerns a timer. If its thread is frozen, it may hold up that timer.
class Timer::Call {
 public:
  explicit Call(Timer& timer) : timer_(timer) { ++timer_.calls_; }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { --timer_.calls_; }

 private:
  Timer& timer_;
};

bool Timer::Schedule(Nanos deadline, Nanos period) {
  Observed().period_ = period;
  earliest_ = latest_ = deadline;
  CurrentView().Write(captures_, Site::Here());
  const MayWait for_a_bucket(rig_->buckets_ == 1);
  ++rig_->bucket_users_;
  const TimerId id = Submit(deadline);
  --rig_->bucket_users_;
  Observed().id_ = id;
  if (rig_->spares_ != 0) latest_ = std::max(latest_, PeekClock());  // A spare counts from here.
  CurrentView().Update(id_is_known_.word(), 1, std::memory_order_release);
  if (!id) InferEnd();
  Check(!id || plain || !outlived_stop_, "an accepted callable was alive when Stop returned");
  if (outlived_stop_) InferEnd();  // Stats will show it if the timer is still pending.
  Check(id || (destroyed_ && runs_ == 0), "a refused callable ran, or was kept");
  return static_cast<bool>(id);
}

TimerId Timer::Submit(Nanos deadline) {
  Scheduler& scheduler = rig_->scheduler();
  const TimePoint time = ToTimePoint(deadline);
  plain = plain && period_ == 0 && !on_destroy;
  if (plain) return scheduler.ScheduleAt(time, [this] { Run(); });
  if (period_ == 0) return scheduler.ScheduleAt(time, Callable(*this));
  return scheduler.ScheduleEvery(time, nanoseconds(period_), Callable(*this),
                                 MissedTicks::kCatchUp);
}

CancelResult Timer::Cancel() {
  if (!HasId()) return CancelResult::kNotFound;
  const Call call(*this);
  const CancelResult result = rig_->scheduler().Cancel(id_);
  CheckResult(result);
  return result;
}

CancelResult Timer::CancelAndWait() {
  if (!HasId()) return CancelResult::kNotFound;
  const Call call(*this);
  const MayWait for_the_callable;
  const CancelResult result = rig_->scheduler().CancelAndWait(id_);
  CheckResult(result);
  if (used_by_ != CurrentThread()) CheckReleased();
  return result;
}

bool Timer::Move(Nanos deadline) {
  if (!HasId()) return false;
  const Call call(*this);
  earliest_ = std::min(earliest_, deadline);
  latest_ = std::max(latest_, deadline);
  moved_ = true;
  const bool had_ended = destroyed_ || runs_allowed_ != INT_MAX || (period_ == 0 && runs_ > 0);
  moves_overlapped_ |= ++moves_ > 1;
  const MayWait for_another_move(moved_by_two);
  ++rig_->bucket_users_;
  const bool moved = rig_->scheduler().RescheduleAt(id_, ToTimePoint(deadline));
  --rig_->bucket_users_;
  --Observed().moves_;
  Check(!(moved && had_ended), "Reschedule moved a timer that had ended");
  // A periodic timer stays in doubt: a run that is yet to be seen may have started before the move.
  if (moved && period_ == 0 && !moves_overlapped_) {
    Check(runs_ == 0 || last_run_at_ >= deadline, "a moved timer fired at its old time");
    earliest_ = latest_ = deadline;
  }
  return moved;
}

Timer& Timer::Observed() {
  CurrentView().Observe(ghost_);
  return *this;
}

bool Timer::HasId() {
  if (!Observed().id_) return false;
  CurrentView().LoadNewest(id_is_known_.word(), std::memory_order_acquire);
  return true;
}

// True if it is live, and no thread is in the middle of a call or a run of it.
bool Timer::IsLeftAlone() const {
  return id_ && !destroyed_ && calls_ == 0 && !used_by_ && !(plain && rig_->discarded_a_job_);
}

void Timer::Run() {
  Observed();
  last_run_at_ = PeekClock();
  Check(!destroyed_, "a callable ran after its destruction");
  Check(!running_, "a timer overlapped itself");
  Check(!outlived_stop_, "a callback started after Stop had returned");
  Check(last_run_at_ >= earliest_, "a timer fired early");
  Check(++runs_ <= runs_allowed_, "a run started after Cancel had ruled it out");
  Check(period_ != 0 || runs_ == 1, "a one-shot timer fired twice");
  if (!moved_) earliest_ += period_;

  running_ = true;
  CurrentView().Read(captures_, Site::Here());
  CallUser(on_run);
  CurrentView().Write(results_, Site::Here());
  running_ = false;
  InferEnd();
}

void Timer::Destroy() {
  Check(!Observed().used_by_ && !destroyed_, "a callable was destroyed twice, or during its run");
  CallUser(on_destroy);
  CurrentView().Write(captures_, Site::Here());
  destroyed_ = true;
}

void Timer::CallUser(const std::function<void()>& code) {
  used_by_ = CurrentThread();
  Step(Site::Here());
  Trace(running_ ? "runs timer" : "destroys the callable of timer",
        static_cast<uint64_t>(this - rig_->timers_.data()));
  if (code) code();
  Observed().used_by_.reset();
}

void Timer::CheckResult(CancelResult result) {
  Observed();
  if (result == CancelResult::kRunning) {
    // The library may have started a run that has not yet reached the callback.
    runs_allowed_ = std::min(runs_allowed_, runs_ + (running_ ? 0 : 1));
    reported_running_ = true;
    return;
  }
  Check(!running_, "Cancel missed a run in progress");
  runs_allowed_ = runs_;
  InferEnd();
  CurrentView().Read(results_, Site::Here());
  if (result == CancelResult::kNotFound) return;
  Check(destroyed_, "kCancelled came before the callable was destroyed");
  Check(!std::exchange(reported_cancelled_, true), "two callers got kCancelled");
  Check(period_ != 0 || runs_ == 0, "a one-shot timer both fired and was cancelled");
}

// The caller may now free what the callable refers to.
void Timer::CheckReleased(Site site) {
  if (!running_) InferEnd();
  Check(destroyed_, "a wait returned before the callable was destroyed", site);
  CurrentView().Read(captures_, site);
  CurrentView().Read(results_, site);
}

Rig::Rig(const RigOptions& options)
    : slack_(options.slack + options.min_wake_interval + TakeoverTime(options.spares)),
      spares_(options.spares),
      audited_(!options.has_other_timers),
      buckets_(BucketsFor(options)),
      limited_(options.max_pending != 0) {
  SchedulerOptions scheduler_options;
  scheduler_options.num_buckets = buckets_;
  scheduler_options.max_pending = options.max_pending;
  if (options.executor) scheduler_options.executor = [this](Callback job) { Post(std::move(job)); };

  if (options.pollable) {
    event_loop_.emplace();
    std::unique_ptr<PollableScheduler> pollable =
        PollableScheduler::Create(std::move(scheduler_options)).value();
    event_loop_->Start(*pollable);
    scheduler_ = std::move(pollable);
  } else {
    ThreadOptions thread_options;
    thread_options.spin_before_deadline = nanoseconds(options.spin);
    thread_options.slack = nanoseconds(options.slack);
    thread_options.min_wake_interval = nanoseconds(options.min_wake_interval);
    thread_options.short_slice = false;
    thread_options.spare_threads = options.spares;
    scheduler_ =
        TimerThread::Create(std::move(scheduler_options), std::move(thread_options)).value();
  }
  SetMonitor(this);
}

Rig::~Rig() {
  if (scheduler_ != nullptr) {
    if (!stopped_) Stop();
    if (audited_) Audit();
    DestroyScheduler();
  }
  while (RunJob()) {
  }
  RunUntil(PeekClock() + internal::kSecond);  // A detached timer thread may still need the rig.
  for (const Timer& timer : timers_) {
    Check(!timer.id_ || timer.plain || timer.destroyed_, "a callable leaked");
  }
  SetMonitor(nullptr);
}

Timer& Rig::NewTimer() {
  Timer& timer = timers_.at(timer_count_++);
  timer.rig_ = this;
  timer.plain = plain_timers_;
  return timer;
}

void Rig::Stop() {
  const MayWait for_all;
  stopping_ = true;
  scheduler_->Stop();
  AfterStop();
}

void Rig::DestroyScheduler() {
  const MayWait for_all;
  stopping_ = true;
  if (event_loop_) event_loop_->Quit();
  scheduler_.reset();
  AfterStop();
}

void Rig::AfterStop() {
  const auto uses = [](const Timer& timer) { return timer.used_by_ == CurrentThread(); };
  if (std::any_of(timers_.begin(), timers_.end(), uses)) return;  // Such a Stop does not wait.
  CurrentView().Observe(ghost_);
  stopped_ = true;
  for (size_t i = 0; i < timer_count_; ++i) {
    Timer& timer = timers_[i].Observed();
    if (timer.id_) timer.CheckReleased();
    timer.outlived_stop_ |= !timer.destroyed_;
  }
}

bool Rig::RunJob() { return TakeJob(/*run=*/true); }

bool Rig::DiscardJob() { return TakeJob(/*run=*/false); }

void Rig::AwaitJob() {
  const MayWait for_a_timer;
  CurrentView().Observe(ghost_);
  const uint32_t taken = jobs_taken_;
  while (jobs_posted_.load() == taken) internal::FutexWait(jobs_posted_, taken, kNever);
}

void Rig::Post(Callback job) {
  const uint32_t posted = jobs_posted_.load();
  CurrentView().Observe(ghost_);
  Check(!stopped_, "the executor was called after Stop had returned");
  Check(posted - jobs_taken_ < jobs_.size(), "too many jobs wait");
  jobs_[posted % jobs_.size()] = std::move(job);
  jobs_posted_.store(posted + 1);
  internal::FutexWakeAll(&jobs_posted_);
}

bool Rig::TakeJob(bool run) {
  const uint32_t posted = jobs_posted_.load();
  CurrentView().Observe(ghost_);
  if (jobs_taken_ >= posted) return false;
  discarded_a_job_ |= !run;
  {
    Callback job = std::move(jobs_[jobs_taken_++ % jobs_.size()]);
    if (run) job();
  }
  ++jobs_done_;
  return true;
}

// Nothing will happen until the driver wakes, so no live timer may be due before that.
void Rig::OnIdle(Nanos driver_wakes_at) {
  if (!DriverIsFree() || IsDriver(FrozenThread())) return;
  for (const Timer& timer : timers_) {
    const bool may_be_a_job =
        jobs_unfinished() != 0 && (timer.period_ != 0 || timer.earliest_ <= PeekClock());
    if (!timer.IsLeftAlone() || may_be_a_job) continue;
    const Nanos due =
        timer.period_ == 0 ? timer.latest_ : std::max(timer.latest_, PeekClock() + timer.period_);
    Check(driver_wakes_at <= internal::Add(due, slack_), "the driver sleeps past a live deadline");
  }
}

bool Rig::DriverIsFree() const {
  const auto on_driver = [](const Timer& timer) { return IsDriver(timer.used_by_); };
  return !stopping_ &&
         static_cast<size_t>(std::count_if(timers_.begin(), timers_.end(), on_driver)) <= spares_;
}

void Rig::WhileFrozen() {
  if (IsDriver(FrozenThread())) {  // With the pass lock, it may hold up all timers.
    internal::Core& core = internal::SchedulerAccess::CoreOf(*scheduler_);
    if (!core.TryLockPass()) return;
    core.UnlockPass();
  }
  if (!event_loop_ || Pick(2) == 0) Probe();  // A probe would set a wrong timerfd right.
  AwaitTimers();
  if (!stopping_) scheduler_->GetStats();
  Probe();  // Whatever the frozen thread goes on to do, this one must not be lost.
}

void Rig::AfterThaw() { AwaitTimers(); }

// One more timer, from a thread that took no part in the race.
void Rig::Probe() {
  const bool may_hold_the_bucket = bucket_users_ != 0 || !audited_;
  if (scheduler_ == nullptr || (buckets_ == 1 && may_hold_the_bucket)) return;
  const bool has_room = !limited_ && timer_count_ < kTimersThatFit;
  ++probes_;
  const bool accepted = NewTimer().Schedule(PeekClock() + kMillisecond);
  Check(accepted || stopping_ || !has_room, "a timer was refused for no reason");
}

// Lets the near timers come due, and runs their jobs.
void Rig::AwaitTimers() {
  for (const Nanos time : {PeekClock() + kMillisecond, kLater, kLatest}) {
    do {
      RunUntil(time + slack_);
    } while (RunJob());
  }
  const auto overdue = [this](const Timer& timer) {
    return timer.IsLeftAlone() && timer.period_ == 0 && timer.latest_ <= PeekClock() - slack_;
  };
  // The ledger cannot tell whose job or claim a frozen thread has taken.
  const uint32_t excused = jobs_unfinished() + (IsDriver(FrozenThread()) ? 1 : 0);
  Check(!DriverIsFree() || std::count_if(timers_.begin(), timers_.end(), overdue) <= excused,
        "held up: a timer did not fire");
}

void Rig::Audit() {
  Stats counted;
  uint64_t cancelled_in_run = 0;  // Unless Stop came first.
  for (const Timer& timer : timers_) {
    if (!timer.id_) continue;
    const auto same_id = [&](const Timer& other) { return other.id_ == timer.id_; };
    Check(std::count_if(timers_.begin(), timers_.end(), same_id) == 1, "an id was issued twice");
    Check(!timer.reported_running_ || timer.runs_ > 0, "kRunning came with no run");
    Check(!timer.reported_running_ || !timer.reported_cancelled_, "a last run was not the last");
    ++counted.scheduled;
    (timer.period_ == 0 ? counted.fired : counted.periodic_runs) +=
        static_cast<size_t>(timer.runs_);
    counted.cancelled += timer.reported_cancelled_ ? 1 : 0;
    cancelled_in_run += timer.period_ != 0 && timer.reported_running_ ? 1 : 0;
  }
  const Stats stats = scheduler_->GetStats();
  Check(stats.scheduled == counted.scheduled && stats.fired == counted.fired &&
            stats.periodic_runs == counted.periodic_runs && stats.pending == 0 &&
            stats.cancelled >= counted.cancelled &&
            stats.cancelled <= counted.cancelled + cancelled_in_run &&
            stats.scheduled == stats.fired + stats.cancelled + stats.dropped,
        "Stats disagrees with the ledger");
}

void Rig::WriteStorage(const void* address, Site site) {
  auto* const found = std::find_if(storage_.begin(), storage_.end(), [=](const Storage& storage) {
    return storage.address == address || storage.address == nullptr;
  });
  Check(found != storage_.end(), "callables were stored in too many places");
  found->address = address;
  CurrentView().Write(found->bytes, site);
}

}  // namespace timer_thread::explore
