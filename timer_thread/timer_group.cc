#include "timer_thread/timer_group.h"

#include <new>

#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/group/roster.h"

namespace timer_thread {

TimerGroup::TimerGroup(Scheduler& scheduler)
    : scheduler_(scheduler), roster_(new (std::nothrow) internal::Roster) {}

// A forked child leaks the roster: another thread may have been in the middle of a change.
TimerGroup::~TimerGroup() {
  if (roster_ == nullptr || roster_->forked()) return;
  roster_->Close(scheduler_, /*for_destructor=*/true);
  roster_->Unref();
}

void TimerGroup::Close() {
  if (roster_ == nullptr || roster_->forked()) return;
  roster_->Close(scheduler_, /*for_destructor=*/false);
}

bool TimerGroup::Join(bool periodic, internal::Arming& arming) {
  using internal::Refusal;
  const auto refuse = [&](Refusal why) {
    arming.id = TimerId(why);
    return false;
  };
  if (roster_ == nullptr) return refuse(Refusal::kNoMemory);
  if (roster_->forked()) return refuse(Refusal::kForked);
  if (!internal::TryAllocating([&] { arming.member = roster_->Join(periodic); })) {
    return refuse(Refusal::kNoMemory);
  }
  return arming.member != nullptr || refuse(Refusal::kStopped);
}

}  // namespace timer_thread
