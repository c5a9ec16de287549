// Not public. The completion token behind WithTimeout and WithDeadline. It gives the operation a
// handler whose cancellation slot is that of an Alarm.

#ifndef TIMER_THREAD_INTEGRATIONS_ASIO_TIMEOUT_H_
#define TIMER_THREAD_INTEGRATIONS_ASIO_TIMEOUT_H_

#include <exception>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "timer_thread/integrations/asio/alarm.h"
#include "timer_thread/integrations/asio/flavor.h"
#include "timer_thread/integrations/asio/loops.h"
#include "timer_thread/integrations/asio/sleep.h"
#include "timer_thread/internal/sleep/wake_time.h"
#include "timer_thread/scheduler.h"

namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR {

inline bool MeansCancelled(const ErrorCode& error) {
#ifdef TIMER_THREAD_ASIO_1_22
  if (error == net::experimental::error::channel_cancelled) return true;
#endif
  return error == net::error::operation_aborted;
}

// A result of the operation, with `cause` in place of a cancellation.
inline ErrorCode Blame(const ErrorCode& cause, const ErrorCode& error) {
  return MeansCancelled(error) ? cause : error;
}

// That of co_spawn.
inline std::exception_ptr Blame([[maybe_unused]] const ErrorCode& cause,
                                const std::exception_ptr& thrown) {
#ifdef __cpp_exceptions
  try {
    if (thrown != nullptr) std::rethrow_exception(thrown);
  } catch (const SystemError& error) {
    if (MeansCancelled(error.code())) return std::make_exception_ptr(SystemError(cause));
  } catch (...) {
    return thrown;
  }
#endif
  return thrown;
}

template <class Result>
inline constexpr bool kIsError =
    std::is_same_v<Result, ErrorCode> || std::is_same_v<Result, std::exception_ptr>;

// What an as_tuple around the timeout makes of the results.
template <class Result>
inline constexpr bool kIsTupleWithError = false;
template <class First, class... Rest>
inline constexpr bool kIsTupleWithError<std::tuple<First, Rest...>> = kIsError<First>;

template <class Result>
decltype(auto) BlameIfError(const ErrorCode& cause, Result&& result) {
  using Type = std::decay_t<Result>;
  if constexpr (kIsError<Type>) {
    return Blame(cause, result);
  } else if constexpr (kIsTupleWithError<Type>) {
    Type results = std::forward<Result>(result);
    std::get<0>(results) = Blame(cause, std::get<0>(results));
    return results;
  } else {
    return std::forward<Result>(result);
  }
}

template <class Handler>
struct TimeoutHandler {
  using cancellation_slot_type = net::cancellation_slot;
  cancellation_slot_type get_cancellation_slot() const noexcept { return alarm->slot(); }

  template <class... Results>
  void operator()(Results&&... results) {
    const std::optional<ErrorCode> cause = alarm->cause();
    alarm.reset();
    if (cause) {
      [[maybe_unused]] const ErrorCode error = *cause ? *cause : ErrorCode(net::error::timed_out);
      std::move(handler)(BlameIfError(error, std::forward<Results>(results))...);
    } else {
      std::move(handler)(std::forward<Results>(results)...);
    }
  }

  Handler handler;
  Alarm::Owner alarm;  // Last, so that it lets go of the handler's slot first.
};

template <class Initiation, class = void>
inline constexpr bool kNamesIoExecutor = false;
template <class Initiation>
inline constexpr bool
    kNamesIoExecutor<Initiation, std::void_t<typename Initiation::executor_type>> =
        kIsIoExecutor<std::decay_t<typename Initiation::executor_type>>;

// Stands in as a base for a function pointer or a final class.
template <class Initiation>
struct BoxedInitiation {
  explicit BoxedInitiation(Initiation function) : initiation(std::move(function)) {}

  template <class... Args>
  void operator()(Args&&... args) {
    std::move(initiation)(std::forward<Args>(args)...);
  }

  Initiation initiation;
};

// It derives from the operation's own initiation, so as to have the same executor, or none.
template <class Initiation,
          class Base =
              std::conditional_t<std::is_class_v<Initiation> && !std::is_final_v<Initiation>,
                                 Initiation, BoxedInitiation<Initiation>>>
class InitiateTimeout : public Base {
 public:
  explicit InitiateTimeout(Initiation initiation) : Base(std::move(initiation)) {}

  template <class Handler, class... Args>
  void operator()(Handler&& handler, Scheduler* timers, WakeTime time, Args&&... args) && {
    using Wrapper = TimeoutHandler<std::decay_t<Handler>>;
    Alarm::Owner owner = MakeAlarm(*timers, handler);
    // The operation may complete, here or on another thread, before its initiation has returned.
    const Starter starter{owner->RefForStarter()};
    owner->Follow(net::get_associated_cancellation_slot(handler));
    owner->Arm(*timers, time);
    static_cast<Base&&> (*this)(Wrapper{std::forward<Handler>(handler), std::move(owner)},
                                std::forward<Args>(args)...);
  }

  template <class... Args>
  void operator()(Args&&... args) const& {
    InitiateTimeout copy = *this;
    std::move(copy)(std::forward<Args>(args)...);
  }

 private:
  struct Starter {
    ~Starter() { alarm->Started(); }
    Alarm::Ref alarm;
  };

  template <class Handler>
  Alarm::Owner MakeAlarm(const Scheduler& timers, const Handler& handler) const {
    constexpr bool kIsSleep = std::is_base_of_v<InitiateSleep, Base>;
    if constexpr (kNamesIoExecutor<Base> && !kIsSleep) {
      return Alarm::Make(this->get_executor(), handler);
    } else {
      net::io_context* loop = nullptr;
      if constexpr (kIsSleep) loop = KnownLoop::Of(*this->scheduler);
      Alarm::Owner alarm;
      WithFallbackExecutor(loop != nullptr ? loop : KnownLoop::Of(timers), handler,
                           [&](const auto& io) { alarm = Alarm::Make(io, handler); });
      return alarm;
    }
  }
};

template <class CompletionToken>
struct TimeoutToken {
  Scheduler* scheduler;
  WakeTime time;
  CompletionToken token;
};

template <class CompletionToken, class... Signatures>
struct TimeoutResult : net::async_result<CompletionToken, Signatures...> {
  template <class Initiation, class... Args>
  static auto initiate(Initiation&& initiation, TimeoutToken<CompletionToken> timeout,
                       Args&&... args)
      -> decltype(net::async_initiate<CompletionToken, Signatures...>(
          std::declval<InitiateTimeout<std::decay_t<Initiation>>>(), timeout.token,
          timeout.scheduler, timeout.time, std::forward<Args>(args)...)) {
    return net::async_initiate<CompletionToken, Signatures...>(
        InitiateTimeout<std::decay_t<Initiation>>(std::forward<Initiation>(initiation)),
        timeout.token, timeout.scheduler, timeout.time, std::forward<Args>(args)...);
  }
};

}  // namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR

template <class CompletionToken, class... Signatures>
class timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR::net::async_result<
    timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR::TimeoutToken<CompletionToken>, Signatures...>
    : public timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR::TimeoutResult<CompletionToken,
                                                                             Signatures...> {};

// All but the cancellation slot is the wrapped handler's.
template <template <class, class> class Associator, class Handler, class Default>
struct timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR::net::associator<
    Associator, timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR::TimeoutHandler<Handler>, Default>
    : Associator<Handler, Default> {
  template <class Wrapper, class... Candidate>
  static typename Associator<Handler, Default>::type get(const Wrapper& wrapper,
                                                         const Candidate&... candidate) noexcept {
    return Associator<Handler, Default>::get(wrapper.handler, candidate...);
  }
};

#endif  // TIMER_THREAD_INTEGRATIONS_ASIO_TIMEOUT_H_
