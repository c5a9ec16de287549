#include "timer_thread/scheduler.h"

#include "timer_thread/internal/engine/admission.h"
#include "timer_thread/internal/engine/ending.h"

namespace timer_thread {

using internal::CallableRef;
using internal::Nanos;
using internal::Refusal;

Scheduler::~Scheduler() { internal::Stop(*core_); }

TimePoint Scheduler::Now() const { return internal::ToTimePoint(core_->Now()); }

TimePoint Scheduler::DeadlineAfter(Delay delay) const {
  return internal::ToTimePoint(delay.is_nan() ? internal::kNan
                                              : internal::Add(core_->Now(), delay.nanos()));
}

TimePoint Scheduler::DeadlineFrom(absl::Time time) const {
  // The wall clock is read first, so the time between the two readings only makes the result later.
  return DeadlineAfter(time - absl::FromChrono(std::chrono::system_clock::now()));
}

TimePoint Scheduler::DeadlineFrom(std::chrono::system_clock::time_point time) const {
  // gRPC and others write "no deadline" so, although it is less than 292 years away.
  if (time == std::chrono::system_clock::time_point::max()) return TimePoint::max();
  return DeadlineFrom(absl::FromChrono(time));
}

std::chrono::nanoseconds Scheduler::TimeLeft(Deadline deadline) const {
  if (deadline.nanos() == internal::kNever) return std::chrono::nanoseconds::max();
  const Nanos now = core_->Now();
  return std::chrono::nanoseconds(deadline.nanos() > now ? deadline.nanos() - now : 0);
}

TimerId Scheduler::ScheduleAt(Deadline deadline, Callback callback) {
  return ScheduleAt<Callback>(deadline, std::move(callback));
}

TimerId Scheduler::ScheduleAfter(Delay delay, Callback callback) {
  return ScheduleAfter<Callback>(delay, std::move(callback));
}

TimerId Scheduler::ScheduleEvery(Delay period, Callback callback, MissedTicks missed) {
  return ScheduleEvery<Callback>(period, std::move(callback), missed);
}

TimerId Scheduler::ScheduleEvery(Deadline first, Delay period, Callback callback,
                                 MissedTicks missed) {
  return ScheduleEvery<Callback>(first, period, std::move(callback), missed);
}

TimerId Scheduler::Submit(Deadline deadline, const CallableRef& callable) {
  return internal::Schedule(*core_, internal::At(*core_, deadline.nanos()), {}, callable);
}

TimerId Scheduler::Submit(Delay delay, const CallableRef& callable) {
  return internal::Schedule(*core_, internal::After(*core_, delay.nanos()), {}, callable);
}

TimerId Scheduler::Submit(Deadline first, Delay period, MissedTicks missed,
                          const CallableRef& callable) {
  if (period.nanos() <= 0) return internal::Refuse(*core_, Refusal::kBadPeriod);
  if (missed < MissedTicks::kSkip || missed > MissedTicks::kCatchUp) {
    return internal::Refuse(*core_, Refusal::kBadMissedTicks);
  }
  return internal::Schedule(*core_, internal::At(*core_, first.nanos()), {period.nanos(), missed},
                            callable);
}

bool Scheduler::RescheduleAt(TimerId id, Deadline deadline) {
  return internal::Reschedule(*core_, id, internal::At(*core_, deadline.nanos()));
}

bool Scheduler::RescheduleAfter(TimerId id, Delay delay) {
  return internal::Reschedule(*core_, id, internal::After(*core_, delay.nanos()));
}

std::optional<TimePoint> Scheduler::DeadlineOf(TimerId id) const {
  const std::optional<internal::Task> task = core_->Find(id);
  if (!task) return std::nullopt;
  const std::optional<Nanos> next = task->NextRun(id, [this] { return core_->Now(); });
  if (!next) return std::nullopt;
  return internal::ToTimePoint(*next);
}

CancelResult Scheduler::Cancel(TimerId id) { return internal::Cancel(*core_, id); }

CancelResult Scheduler::CancelAndWait(TimerId id) { return internal::CancelAndWait(*core_, id); }

TimerId Scheduler::CurrentTimer() const {
  const internal::Frame* frame = core_->frames.Innermost(internal::Frame::Kind::kCallback);
  return frame != nullptr ? frame->id() : TimerId();
}

void Scheduler::Stop() {
  if (!ignores_stop_) internal::Stop(*core_);
}

bool Scheduler::IsStopped() const { return core_->closed(); }

Stats Scheduler::GetStats() const { return core_->GetStats(internal::Recorder::Naming::kNamed); }

}  // namespace timer_thread
