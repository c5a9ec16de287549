// Not public. The operation behind AsyncSleepFor and AsyncSleepUntil.

#ifndef TIMER_THREAD_INTEGRATIONS_ASIO_SLEEP_H_
#define TIMER_THREAD_INTEGRATIONS_ASIO_SLEEP_H_

#include <memory>
#include <utility>

#include "timer_thread/integrations/asio/alarm.h"
#include "timer_thread/internal/sleep/wake_time.h"

namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR {

template <class Io, class Handler, class Own = net::associated_executor_t<Handler, Io>>
class Sleep final : public Alarm<Io, Own> {
 public:
  // The handler's allocator holds only the handler. The sleep itself may be freed after the handler
  // has run, when that allocator may be gone.
  Sleep(const Io& io, const Own& own, const Scheduler& scheduler, Handler& handler)
      : Sleep::Alarm(io, own, scheduler),
        io_work_(io),
        own_work_(own),
        handler_(std::allocate_shared<Handler>(
            net::get_associated_allocator(handler, DefaultAllocator()), std::move(handler))) {}

  static void Start(const Io& io, Scheduler& scheduler, WakeTime time, Handler handler) {
    const Own own = net::get_associated_executor(handler, io);
    const auto slot = net::get_associated_cancellation_slot(handler);
    Sleep& sleep = Sleep::template Make<Sleep>(slot, io, own, scheduler, handler);
    sleep.timer_ = Schedule(scheduler, time, sleep.Callable());
    const bool too_late = sleep.context_.shut_down;
    sleep.Started();  // From here on, a loop that is running may free the sleep.
    if (too_late) sleep.OnShutdown();
  }

  // Any thread may emit the signal.
  void OnSignal(net::cancellation_type type) const {
    if (type != net::cancellation_type::none) Cancel(*this->core_, this->timer_);
  }

 private:
  // An aborted sleep races no reply. It waits for a round only so as not to overtake other sleeps.
  void Arrive(SocketsFirst::Ref self) override {
    const bool waits = this->elapsed_ || this->context_.sockets_first.busy();
    waits ? Sleep::Alarm::Arrive(std::move(self)) : this->DispatchDelivery(std::move(self));
  }

  // By a post, so that a slow handler does not hold up the round.
  void OnSocketsServed(SocketsFirst::Ref self) override {
    net::post(Io(this->io_), [this, self = std::move(self)] { this->DispatchDelivery(self); });
  }

  // Whoever takes the sleep off the context's list ends it.
  void Deliver(ErrorCode cause) override {
    if (this->context_.Remove(*this) == Context::State::kListed) End()(cause);
  }
  void OnShutdown() override { End(); }

  // Returns the handler, which may own its allocator's memory and must outlive the deallocation.
  Handler End() {
    Handler handler = std::move(*handler_);
    handler_.reset();
    this->Finish();
    return handler;
  }

  const net::executor_work_guard<Io> io_work_;
  const net::executor_work_guard<Own> own_work_;
  std::shared_ptr<Handler> handler_;
};

template <class Io>
struct InitiateSleepOn {
  static_assert(net::execution::is_executor<Io>::value || net::is_executor<Io>::value,
                "the first argument must be an executor, such as io.get_executor()");

  using executor_type = Io;
  executor_type get_executor() const noexcept { return io; }

  template <class Handler>
  void operator()(Handler handler, WakeTime time) const {
    Sleep<Io, Handler>::Start(io, *scheduler, time, std::move(handler));
  }

  Io io;
  Scheduler* scheduler;
};

// For a sleep that names no executor.
struct InitiateSleep {
  // cancel_after asks for this before there is a handler. With no loop, its timer waits in Asio's
  // system context, and still completes on the handler's executor.
  using executor_type = net::any_io_executor;
  executor_type get_executor() const noexcept {
    if (net::io_context* loop = IoContextOf(*scheduler)) return loop->get_executor();
    return net::system_executor();
  }

  template <class Handler>
  void operator()(Handler handler, WakeTime time) const {
    WithFallbackExecutor(IoContextOf(*scheduler), handler, [&](auto io) {
      Sleep<decltype(io), Handler>::Start(io, *scheduler, time, std::move(handler));
    });
  }

  Scheduler* scheduler;
};

template <class Token, class Initiation>
auto AsyncSleep(Initiation initiation, WakeTime time, Token& token) {
  return net::async_initiate<Token, void(ErrorCode)>(std::move(initiation), token, time);
}

}  // namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR

#endif  // TIMER_THREAD_INTEGRATIONS_ASIO_SLEEP_H_
