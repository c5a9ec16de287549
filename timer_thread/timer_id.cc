#include "timer_thread/timer_id.h"

#include <ostream>

namespace timer_thread {

absl::Status TimerId::status() const {
  using internal::Refusal;
  switch (static_cast<Refusal>(rep_)) {
    case Refusal::kNone:
      return absl::NotFoundError("the id names no timer");
    case Refusal::kStopped:
      return absl::FailedPreconditionError("the scheduler is stopped");
    case Refusal::kForked:
      return absl::FailedPreconditionError(
          "the scheduler was inherited through fork; create a new one in this process");
    case Refusal::kEmptyCallback:
      return absl::InvalidArgumentError("the callback is empty");
    case Refusal::kNanTime:
      return absl::InvalidArgumentError("the delay or deadline is NaN");
    case Refusal::kBadPeriod:
      return absl::InvalidArgumentError("the period must be positive");
    case Refusal::kBadMissedTicks:
      return absl::InvalidArgumentError("MissedTicks must be kSkip, kDelay or kCatchUp");
    case Refusal::kMaxPending:
      return absl::ResourceExhaustedError("max_pending timers are already pending");
    case Refusal::kNoMemory:
      return absl::ResourceExhaustedError(
          "out of memory, or at the limit of 2^27 live timers per scheduler");
    default:
      return absl::OkStatus();
  }
}

std::ostream& operator<<(std::ostream& out, TimerId id) { return out << id.value(); }

}  // namespace timer_thread
