// Not public. How a callable is kept in a task: a few bytes, and a pointer to its type's functions.

#ifndef TIMER_THREAD_INTERNAL_BASE_CALLABLE_H_
#define TIMER_THREAD_INTERNAL_BASE_CALLABLE_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

#include "absl/functional/any_invocable.h"

namespace timer_thread::internal {

// The room for a callable in a task.
inline constexpr size_t kCallableBytes = 32;
inline constexpr size_t kCallableAlignment = 16;

struct CallableType {
  void (*invoke)(void* callable);
  void (*move)(void* from, void* to);
  void (*destroy)(void* callable);  // Null for a plain callable: one with nothing to destroy.
  const char* (*signature)();       // Text from the compiler that contains "F = " and the name.
};

template <class F>
const char* SignatureOf() {
  return __PRETTY_FUNCTION__;
}

template <class F>
struct CallableFunctions {
  static F& At(void* callable) { return *std::launder(static_cast<F*>(callable)); }

  static void Invoke(void* callable) { static_cast<void>(At(callable)()); }
  static void Move(void* from, void* to) {
    if constexpr (std::is_trivially_copyable_v<F>) {
      std::memcpy(to, from, sizeof(F));
    } else {
      ::new (to) F(std::move(At(from)));
    }
  }
  static void Destroy(void* callable) { At(callable).~F(); }
};

// The type F, which goes by the name of `Named`.
template <class F, class Named = F>
inline constexpr CallableType kCallableType = {
    CallableFunctions<F>::Invoke, CallableFunctions<F>::Move,
    std::is_trivially_destructible_v<F> ? nullptr : CallableFunctions<F>::Destroy,
    SignatureOf<Named>};

// On its way to a task, a callable takes one of the next two forms.

// A callable in the caller's frame, to be moved from.
struct CallableRef {
  bool is_plain() const { return type->destroy == nullptr; }
  void MoveTo(void* to) const { type->move(callable, to); }

  const CallableType* type;
  void* callable;
};

// A plain callable of up to two words, which travels in registers.
struct CallableWords {
  template <class F>
  static CallableWords Of(const F& callable) {
    struct {
      uintptr_t low, high;
    } words = {};
    if constexpr (!std::is_empty_v<F>) std::memcpy(&words, std::addressof(callable), sizeof(F));
    return {&kCallableType<F>, words.low, words.high};
  }

  static constexpr bool is_plain() { return true; }
  void MoveTo(void* to) const {
    std::memcpy(to, &low, sizeof(low));
    std::memcpy(static_cast<std::byte*>(to) + sizeof(low), &high, sizeof(high));
  }

  const CallableType* type;
  uintptr_t low, high;
};

template <class F>
inline constexpr bool kFitsInWords =
    std::conjunction_v<std::is_trivially_copyable<F>, std::is_trivially_copy_constructible<F>,
                       std::bool_constant<sizeof(F) <= 2 * sizeof(uintptr_t)>>;

template <class F>
inline constexpr bool kFitsInTask =
    sizeof(F) <= kCallableBytes&& std::is_nothrow_move_constructible_v<F>;

template <class F>
inline constexpr bool kIsAnyInvocable = false;
template <class Signature>
inline constexpr bool kIsAnyInvocable<absl::AnyInvocable<Signature>> = true;

template <class F>
struct CanBeKept : std::bool_constant<alignof(F) <= kCallableAlignment && !kIsAnyInvocable<F> &&
                                      (kFitsInWords<F> || std::is_move_constructible_v<F>)> {};

// For a callable that keeps its type on the way to its task. The rest become a Callback first,
// which knows a null function pointer and an empty AnyInvocable.
template <class F>
using IfKeepsItsType =
    std::enable_if_t<std::conjunction_v<std::is_class<F>, std::is_invocable<F&>, CanBeKept<F>>,
                     int>;

template <class F>
bool IsEmptyFunction(const F& /*callable*/) {
  return false;
}
template <class Signature>
bool IsEmptyFunction(const std::function<Signature>& function) {
  return !function;
}

// Passes `use` a reference to `callable`, or to a box on the heap if it does not fit in a task. The
// reference has a null type if there is nothing to call.
template <class F, class Use>
auto WithCallableRef(F& callable, Use use) {
  if (IsEmptyFunction(callable)) return use(CallableRef{nullptr, nullptr});
  if constexpr (kFitsInWords<F> || kFitsInTask<F>) {
    return use(CallableRef{&kCallableType<F>, std::addressof(callable)});
  } else {
    auto box = [boxed = std::make_unique<F>(std::move(callable))] {
      static_cast<void>((*boxed)());
    };
    return use(CallableRef{&kCallableType<decltype(box), F>, &box});
  }
}

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_CALLABLE_H_
