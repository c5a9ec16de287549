// Not public. The callable of a TimerGroup's timer, which tells the group who is using it and when
// it is gone.

#ifndef TIMER_THREAD_INTERNAL_GROUP_GROUPED_H_
#define TIMER_THREAD_INTERNAL_GROUP_GROUPED_H_

#include <memory>
#include <type_traits>
#include <utility>

#include "timer_thread/internal/base/callable.h"
#include "timer_thread/timer_id.h"

namespace timer_thread::internal {

// A timer's entry in its group. Two hold it: the call that arms the timer, and the callable.
struct Member;

void EndArming(Member& member, TimerId id);
void BeginRun(Member& member);
void EndRun(Member& member);
void BeginDestruction(Member& member);
void EndDestruction(Member& member);

// The hold of the call that arms.
struct Arming {
  Arming() = default;
  Arming(const Arming&) = delete;
  Arming& operator=(const Arming&) = delete;
  ~Arming() {
    if (member != nullptr) EndArming(*member, id);
  }

  Member* member = nullptr;
  TimerId id;
};

template <class F>
class Grouped {
 public:
  Grouped(Member& member, F& callback) : member_(&member), callback_(std::move(callback)) {}
  Grouped(Grouped&&) noexcept(std::is_nothrow_move_constructible_v<F>) = default;

  ~Grouped() {
    if (!std::is_trivially_destructible_v<F> && member_ != nullptr) BeginDestruction(*member_);
  }

  void operator()() {
    BeginRun(*member_);
    static_cast<void>(callback_());
    EndRun(*member_);
  }

  const F& callback() const { return callback_; }

 private:
  struct Release {
    void operator()(Member* member) const { EndDestruction(*member); }
  };

  std::unique_ptr<Member, Release> member_;  // First, so that it outlasts the callback.
  F callback_;
};

template <class F>
Label LabelOf(const Grouped<F>& grouped) {
  return LabelOf(grouped.callback());
}

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_GROUP_GROUPED_H_
