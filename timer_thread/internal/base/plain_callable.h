// Not public. A callable that is a few plain bytes, as most lambdas of request timeouts are. It
// travels in registers and needs no destruction, where a Callback costs three indirect calls.

#ifndef TIMER_THREAD_INTERNAL_BASE_PLAIN_CALLABLE_H_
#define TIMER_THREAD_INTERNAL_BASE_PLAIN_CALLABLE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <type_traits>

namespace timer_thread::internal {

class PlainCallable {
 public:
  using Invoker = void (*)(void* callable);
  struct Words {
    uintptr_t low, high;
  };

  // Classes only: a function pointer may be null, which Callback knows how to refuse.
  template <class F>
  static constexpr bool kFits =
      std::conjunction_v<std::is_class<F>, std::is_trivially_copyable<F>,
                         std::is_trivially_copy_constructible<F>, std::is_invocable<F&>,
                         std::bool_constant<sizeof(F) <= sizeof(Words)>,
                         std::bool_constant<alignof(F) <= alignof(Words)>>;

  template <class F>
  static Words Pack(const F& callable) {
    Words words = {};
    if constexpr (!std::is_empty_v<F>) std::memcpy(&words, std::addressof(callable), sizeof(F));
    return words;
  }

  template <class F>
  static void Invoke(void* callable) {
    static_cast<void>((*std::launder(static_cast<F*>(callable)))());
  }

  // The words go separately: GCC passes a struct through the stack, and stalls on reloading it.
  PlainCallable(Invoker invoke, uintptr_t low, uintptr_t high) : invoke_(invoke) {
    std::memcpy(&bytes_[0], &low, sizeof(low));
    std::memcpy(&bytes_[sizeof(low)], &high, sizeof(high));
  }

  void operator()() { invoke_(bytes_.data()); }

 private:
  Invoker invoke_;
  alignas(Words) std::array<std::byte, sizeof(Words)> bytes_;
};

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_BASE_PLAIN_CALLABLE_H_
