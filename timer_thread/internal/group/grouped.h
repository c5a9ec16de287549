// Not public. The wrapper around the callable of a TimerGroup's timer. It holds a reference to the
// group's state, which therefore knows how many of its callables exist.

#ifndef TIMER_THREAD_INTERNAL_GROUP_GROUPED_H_
#define TIMER_THREAD_INTERNAL_GROUP_GROUPED_H_

#include <memory>

#include "timer_thread/internal/base/callable.h"

namespace timer_thread::internal {

class GroupState;

struct GroupUnref {
  void operator()(GroupState* group) const;
};
using GroupRef = std::unique_ptr<GroupState, GroupUnref>;

GroupRef Ref(GroupState& group);

template <class F>
struct Grouped {
  void operator()() { static_cast<void>(callback()); }

  GroupRef group;  // First, so that it is released after `callback` is destroyed.
  F callback;
};

template <class F>
Label LabelOf(const Grouped<F>& grouped) {
  return LabelOf(grouped.callback);
}

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_GROUP_GROUPED_H_
