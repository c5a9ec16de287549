#include "timer_thread/timer_group.h"

#include <new>

#include "timer_thread/internal/engine/core_access.h"
#include "timer_thread/internal/group/group_state.h"

namespace timer_thread {

TimerGroup::TimerGroup(Scheduler& scheduler)
    : scheduler_(scheduler),
      state_(new (std::nothrow) internal::GroupState(internal::CoreAccess::Of(scheduler))) {}

TimerGroup::~TimerGroup() {
  if (state_ != nullptr) state_->Close(/*destroying=*/true);
}

void TimerGroup::CancelAll() {
  if (state_ != nullptr) state_->CancelAll();
}

void TimerGroup::Close() {
  if (state_ != nullptr) state_->Close(/*destroying=*/false);
}

TimerId TimerGroup::Add(internal::GroupRef& reference, absl::FunctionRef<TimerId()> schedule) {
  return state_->Add(reference, schedule);
}

}  // namespace timer_thread
