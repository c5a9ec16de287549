// Not public. The operation behind AsyncSleepFor and AsyncSleepUntil.

#ifndef TIMER_THREAD_INTEGRATIONS_ASIO_SLEEP_H_
#define TIMER_THREAD_INTEGRATIONS_ASIO_SLEEP_H_

#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "timer_thread/integrations/asio/alarm.h"
#include "timer_thread/integrations/asio/flavor.h"
#include "timer_thread/integrations/asio/loops.h"
#include "timer_thread/internal/sleep/canceller.h"
#include "timer_thread/internal/sleep/wake_time.h"
#include "timer_thread/scheduler.h"

namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR {

// What a cancellation slot holds. It does not point to the sleep, so a signal is harmless however
// late it comes, and from whichever thread.
struct CancelTimer {
  explicit CancelTimer(const Scheduler& scheduler) : canceller(scheduler) {}

  void operator()(net::cancellation_type type) const {
    if (type != net::cancellation_type::none) canceller.Cancel(timer);
  }

  const Canceller canceller;
  TimerId timer;
};

#ifdef TIMER_THREAD_ASIO_1_22
using DefaultAllocator = net::recycling_allocator<void>;
#else
using DefaultAllocator = std::allocator<void>;
#endif

// The handler's allocator is used only where the sleep starts and on the handler's executor, never
// on the scheduler's thread.
template <class IoExecutor, class Handler>
class SleepOperation final : public Sleeper {
 public:
  SleepOperation(const IoExecutor& io, Handler&& handler)
      : handler_(std::move(handler)), io_work_(io), alarm_(Alarm::Make(io, handler_)) {
    const Own own = net::get_associated_executor(handler_, io);
    if constexpr (std::is_same_v<Own, IoExecutor>) {
      if (own == io) return;
    }
    own_work_.emplace(own);
  }

  static void Start(const IoExecutor& io, Scheduler& scheduler, WakeTime time, Handler handler) {
    auto slot = net::get_associated_cancellation_slot(handler);
    CancelTimer* cancel =
        slot.is_connected() ? &slot.template emplace<CancelTimer>(scheduler) : nullptr;
    SleepOperation& self = New(io, std::move(handler));
    Alarm& alarm = *self.alarm_;
    alarm.set_sleeper(self);
    const TimerId timer = alarm.Arm(scheduler, time);
    if (cancel != nullptr) cancel->timer = timer;
    if (alarm.context_has_shut_down()) return self.Abandon();
    alarm.Started();
  }

 private:
  using Own = net::associated_executor_t<Handler, IoExecutor>;
  using Allocator =
      typename std::allocator_traits<net::associated_allocator_t<Handler, DefaultAllocator>>::
          template rebind_alloc<SleepOperation>;
  using Memory = std::allocator_traits<Allocator>;

  struct Deallocate {
    void operator()(SleepOperation* memory) { Memory::deallocate(allocator, memory, 1); }
    Allocator allocator;
  };

  static SleepOperation& New(const IoExecutor& io, Handler&& handler) {
    Allocator allocator(net::get_associated_allocator(handler, DefaultAllocator()));
    std::unique_ptr<SleepOperation, Deallocate> memory(Memory::allocate(allocator, 1), {allocator});
    Memory::construct(allocator, memory.get(), io, std::move(handler));
    return *memory.release();
  }

  // Returns the handler, which may own the memory and so must outlive its release.
  Handler Delete() {
    Allocator allocator(net::get_associated_allocator(handler_, DefaultAllocator()));
    Handler handler = std::move(handler_);
    Memory::destroy(allocator, this);
    Memory::deallocate(allocator, this, 1);
    return handler;
  }

  void Wake(ErrorCode result) override {
    const auto io_work = std::move(io_work_);
    const auto own_work = std::move(own_work_);
    Delete()(result);
  }

  void Abandon() override { Delete(); }

  Handler handler_;
  net::executor_work_guard<IoExecutor> io_work_;
  std::optional<net::executor_work_guard<Own>> own_work_;
  Alarm::Owner alarm_;
};

template <class IoExecutor>
struct InitiateSleepOn {
  using executor_type = IoExecutor;
  executor_type get_executor() const noexcept { return io; }

  template <class Handler>
  void operator()(Handler&& handler, WakeTime time) const {
    SleepOperation<IoExecutor, std::decay_t<Handler>>::Start(io, *scheduler, time,
                                                             std::forward<Handler>(handler));
  }

  IoExecutor io;
  Scheduler* scheduler;
};

// For a sleep that names no executor.
struct InitiateSleep {
  // cancel_after asks before there is a handler. With no loop its own timer waits in the system's
  // context, and still completes on the handler's executor.
  using executor_type = net::any_io_executor;
  executor_type get_executor() const noexcept {
    if (net::io_context* loop = KnownLoop::Of(*scheduler)) return loop->get_executor();
    return net::system_executor();
  }

  template <class Handler>
  void operator()(Handler&& handler, WakeTime time) const {
    WithFallbackExecutor(KnownLoop::Of(*scheduler), handler, [&](auto io) {
      InitiateSleepOn<decltype(io)>{std::move(io), scheduler}(std::forward<Handler>(handler), time);
    });
  }

  Scheduler* scheduler;
};

template <class CompletionToken>
auto AsyncSleep(Scheduler& scheduler, WakeTime time, CompletionToken& token) {
  return net::async_initiate<CompletionToken, void(ErrorCode)>(InitiateSleep{&scheduler}, token,
                                                               time);
}

template <class CompletionToken, class IoExecutor>
auto AsyncSleep(const IoExecutor& io, Scheduler& scheduler, WakeTime time, CompletionToken& token) {
  static_assert(
      net::execution::is_executor<IoExecutor>::value || net::is_executor<IoExecutor>::value,
      "the first argument must be an executor, such as io.get_executor()");
  return net::async_initiate<CompletionToken, void(ErrorCode)>(
      InitiateSleepOn<IoExecutor>{io, &scheduler}, token, time);
}

}  // namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR

#endif  // TIMER_THREAD_INTEGRATIONS_ASIO_SLEEP_H_
