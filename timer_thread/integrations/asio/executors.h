// Not public. Finds the executors of a sleep or a timeout.

#ifndef TIMER_THREAD_INTEGRATIONS_ASIO_EXECUTORS_H_
#define TIMER_THREAD_INTEGRATIONS_ASIO_EXECUTORS_H_

#include <cstdio>
#include <cstdlib>
#include <type_traits>
#include <utility>

#include "timer_thread/integrations/asio/flavor.h"
#include "timer_thread/scheduler.h"

namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR {

[[noreturn]] inline void Refuse(const char* why) {
#ifdef __cpp_exceptions
  throw SystemError(net::error::invalid_argument, why);
#else
  std::fprintf(stderr, "%s\n", why);
  std::abort();
#endif
}

template <class Executor>
net::execution_context& ContextOf(const Executor& executor) {
  if constexpr (net::can_query<Executor, net::execution::context_t>::value) {
    return net::query(executor, net::execution::context);
  } else {
    return executor.context();  // The older kind of executor, such as io_context::strand.
  }
}

// Ties an I/O object to a context of any kind. It runs handlers on the thread that completes them.
struct ReactorExecutor {
  net::execution_context& query(net::execution::context_t /*property*/) const noexcept {
    return *context;
  }
  ReactorExecutor require(net::execution::blocking_t::never_t /*property*/) const { return *this; }
  template <class F>
  void execute(F function) const {
    std::move(function)();
  }
  bool operator==(ReactorExecutor other) const noexcept { return context == other.context; }
  bool operator!=(ReactorExecutor other) const noexcept { return context != other.context; }

  net::execution_context* context;
};

// Runs a function on the handler's executor, but enters the I/O executor first. Asio skips the I/O
// executor for a handler that has its own. If that one runs functions inline, as use_future's does,
// the operation would leave its strand and race with our cancellation.
template <class Io, class Own>
struct ViaIoExecutor {
  net::execution_context& query(net::execution::context_t /*property*/) const noexcept {
    return ContextOf(io);
  }
  ViaIoExecutor require(net::execution::blocking_t::never_t /*property*/) const {
    return {io, own, /*must_post=*/true};
  }
  template <class F>
  void execute(F function) const {
    auto bound = net::bind_executor(own.get_executor(), [f = std::move(function)]() mutable {
      std::move(f)();  // The lambda hides the function's associated executor, which is this one.
    });
    must_post ? net::post(io, std::move(bound)) : net::dispatch(io, std::move(bound));
  }
  bool operator==(const ViaIoExecutor& other) const noexcept {
    return io == other.io && own.get_executor() == other.own.get_executor();
  }
  bool operator!=(const ViaIoExecutor& other) const noexcept { return !(*this == other); }

  Io io;
  net::executor_work_guard<Own> own;
  bool must_post = false;
};

// Executors that need no ViaIoExecutor.
template <class Executor>
inline constexpr bool kQueuesWork = std::is_same_v<Executor, net::any_io_executor>;
template <class Executor>
inline constexpr bool kQueuesWork<net::strand<Executor>> = true;

// The executor on which an operation's steps run and its cancellation is emitted.
template <class Io, class Handler, class Own = net::associated_executor_t<Handler, Io>>
decltype(auto) StepExecutor(const Io& io, const Handler& handler) {
  if constexpr (std::is_same_v<Own, Io> || kQueuesWork<Own>) {
    return net::get_associated_executor(handler, io);
  } else {
    const Own own = net::get_associated_executor(handler, io);
    return ViaIoExecutor<Io, Own>{io, net::executor_work_guard<Own>(own)};
  }
}

// Whether a handler is or wraps the result of strand.wrap. It has the form of an associator, so
// that Asio's adapters pass the question on.
template <class Handler, class False>
struct IsStrandWrap {
  template <class H>
  static auto Ask(const H& handler, int) -> decltype(handler.dispatcher_, std::true_type());
  template <class H>
  static typename net::associator<TIMER_THREAD_ASIO_FLAVOR::IsStrandWrap, H, False>::type Ask(
      const H&, char);
  static False Ask(const Handler&, ...);

  using type = decltype(Ask(std::declval<const Handler&>(), 0));
  template <class... Args>
  static type get(const Args&...) noexcept;
};

// Whether work can be posted to it. As an I/O executor, system_executor stands for none.
template <class Executor>
inline constexpr bool kIsIoExecutor =
    !std::is_same_v<Executor, net::system_executor> &&
    (net::is_executor<Executor>::value ||
     (net::can_query<Executor, net::execution::context_t>::value &&
      net::can_require<Executor, net::execution::blocking_t::never_t>::value));

template <class Executor, class = void>
inline constexpr bool kIsTypeErased = false;
template <class Executor>
inline constexpr bool kIsTypeErased<
    Executor, std::void_t<decltype(std::declval<const Executor&>().template target<int>())>> = true;

// The loop of an AsioDriver's scheduler, or null.
inline net::io_context* IoContextOf(const Scheduler& scheduler) {
  const DriverInfo& info = SchedulerAccess::DriverOf(scheduler);
  return info.kind == kDriverKind ? static_cast<net::io_context*>(info.state) : nullptr;
}

// For an operation with no I/O executor. Calls `use` with that of `loop`, or else the handler's.
template <class Handler, class Use>
void WithFallbackExecutor(net::io_context* loop, const Handler& handler, Use use) {
  using Loop = net::io_context::executor_type;
  using Own = net::associated_executor_t<Handler>;
  if (loop != nullptr) return use(loop->get_executor());
  if constexpr (kIsIoExecutor<Own>) {
    return use(net::get_associated_executor(handler));
  } else if constexpr (kIsTypeErased<Own>) {
    // The executor of an any_completion_handler takes no posts, but the executor inside it may.
    using Any = net::any_io_executor;
    const Own own = net::get_associated_executor(handler);
    if (auto* found = own.template target<Loop>()) return use(*found);
    if (auto* found = own.template target<Any>()) return use(*found);
    if (auto* found = own.template target<net::strand<Loop>>()) return use(Any(*found));
    if (auto* found = own.template target<net::strand<Any>>()) return use(Any(*found));
  }
  Refuse(
      "timer_thread: a sleep or timeout has no executor to complete on; name one, bind the handler "
      "to one, or use the scheduler of an AsioDriver");
}

}  // namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR

#endif  // TIMER_THREAD_INTEGRATIONS_ASIO_EXECUTORS_H_
