// TimerId: identifies a timer, or says why a scheduler refused it.

#ifndef TIMER_THREAD_TIMER_ID_H_
#define TIMER_THREAD_TIMER_ID_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <utility>

#include "absl/status/status.h"

namespace timer_thread {
namespace internal {

enum class Refusal : uint64_t {
  kNone,
  kStopped,
  kForked,
  kEmptyCallback,
  kNanTime,
  kBadPeriod,
  kBadMissedTicks,
  kMaxPending,
  kNoMemory,
  kEnd,
};

const char* Describe(Refusal why);

}  // namespace internal

// Eight bytes, trivially copyable, compared and hashed by value(). A scheduler never issues an id
// twice, so it is safe to keep and use one after its timer has ended.
class TimerId {
 public:
  // Names no timer.
  constexpr TimerId() = default;

  // For the library's own use.
  constexpr explicit TimerId(internal::Refusal why) : rep_(static_cast<uint64_t>(why)) {}

  // Any value is safe to pass to a scheduler.
  static constexpr TimerId FromValue(uint64_t value) {
    TimerId id;
    if (value >= kFirstValue) id.rep_ = value;
    return id;
  }

  // False if the request was refused.
  constexpr explicit operator bool() const { return rep_ >= kFirstValue; }

  // OK for an accepted timer. Otherwise FailedPrecondition (stopped, forked), InvalidArgument or
  // ResourceExhausted (max_pending, memory), and NotFound for TimerId().
  absl::Status status() const;

  // 0 exactly when the id is false.
  constexpr uint64_t value() const { return rep_ >= kFirstValue ? rep_ : 0; }

  friend constexpr bool operator==(TimerId a, TimerId b) { return a.value() == b.value(); }
  friend constexpr bool operator!=(TimerId a, TimerId b) { return a.value() != b.value(); }
  friend constexpr bool operator<(TimerId a, TimerId b) { return a.value() < b.value(); }
  friend constexpr bool operator>(TimerId a, TimerId b) { return b < a; }
  friend constexpr bool operator<=(TimerId a, TimerId b) { return !(b < a); }
  friend constexpr bool operator>=(TimerId a, TimerId b) { return !(a < b); }
  friend std::ostream& operator<<(std::ostream& out, TimerId id);

  template <class Hash>
  friend Hash AbslHashValue(Hash hash, TimerId id) {
    return Hash::combine(std::move(hash), id.value());
  }

 private:
  static constexpr auto kFirstValue = static_cast<uint64_t>(internal::Refusal::kEnd);

  uint64_t rep_ = 0;
};

}  // namespace timer_thread

template <>
struct std::hash<timer_thread::TimerId> {
  size_t operator()(timer_thread::TimerId id) const noexcept {
    return std::hash<uint64_t>()(id.value());
  }
};

#endif  // TIMER_THREAD_TIMER_ID_H_
