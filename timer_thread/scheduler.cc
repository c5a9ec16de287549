#include "timer_thread/scheduler.h"

#include <utility>

#include "timer_thread/internal/engine/core.h"

namespace timer_thread {
namespace {

using internal::Nanos;
using internal::Refusal;

Nanos After(const internal::Core& core, Delay delay) {
  return delay.is_nan() ? internal::kNan : internal::Add(core.Now(), delay.nanos());
}

}  // namespace

Scheduler::Scheduler(internal::Core& core) : core_(*core.Ref().release()) {}

Scheduler::~Scheduler() {
  core_.Stop();
  internal::CoreUnref()(&core_);
}

TimePoint Scheduler::Now() const { return internal::ToTimePoint(core_.Now()); }

TimePoint Scheduler::DeadlineAfter(Delay delay) const {
  return internal::ToTimePoint(After(core_, delay));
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

TimerId Scheduler::ScheduleAt(Deadline deadline, Callback callback) {
  return core_.Schedule(deadline.nanos(), {}, std::move(callback));
}

TimerId Scheduler::ScheduleAfter(Delay delay, Callback callback) {
  return core_.Schedule(After(core_, delay), {}, std::move(callback));
}

TimerId Scheduler::SchedulePlainAt(Deadline deadline, Plain::Invoker invoke, uintptr_t low,
                                   uintptr_t high) {
  return core_.SchedulePlain(deadline.nanos(), invoke, low, high);
}

TimerId Scheduler::SchedulePlainAfter(Delay delay, Plain::Invoker invoke, uintptr_t low,
                                      uintptr_t high) {
  return core_.SchedulePlain(After(core_, delay), invoke, low, high);
}

TimerId Scheduler::ScheduleEvery(Delay period, Callback callback, MissedTicks missed) {
  return ScheduleEvery(internal::ToTimePoint(After(core_, period)), period, std::move(callback),
                       missed);
}

TimerId Scheduler::ScheduleEvery(Deadline first, Delay period, Callback callback,
                                 MissedTicks missed) {
  if (period.nanos() <= 0) return core_.Refuse(Refusal::kBadPeriod);
  if (missed < MissedTicks::kSkip || missed > MissedTicks::kCatchUp) {
    return core_.Refuse(Refusal::kBadMissedTicks);
  }
  return core_.Schedule(first.nanos(), {period.nanos(), missed}, std::move(callback));
}

bool Scheduler::RescheduleAt(TimerId id, Deadline deadline) {
  return core_.Reschedule(id, deadline.nanos());
}

bool Scheduler::RescheduleAfter(TimerId id, Delay delay) {
  return core_.Reschedule(id, After(core_, delay));
}

CancelResult Scheduler::Cancel(TimerId id) { return core_.Cancel(id); }

CancelResult Scheduler::CancelAndWait(TimerId id) { return core_.CancelAndWait(id); }

TimerId Scheduler::CurrentTimer() const { return internal::Frame::CurrentTimer(&core_); }

void Scheduler::Stop() {
  if (!ignores_stop_) core_.Stop();
}

bool Scheduler::IsStopped() const { return core_.closed(); }

Stats Scheduler::GetStats() const { return core_.GetStats(); }

}  // namespace timer_thread
