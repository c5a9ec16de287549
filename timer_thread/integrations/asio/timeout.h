// Not public. The completion tokens behind WithTimeout and WithDeadline. They give the operation a
// handler whose cancellation slot is that of a Timeout.

#ifndef TIMER_THREAD_INTEGRATIONS_ASIO_TIMEOUT_H_
#define TIMER_THREAD_INTEGRATIONS_ASIO_TIMEOUT_H_

#include <chrono>
#include <cmath>
#include <memory>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/cleanup/cleanup.h"
#include "timer_thread/integrations/asio/results.h"
#include "timer_thread/integrations/asio/sleep.h"

namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR {

inline constexpr TimePoint kNoTimeLeft;  // No deadline that lies ahead has this value.

// A time limit as it was given. A delay counts from the start of the operation.
struct Limit {
  // The deadline of an operation that starts now, or kNoTimeLeft.
  Deadline Resolve() const {
    if (const Deadline* given = std::get_if<Deadline>(&time)) {
      return given->is_nan() || scheduler->TimeLeft(*given).count() > 0 ? *given : kNoTimeLeft;
    }
    const Delay delay = std::get<Delay>(time);
    if (delay.is_nan()) return TimePoint() + std::chrono::duration<double>(NAN);
    return delay.nanos() > 0 ? scheduler->DeadlineAfter(delay) : kNoTimeLeft;
  }

  Scheduler* scheduler;
  WakeTime time;
};

template <class Io, class Own>
class Timeout final : public Alarm<Io, Own> {
 public:
  using Alarm<Io, Own>::Alarm;

  void Arm(Scheduler& scheduler, Deadline deadline) {
    deadline_ = ToTimePoint(deadline.nanos());
    if (deadline_ == kNoTimeLeft) return TimerEnded(/*elapsed=*/true);
    if (SchedulerAccess::DriverOf(scheduler).kind == DriverInfo::Kind::kManual)
      manual_ = &scheduler;
    this->timer_ = scheduler.ScheduleAt(deadline, this->Callable());
  }

  void OnSignal(net::cancellation_type type) { signal.emit(type); }

  // Used on the handler's executor.
  net::cancellation_signal signal;
  ErrorCode cause;  // Why we cancelled the operation, if we did.

 private:
  // No real time passes in ManualScheduler::Jump, so its grace period is a number of rounds.
  static constexpr int kVirtualGraceRounds = 64;

  void TimerEnded(bool elapsed) override {
    if (elapsed && manual_ && manual_->Now() > deadline_) extra_rounds_ = kVirtualGraceRounds;
    may_get_grace_ = elapsed && !manual_ && deadline_ != kNoTimeLeft;
    Alarm<Io, Own>::TimerEnded(elapsed);
  }

  void OnSocketsServed(SocketsFirst::Ref self) override {
    SocketsFirst& rounds = this->context_.sockets_first;
    // One whose reply has won waits for nothing, but its lateness shows the stall to the others.
    if (this->finished()) self = nullptr;
    if (std::exchange(may_get_grace_, false) && rounds.WaitForGrace(deadline_, self)) return;
    if (self != nullptr && extra_rounds_-- > 0) return rounds.WaitForRound(std::move(self));
    if (self != nullptr) this->DispatchDelivery(std::move(self));
  }

  void Deliver(ErrorCode error) override {
    cause = error ? error : ErrorCode(net::error::timed_out);
    signal.emit(net::cancellation_type::terminal);
  }

  TimePoint deadline_;
  const Scheduler* manual_ = nullptr;  // Valid only in the timer's callback.
  bool may_get_grace_ = false;
  int extra_rounds_ = 0;
};

template <class Handler, class Timeout>
struct TimeoutHandler {
  struct Finisher {
    void operator()(Timeout* ended) const { ended->Finish(); }
  };

  using cancellation_slot_type = net::cancellation_slot;
  cancellation_slot_type get_cancellation_slot() const noexcept { return timeout->signal.slot(); }

  template <class... Results>
  void operator()(Results&&... results) {
    [[maybe_unused]] const ErrorCode cause = timeout->cause;
    timeout.reset();
    std::move(handler)(WithCause(cause, std::forward<Results>(results))...);
  }

  Handler handler;
  std::unique_ptr<Timeout, Finisher> timeout;
};

// async_resolve ignores cancellation, but borrows nothing from its caller. So on a cancellation we
// complete the handler ourselves, and discard the result when it comes. Returns the handler for the
// resolver. Another operation with the same results may use its slot, and is cancelled as usual.
template <class Results, class Io, class Handler>
auto Abandonable(const Io& io, Handler handler) {
  const auto signal = std::make_shared<net::cancellation_signal>();
  const auto box = std::make_shared<std::unique_ptr<Handler>>();
  handler.get_cancellation_slot().assign([io, signal, weak = std::weak_ptr(box)](auto type) {
    if (signal->slot().has_handler()) return signal->emit(type);
    const auto alive = weak.lock();
    if (!(type & net::cancellation_type::terminal) || !alive || !*alive) return;
    Results::PostFailure(io, std::move(*std::exchange(*alive, {})), net::error::operation_aborted);
  });
  const auto own = StepExecutor(io, handler);
  *box = std::make_unique<Handler>(std::move(handler));
  auto complete = [box, signal](auto... results) {
    if (*box) (*std::exchange(*box, {}))(std::move(results)...);
  };
  return net::bind_executor(own, net::bind_cancellation_slot(signal->slot(), std::move(complete)));
}

template <class Results, class Initiation>
struct InitiateTimeout {
  using executor_type = std::decay_t<net::associated_executor_t<Initiation>>;
  decltype(auto) get_executor() const noexcept { return net::get_associated_executor(initiation); }

  template <class Handler, class... Args>
  void operator()(Handler handler, const Limit& limit, Args&&... args) && {
    static_assert(!IsStrandWrap<Handler, std::false_type>::type::value ||
                      kIsIoExecutor<net::associated_executor_t<Handler>>,
                  "this Asio's strand.wrap hides the strand from the timeout; use bind_executor");
    auto start = [&](const auto& io) { Start(io, handler, limit, std::forward<Args>(args)...); };
    constexpr bool kIsSleep = std::is_base_of_v<InitiateSleep, Initiation>;
    if constexpr (kIsIoExecutor<executor_type> && !kIsSleep) {
      start(get_executor());
    } else {
      net::io_context* loop = nullptr;
      if constexpr (kIsSleep) loop = IoContextOf(*initiation.scheduler);
      WithFallbackExecutor(loop != nullptr ? loop : IoContextOf(*limit.scheduler), handler, start);
    }
  }

  template <class Handler, class... Args>
  void operator()(Handler handler, const Limit& limit, Args&&... args) const& {
    InitiateTimeout{initiation}(std::move(handler), limit, std::forward<Args>(args)...);
  }

  template <class Io, class Handler, class... Args>
  void Start(const Io& io, Handler& handler, const Limit& limit, Args&&... args) {
    auto slot = net::get_associated_cancellation_slot(handler);
    const Deadline deadline = limit.Resolve();
    if constexpr (Results::kCanBeMadeUp) {
      if (ToTimePoint(deadline.nanos()) == kNoTimeLeft) {
        slot.clear();  // It may still point to the socket of an earlier operation.
        return Results::PostFailure(io, std::move(handler), net::error::timed_out);
      }
    }
    const auto& own = StepExecutor(io, handler);  // It may refer into `handler`.
    using Own = std::decay_t<decltype(own)>;
    using State = Timeout<Io, Own>;
    State& timeout = State::template Make<State>(slot, io, own, *limit.scheduler);
    const absl::Cleanup started = [&] { timeout.Started(); };
    TimeoutHandler<Handler, State> wrapper{std::move(handler), {&timeout, {}}};
    timeout.Arm(*limit.scheduler, deadline);
    const auto initiate = [&](auto&& h) {
      std::move(initiation)(std::forward<decltype(h)>(h), std::forward<Args>(args)...);
    };
    if constexpr (Results::kIsResolve) {
      initiate(Abandonable<Results>(io, std::move(wrapper)));
    } else if constexpr (std::is_same_v<Own, net::associated_executor_t<Handler, Io>>) {
      initiate(std::move(wrapper));
    } else {
      initiate(net::bind_executor(own, std::move(wrapper)));
    }
  }

  Initiation initiation;
};

template <class Token>
struct TimeoutToken {
  Limit limit;
  Token token;
};

struct PartialToken {
  template <class Token>
  TimeoutToken<std::decay_t<Token>> operator()(Token&& token) const {
    return {limit, std::forward<Token>(token)};
  }

  Limit limit;
};

}  // namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR

#define TT_ASIO timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR

template <class Token, class Signature, class... Others>
class TT_ASIO::net::async_result<TT_ASIO::TimeoutToken<Token>, Signature, Others...>
    : public TT_ASIO::net::async_result<Token, Signature, Others...> {
 public:
  template <class Initiation, class Timeout, class... Args>
  static auto initiate(Initiation&& initiation, Timeout&& timeout, Args&&... args) {
    using Timed = TT_ASIO::InitiateTimeout<TT_ASIO::ResultsOf<Signature>, std::decay_t<Initiation>>;
    Token token = std::forward<Timeout>(timeout).token;
    return async_initiate<Token, Signature, Others...>(Timed{std::forward<Initiation>(initiation)},
                                                       token, timeout.limit,
                                                       std::forward<Args>(args)...);
  }
};

// Used as a token by itself, a partial token wraps the operation's default token.
template <class... Signatures>
class TT_ASIO::net::async_result<TT_ASIO::PartialToken, Signatures...> {
 public:
  template <class Initiation, class... Args>
  static auto initiate(Initiation initiation, TT_ASIO::PartialToken partial, Args&&... args) {
    using Default = default_completion_token_t<associated_executor_t<Initiation>>;
    static_assert(!std::is_void_v<Default>, "this Asio has no default completion token; pass one");
    return async_result<TT_ASIO::TimeoutToken<Default>, Signatures...>::initiate(
        std::move(initiation), partial(Default()), std::forward<Args>(args)...);
  }
};

// All but the cancellation slot is the wrapped handler's.
template <template <class, class> class Associator, class Handler, class Timeout, class Default>
struct TT_ASIO::net::associator<Associator, TT_ASIO::TimeoutHandler<Handler, Timeout>, Default>
    : Associator<Handler, Default> {
  template <class Wrapper, class... Candidate>
  static typename Associator<Handler, Default>::type get(const Wrapper& wrapper,
                                                         const Candidate&... candidate) noexcept {
    return Associator<Handler, Default>::get(wrapper.handler, candidate...);
  }
};

#undef TT_ASIO

#endif  // TIMER_THREAD_INTEGRATIONS_ASIO_TIMEOUT_H_
