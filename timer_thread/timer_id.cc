#include "timer_thread/timer_id.h"

#include <array>
#include <ostream>

namespace timer_thread {
namespace {

using Code = absl::StatusCode;

struct Reason {
  Code code;
  const char* message;
};

// In the order of Refusal.
constexpr std::array<Reason, static_cast<size_t>(internal::Refusal::kEnd)> kReasons = {{
    {Code::kNotFound, "the id names no timer"},
    {Code::kFailedPrecondition, "the scheduler is stopped, or the group is closed"},
    {Code::kFailedPrecondition,
     "the scheduler was inherited through fork; create a new one in this process"},
    {Code::kInvalidArgument, "the callback is empty"},
    {Code::kInvalidArgument, "the delay or deadline is NaN"},
    {Code::kInvalidArgument, "the period must be positive"},
    {Code::kInvalidArgument, "MissedTicks must be kSkip, kDelay or kCatchUp"},
    {Code::kResourceExhausted, "max_pending timers are already pending"},
    {Code::kResourceExhausted, "out of memory, or at the limit of 2^27 live timers per scheduler"},
}};

}  // namespace

const char* internal::Describe(Refusal why) { return kReasons[static_cast<size_t>(why)].message; }

absl::Status TimerId::status() const {
  if (*this) return absl::OkStatus();
  const Reason& reason = kReasons[static_cast<size_t>(rep_)];
  return {reason.code, reason.message};
}

std::ostream& operator<<(std::ostream& out, TimerId id) { return out << id.value(); }

}  // namespace timer_thread
