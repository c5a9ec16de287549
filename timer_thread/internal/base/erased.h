// Not public. Looks inside a callable whose type has been erased.
//
// Callback is absl::AnyInvocable, which has no accessor for what it holds, so this file reads its
// members. They are the same from Abseil 20220623 to 2026. They are used by name, so an Abseil that
// changes them fails to compile here and misreads nothing.
//
// A held type is recognised by the address of its invoker. A shared object with hidden symbols has
// invokers of its own: a std::function that was wrapped there is an ordinary callable here.

#ifndef TIMER_THREAD_INTERNAL_BASE_ERASED_H_
#define TIMER_THREAD_INTERNAL_BASE_ERASED_H_

#include <array>
#include <cstring>
#include <functional>

#include "absl/functional/any_invocable.h"

namespace timer_thread::internal {
namespace erased {

namespace abseil = absl::internal_any_invocable;

template <class R, class... P>
const abseil::CoreImpl<false, R, P...>& MembersOf(const absl::AnyInvocable<R(P...)>& callable) {
  // Only this form of cast may convert to a private base.
  return (const abseil::CoreImpl<false, R, P...>&)callable;  // NOLINT(google-readability-casting)
}

// The std::function of the same signature that `callable` holds, or null.
template <class R, class... P>
const std::function<R(P...)>* HeldFunction(const absl::AnyInvocable<R(P...)>& callable) {
  using Function = std::function<R(P...)>;
  const auto& members = MembersOf(callable);
  if (members.invoker_ != &abseil::RemoteInvoker<false, R, Function&, P...>) return nullptr;
  return static_cast<const Function*>(members.state_.remote.target);
}

// Asks `holds` about both types that a pointer to a function of this signature can have.
template <class R, class... P, class Predicate>
bool ForAnyFunctionPointer(Predicate holds) {
  return holds(static_cast<R (*)(P...)>(nullptr)) ||
         holds(static_cast<R (*)(P...) noexcept>(nullptr));
}

}  // namespace erased

// The address of code whose symbol names what `function` holds: the target itself if that is a
// plain function. Null if it is empty, and with a standard library other than GCC's.
template <class R, class... P>
const void* InvokerOf([[maybe_unused]] const std::function<R(P...)>& function) {
#ifdef __GLIBCXX__
  // The layout is part of that library's ABI: two words of target, the manager and the invoker.
  std::array<const void*, 4> words;
  static_assert(sizeof(function) == sizeof(words));
  if (!function) return nullptr;
  std::memcpy(words.data(), static_cast<const void*>(&function), sizeof(words));
  const auto holds = [&](auto pointer) {
    using Handler = std::_Function_handler<R(P...), decltype(pointer)>;
    return words[3] == reinterpret_cast<const void*>(&Handler::_M_invoke);
  };
  return erased::ForAnyFunctionPointer<R, P...>(holds) ? words[0] : words[3];
#else
  return nullptr;
#endif
}

// The same for an AnyInvocable, looking through a std::function. NameOfCode takes the result.
template <class R, class... P>
const void* InvokerOf(const absl::AnyInvocable<R(P...)>& callable) {
  const auto& members = erased::MembersOf(callable);
  const auto holds = [&](auto pointer) {
    return members.invoker_ == &erased::abseil::LocalInvoker<false, R, decltype(pointer)&, P...>;
  };
  if (const auto* function = erased::HeldFunction(callable)) {
    if (const void* code = InvokerOf(*function)) return code;
  } else if (erased::ForAnyFunctionPointer<R, P...>(holds)) {
    const void* target = nullptr;
    std::memcpy(&target, members.state_.storage, sizeof(target));
    return target;
  }
  return reinterpret_cast<const void*>(members.invoker_);
}

// True if `callable` holds nothing, or holds an empty std::function of the same signature.
template <class R, class... P>
bool IsEmpty(const absl::AnyInvocable<R(P...)>& callable) {
  const auto* function = erased::HeldFunction(callable);
  return function != nullptr ? !*function : !callable;
}

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_ERASED_H_
