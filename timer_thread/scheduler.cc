#include "timer_thread/scheduler.h"

#include "timer_thread/internal/base/erased.h"
#include "timer_thread/internal/engine/admission.h"
#include "timer_thread/internal/engine/ending.h"
#include "timer_thread/internal/engine/frame.h"

namespace timer_thread {
namespace {

using internal::CallableRef;
using internal::CallableType;
using internal::CallableWords;
using internal::Nanos;
using internal::Refusal;

CallableRef RefTo(Callback& callback) {
  static_assert(internal::kFitsInTask<Callback> &&
                alignof(Callback) <= internal::kCallableAlignment);
  return {internal::IsEmpty(callback) ? nullptr : &internal::kCallableType<Callback>, &callback};
}

}  // namespace

Scheduler::Scheduler(internal::Core& core) : core_(*core.Ref().release()) {}

Scheduler::~Scheduler() {
  internal::Stop(core_);
  internal::CoreUnref()(&core_);
}

TimePoint Scheduler::Now() const { return internal::ToTimePoint(core_.Now()); }

TimePoint Scheduler::DeadlineAfter(Delay delay) const {
  return internal::ToTimePoint(delay.is_nan() ? internal::kNan
                                              : internal::Add(core_.Now(), delay.nanos()));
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
  const Nanos now = core_.Now();
  return std::chrono::nanoseconds(deadline.nanos() > now ? deadline.nanos() - now : 0);
}

TimerId Scheduler::ScheduleAt(Deadline deadline, Callback callback) {
  return SubmitOnce(deadline, RefTo(callback));
}

TimerId Scheduler::ScheduleAfter(Delay delay, Callback callback) {
  return SubmitOnce(delay, RefTo(callback));
}

uint64_t Scheduler::Submit(Deadline deadline, const CallableType* type, uintptr_t low,
                           uintptr_t high) {
  return internal::ScheduleOnceAt<CallableWords>(core_, deadline.nanos(), type, low, high);
}

uint64_t Scheduler::Submit(Delay delay, const CallableType* type, uintptr_t low, uintptr_t high) {
  return internal::ScheduleOnceAfter<CallableWords>(core_, delay.nanos(), type, low, high);
}

uint64_t Scheduler::Submit(Deadline deadline, const CallableType* type, void* callable) {
  return internal::ScheduleOnceAt<CallableRef>(core_, deadline.nanos(), type, callable);
}

uint64_t Scheduler::Submit(Delay delay, const CallableType* type, void* callable) {
  return internal::ScheduleOnceAfter<CallableRef>(core_, delay.nanos(), type, callable);
}

TimerId Scheduler::RefuseEmpty() { return internal::Refuse(core_, Refusal::kEmptyCallback); }

TimerId Scheduler::ScheduleEvery(Delay period, Callback callback, MissedTicks missed) {
  return SubmitEvery(DeadlineAfter(period), period, RefTo(callback), missed);
}

TimerId Scheduler::ScheduleEvery(Deadline first, Delay period, Callback callback,
                                 MissedTicks missed) {
  return SubmitEvery(first, period, RefTo(callback), missed);
}

TimerId Scheduler::SubmitEvery(Deadline first, Delay period, CallableRef callable,
                               MissedTicks missed) {
  if (period.nanos() <= 0) return internal::Refuse(core_, Refusal::kBadPeriod);
  if (missed < MissedTicks::kSkip || missed > MissedTicks::kCatchUp) {
    return internal::Refuse(core_, Refusal::kBadMissedTicks);
  }
  if (callable.type == nullptr) return RefuseEmpty();
  return internal::Schedule(core_, first.nanos(), {period.nanos(), missed}, callable);
}

bool Scheduler::RescheduleAt(TimerId id, Deadline deadline) {
  return internal::Reschedule(core_, id, deadline.nanos());
}

bool Scheduler::RescheduleAfter(TimerId id, Delay delay) {
  return internal::Reschedule(core_, id, internal::DeadlineFor(core_, delay.nanos()));
}

std::optional<TimePoint> Scheduler::DeadlineOf(TimerId id) const {
  if (!core_.MayHold(id)) return std::nullopt;
  const internal::Task task = core_.pool.task(internal::IndexOf(id.value()));
  const std::optional<Nanos> next = task.NextRun(id, [this] { return core_.Now(); });
  if (!next) return std::nullopt;
  return internal::ToTimePoint(*next);
}

CancelResult Scheduler::Cancel(TimerId id) { return internal::Cancel(core_, id); }

CancelResult Scheduler::CancelAndWait(TimerId id) { return internal::CancelAndWait(core_, id); }

TimerId Scheduler::CurrentTimer() const { return internal::Frame::CurrentTimer(&core_); }

void Scheduler::Stop() {
  if (!ignores_stop_) internal::Stop(core_);
}

bool Scheduler::IsStopped() const { return core_.closed(); }

Stats Scheduler::GetStats() const { return core_.GetStats(); }

}  // namespace timer_thread
