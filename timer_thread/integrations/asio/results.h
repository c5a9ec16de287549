// Not public. Puts the cause of our cancellation into the results of an operation.

#ifndef TIMER_THREAD_INTEGRATIONS_ASIO_RESULTS_H_
#define TIMER_THREAD_INTEGRATIONS_ASIO_RESULTS_H_

#include <exception>
#include <tuple>
#include <type_traits>
#include <utility>

#include "timer_thread/integrations/asio/flavor.h"

namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR {

inline bool MeansCancelled(const ErrorCode& error) {
#if TIMER_THREAD_ASIO_HAS(recycling_allocator)  // Then it has channels too.
  if (error == net::experimental::error::channel_cancelled) return true;
#endif
  return error == net::error::operation_aborted;
}

// For co_spawn. A coroutine that awaits `a || b` throws multiple_exceptions when it is cancelled.
inline bool MeansCancelled([[maybe_unused]] const std::exception_ptr& thrown) {
#ifdef __cpp_exceptions
  try {
    if (thrown != nullptr) std::rethrow_exception(thrown);
  } catch (const SystemError& error) {
    return MeansCancelled(error.code());
  } catch (const net::multiple_exceptions& errors) {
    return MeansCancelled(errors.first_exception());
  } catch (...) {
    return false;
  }
#endif
  return false;
}

// The error in a result. An as_tuple around the timeout has made the results one tuple.
inline ErrorCode& ErrorIn(ErrorCode& error) { return error; }
inline std::exception_ptr& ErrorIn(std::exception_ptr& error) { return error; }
template <class First, class... Rest>
auto ErrorIn(std::tuple<First, Rest...>& results) -> decltype(ErrorIn(std::declval<First&>())) {
  return ErrorIn(std::get<0>(results));
}

template <class T, class = void>
inline constexpr bool kHasError = false;
template <class T>
inline constexpr bool kHasError<T, std::void_t<decltype(ErrorIn(std::declval<T&>()))>> = true;

inline void Set(ErrorCode& error, const ErrorCode& cause) { error = cause; }
inline void Set(std::exception_ptr& error, const ErrorCode& cause) {
  error = std::make_exception_ptr(SystemError(cause));
}

// `result`, with `cause` in place of a cancellation, if there is a cause.
template <class Result>
decltype(auto) WithCause(const ErrorCode& cause, Result&& result) {
  if constexpr (kHasError<std::decay_t<Result>>) {
    std::decay_t<Result> changed = std::forward<Result>(result);
    if (cause && MeansCancelled(ErrorIn(changed))) Set(ErrorIn(changed), cause);
    return changed;
  } else {
    return std::forward<Result>(result);
  }
}

// What we know from an operation's completion signature.
template <class Signature>
struct ResultsOf {
  static constexpr bool kCanBeMadeUp = false;
  static constexpr bool kIsResolve = false;
};

template <class Result>
inline constexpr bool kHasAddresses = false;
template <class Protocol>
inline constexpr bool kHasAddresses<net::ip::basic_resolver_results<Protocol>> = true;
template <class... Results>
inline constexpr bool kHasAddresses<std::tuple<Results...>> = (kHasAddresses<Results> || ...);

template <class First, class... Rest>
struct ResultsOf<void(First, Rest...)> {
  using Tuple = std::tuple<std::decay_t<First>, std::decay_t<Rest>...>;
  static constexpr bool kCanBeMadeUp = kHasError<Tuple> && std::is_default_constructible_v<Tuple> &&
                                       std::is_convertible_v<Tuple, std::tuple<First, Rest...>>;
  static constexpr bool kIsResolve = kCanBeMadeUp && kHasAddresses<Tuple>;

  // Completes the handler with `cause`, and default values for the other results.
  template <class Io, class Handler>
  static void PostFailure(const Io& io, Handler handler, const ErrorCode& cause) {
    Tuple results;
    Set(ErrorIn(results), cause);
    const auto own = net::get_associated_executor(handler, io);
    auto fail = [handler = std::move(handler), results = std::move(results)]() mutable {
      std::apply(std::move(handler), std::move(results));
    };
    net::post(io, net::bind_executor(own, std::move(fail)));
  }
};

}  // namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR

#endif  // TIMER_THREAD_INTEGRATIONS_ASIO_RESULTS_H_
