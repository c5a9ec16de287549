// Not public. A common interface to stop tokens of all types, and to a task's own token. C++20.

#ifndef TIMER_THREAD_INTERNAL_SLEEP_STOP_TOKENS_H_
#define TIMER_THREAD_INTERNAL_SLEEP_STOP_TOKENS_H_

#include <coroutine>
#include <type_traits>
#include <version>

#ifdef __cpp_lib_jthread
#include <stop_token>
#endif

// The only way to get the token of a promise's environment is stdexec::get_stop_token.
#if __has_include(<stdexec/execution.hpp>)
#include <stdexec/execution.hpp>
#endif

namespace timer_thread::internal {

struct NeverStopToken {
  template <class F>
  struct callback_type {
    callback_type(NeverStopToken /*token*/, F /*on_stop*/) {}
  };

  static constexpr bool stop_requested() noexcept { return false; }
  static constexpr bool stop_possible() noexcept { return false; }
};

template <class Token, class F>
struct StopCallbackOf {
  using type = typename Token::template callback_type<F>;
};

#ifdef __cpp_lib_jthread
using DefaultStopToken = std::stop_token;

// It has no callback_type before C++26.
template <class F>
struct StopCallbackOf<std::stop_token, F> {
  using type = std::stop_callback<F>;
};
#else
using DefaultStopToken = NeverStopToken;
#endif

// Calls an F when a Token is stopped, for as long as it lives.
template <class Token, class F>
using StopCallback = typename StopCallbackOf<Token, F>::type;

template <class Token>
concept StoppableToken = std::is_same_v<Token, DefaultStopToken> || requires(const Token token) {
  token.stop_possible();
  typename Token::template callback_type<void (*)() noexcept>;
};

template <class Promise>
concept OffersStopToken = requires(Promise& promise) {
  requires StoppableToken<std::remove_cvref_t<decltype(promise.get_stop_token())>>;
};

template <class Promise>
auto StopTokenOf([[maybe_unused]] std::coroutine_handle<Promise> task) {
  if constexpr (OffersStopToken<Promise>) {
    return task.promise().get_stop_token();
#if __has_include(<stdexec/execution.hpp>)
  } else if constexpr (requires { stdexec::get_env(task.promise()); }) {
    return stdexec::get_stop_token(stdexec::get_env(task.promise()));
#endif
  } else {
    return NeverStopToken();
  }
}

}  // namespace timer_thread::internal

#endif  // TIMER_THREAD_INTERNAL_SLEEP_STOP_TOKENS_H_
