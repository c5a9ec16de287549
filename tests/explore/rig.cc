#include "tests/explore/rig.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "timer_thread/timer_thread.h"

namespace timer_thread::explore {

using internal::ToTimePoint;
using std::chrono::nanoseconds;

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

bool Timer::Schedule(Nanos deadline, Nanos period) {
  Observed().period_ = period;
  earliest_ = latest_ = deadline;
  CurrentView().Write(captures_, Site::Here());
  const TimerId id = Submit(deadline);
  Observed().id_ = id;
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
  if (plain) {
    // The shortcuts are for a thread that already has a bucket.
    uint32_t& hash = internal::ThisThread().bucket_hash;
    hash = std::max(hash, 1U);
    return scheduler.ScheduleAt(time, [this] { Run(); });
  }
  if (period_ == 0) return scheduler.ScheduleAt(time, Callable(*this));
  return scheduler.ScheduleEvery(time, nanoseconds(period_), Callable(*this),
                                 MissedTicks::kCatchUp);
}

CancelResult Timer::Cancel() {
  if (!Observed().id_) return CancelResult::kNotFound;
  const CancelResult result = rig_->scheduler().Cancel(id_);
  CheckResult(result);
  return result;
}

CancelResult Timer::CancelAndWait() {
  if (!Observed().id_) return CancelResult::kNotFound;
  const CancelResult result = rig_->scheduler().CancelAndWait(id_);
  CheckResult(result);
  if (used_by_ != CurrentThread()) CheckReleased();
  return result;
}

bool Timer::Move(Nanos deadline) {
  if (!Observed().id_) return false;
  earliest_ = std::min(earliest_, deadline);
  latest_ = std::max(latest_, deadline);
  moved_ = true;
  const bool had_ended = destroyed_ || runs_allowed_ != INT_MAX || (period_ == 0 && runs_ > 0);
  const bool moved = rig_->scheduler().RescheduleAt(id_, ToTimePoint(deadline));
  Observed();
  Check(!(moved && had_ended), "Reschedule moved a timer that had ended");
  // A periodic timer stays in doubt: a run that is yet to be seen may have started before the move.
  if (moved && period_ == 0) {
    Check(runs_ == 0 || last_run_at_ >= deadline, "a moved timer fired at its old time");
    earliest_ = latest_ = deadline;
  }
  return moved;
}

Timer& Timer::Observed() {
  CurrentView().Observe(ghost_);
  return *this;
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

Rig::Rig(const RigOptions& options) : slack_(options.slack), audited_(!options.add_on) {
  SchedulerOptions scheduler_options;
  scheduler_options.num_buckets = options.num_buckets;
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
    scheduler_ =
        TimerThread::Create(std::move(scheduler_options), std::move(thread_options)).value();
  }
  SetIdleCheck(this);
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
  for (const Timer& timer : timers_) Check(!timer.id_ || timer.destroyed_, "a callable leaked");
  SetIdleCheck(nullptr);
}

Timer& Rig::NewTimer() {
  Timer& timer = timers_.at(timer_count_++);
  timer.rig_ = this;
  timer.plain = plain_timers_;
  return timer;
}

void Rig::Stop() {
  stopping_ = true;
  scheduler_->Stop();
  AfterStop();
}

void Rig::DestroyScheduler() {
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
  const auto in_use = [](const Timer& timer) { return timer.used_by_.has_value(); };
  if (stopping_ || jobs_done_ != jobs_posted_.word().value ||
      std::any_of(timers_.begin(), timers_.end(), in_use)) {
    return;
  }
  for (const Timer& timer : timers_) {
    if (!timer.id_ || timer.destroyed_ || (timer.plain && discarded_a_job_)) continue;
    const Nanos due =
        timer.period_ == 0 ? timer.latest_ : std::max(timer.latest_, PeekClock() + timer.period_);
    Check(driver_wakes_at <= internal::Add(due, slack_), "the driver sleeps past a live deadline");
  }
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
