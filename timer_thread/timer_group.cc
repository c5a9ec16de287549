#include "timer_thread/timer_group.h"

#include "timer_thread/internal/addons/roster.h"
#include "timer_thread/internal/base/allocation.h"

namespace timer_thread {

using internal::Roster;

TimerGroup::~TimerGroup() {
  Roster* roster = RosterToClose();
  if (roster == nullptr) return;
  roster->Close(scheduler_, /*for_destructor=*/true);
  roster->Unref();
}

void TimerGroup::Close() {
  if (Roster* roster = RosterToClose()) roster->Close(scheduler_, /*for_destructor=*/false);
}

Roster* TimerGroup::RosterToClose() {
  Roster* roster = nullptr;
  if (roster_.compare_exchange_strong(roster, NeverUsed())) return nullptr;
  // A child leaks it: another thread may have been in the middle of a change.
  return roster == NeverUsed() || roster->forked() ? nullptr : roster;
}

bool TimerGroup::Join(bool periodic, internal::Arming& arming) {
  using internal::Refusal;
  Refusal refusal = Refusal::kNoMemory;
  internal::TryAllocating([&] {
    Roster* roster = roster_.load();
    if (roster == nullptr) roster = MakeRoster();
    if (roster != NeverUsed() && roster->forked()) {
      refusal = Refusal::kForked;
      return;
    }
    if (roster != NeverUsed()) arming.member = roster->Join(periodic);
    refusal = Refusal::kStopped;
  });
  if (arming.member == nullptr) arming.id = TimerId(refusal);
  return arming.member != nullptr;
}

Roster* TimerGroup::MakeRoster() {
  auto* made = new Roster;
  Roster* other = nullptr;
  if (roster_.compare_exchange_strong(other, made)) return made;
  made->Unref();
  return other;
}

}  // namespace timer_thread
