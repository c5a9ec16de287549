// Not public. Type erasure for the callable in a task: inline storage, and a table of functions.

#ifndef TIMER_THREAD_INTERNAL_BASE_CALLABLE_H_
#define TIMER_THREAD_INTERNAL_BASE_CALLABLE_H_

#include <array>
#include <cstddef>
#include <cstring>
#include <functional>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "timer_thread/internal/base/allocation.h"
#include "timer_thread/internal/base/label.h"

namespace timer_thread::internal {

// A task's inline storage for its callable.
struct alignas(16) CallableBytes {
  std::array<std::byte, 32> bytes;
};

template <class F>
inline constexpr bool kFitsInTask =
    std::conjunction_v<std::bool_constant<sizeof(F) <= sizeof(CallableBytes)>,
                       std::bool_constant<alignof(F) <= alignof(CallableBytes)>,
                       std::is_nothrow_move_constructible<F>>;

// Keeps a callable that does not fit on the heap.
template <class F>
struct Boxed {
  struct Box {
    F callable;
  };

  void operator()() const { static_cast<void>(box->callable()); }

  std::unique_ptr<Box> box;
};

template <class F>
Label LabelOf(const Boxed<F>& boxed) {
  return LabelOf(boxed.box->callable);
}

// The callable of the C API and of brpc's interface. Stats shows the name of its function.
struct CCall {
  void operator()() const { function(argument); }
  friend Label LabelOf(const CCall& call) { return LabelOf(call.function); }

  void (*function)(void*);
  void* argument;
};

struct CallableType {
  void (*invoke)(void* callable);
  void (*move)(void* from, void* to);
  void (*destroy)(void* callable);
  Label (*label)(void* callable);
};

template <class F>
struct CallableFunctions {
  static F& At(void* callable) { return *std::launder(static_cast<F*>(callable)); }

  static void Invoke(void* callable) { static_cast<void>(At(callable)()); }
  static void Move(void* from, void* to) { ::new (to) F(std::move(At(from))); }
  static void Destroy(void* callable) { At(callable).~F(); }
  static Label GetLabel(void* callable) { return LabelOf(At(callable)); }
};

template <class F>
inline constexpr CallableType kCallableType = {
    CallableFunctions<F>::Invoke, CallableFunctions<F>::Move, CallableFunctions<F>::Destroy,
    CallableFunctions<F>::GetLabel};

// Refers to a callable on the caller's stack, until it is moved into a task.
struct CallableRef {
  enum Kind {
    kTrivial,  // It is in a CallableBytes, is copied as bytes, and has nothing to destroy.
    kObject,   // It is moved and destroyed by its type's functions.
    kEmpty,    // The scheduler refuses this kind and the next.
    kNoMemory,
  };

  Kind kind;
  const CallableType* type = nullptr;
  void* callable = nullptr;
};

template <class F>
using IfCallable =
    std::enable_if_t<std::conjunction_v<std::is_invocable<F&>, std::is_move_constructible<F>>, int>;

template <class F>
bool IsEmpty([[maybe_unused]] const F& callable) {
  if constexpr (std::is_pointer_v<F>) return callable == nullptr;
  return false;
}
template <class Signature>
bool IsEmpty(const std::function<Signature>& function) {
  return !function;
}
template <class Signature>
bool IsEmpty(const absl::AnyInvocable<Signature>& function) {
  return !function;
}

// Calls `use` with a CallableRef to `callable`, and returns its result.
template <class F, class Use>
auto WithCallableRef(F& callable, Use use) {
  if (IsEmpty(callable)) return use(CallableRef{CallableRef::kEmpty});
  if constexpr (kFitsInTask<F> && std::is_trivially_copyable_v<F>) {
    CallableBytes copy = {};
    if constexpr (!std::is_empty_v<F>) std::memcpy(&copy, std::addressof(callable), sizeof(F));
    return use(CallableRef{CallableRef::kTrivial, &kCallableType<F>, &copy});
  } else if constexpr (kFitsInTask<F>) {
    return use(CallableRef{CallableRef::kObject, &kCallableType<F>, std::addressof(callable)});
  } else {
    using Box = typename Boxed<F>::Box;
    Boxed<F> boxed;
    TryAllocating([&] { boxed.box.reset(new (std::nothrow) Box{F(std::move(callable))}); });
    if (boxed.box == nullptr) return use(CallableRef{CallableRef::kNoMemory});
    return use(CallableRef{CallableRef::kObject, &kCallableType<Boxed<F>>, &boxed});
  }
}

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_CALLABLE_H_
