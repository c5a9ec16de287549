// Not public. The callback parameter of Calendar and IdleTracker: an absl::AnyInvocable, and the
// label of the callable that it was made from, which type erasure would lose.

#ifndef TIMER_THREAD_INTERNAL_BASE_LABELLED_H_
#define TIMER_THREAD_INTERNAL_BASE_LABELLED_H_

#include <type_traits>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/base/callable.h"
#include "timer_thread/internal/base/label.h"

namespace timer_thread::internal {

template <class... Arguments>
struct Labelled {
  using Call = absl::AnyInvocable<void(Arguments...)>;

  Labelled() = default;

  template <class F, std::enable_if_t<std::conjunction_v<std::negation<std::is_same<F, Labelled>>,
                                                         std::is_convertible<F, Call>>,
                                      int> = 0>
  Labelled(F callable) : label(LabelOf(callable)) {  // NOLINT(*-explicit-constructor)
    if (IsEmpty(callable)) return;
    has_no_memory = !TryAllocating([&] { call = std::move(callable); });
  }

  // For the name of a function that is overloaded.
  Labelled(void (*function)(Arguments...))  // NOLINT(*-explicit-constructor)
      : label(LabelOf(function)), call(function) {}

  Label label;
  Call call;  // Empty if the callable was, or if there was no memory for it.
  bool has_no_memory = false;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_LABELLED_H_
