// Not public. What sleeps and timeouts share: a timer whose end, whether it fires or is cancelled,
// dropped or refused, is delivered once to the handler's executor.
//
//   Step              Runs on
//   Arm, Started      the thread that starts the operation
//   TimerEnded        the thread that ends the timer. It takes no lock of ours.
//   Arrive            the I/O executor. Skipped for a timer that fires in this loop's AsioDriver.
//   OnSocketsServed   the loop, in a round of SocketsFirst
//   Deliver           the handler's executor
//
// Finish may come at any point after Arm, on the handler's executor, and cuts the sequence short.
// It waits for a TimerEnded in progress, so the timer's callable needs no reference to the alarm.

#ifndef TIMER_THREAD_INTEGRATIONS_ASIO_ALARM_H_
#define TIMER_THREAD_INTEGRATIONS_ASIO_ALARM_H_

#include <atomic>
#include <cassert>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "timer_thread/integrations/asio/context.h"
#include "timer_thread/internal/engine/ending.h"

namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR {

#if TIMER_THREAD_ASIO_HAS(recycling_allocator)
using DefaultAllocator = net::recycling_allocator<void>;
#else
using DefaultAllocator = std::allocator<void>;
#endif

// `Own` is the handler's executor.
template <class Io, class Own>
class Alarm : public Context::Member {
 public:
  Alarm(const Io& io, const Own& own, const Scheduler& scheduler)  // NOLINT(*-by-value)
      : context_(Context::Of(ContextOf(io))),
        io_(io),
        core_(internal::Ref(SchedulerAccess::CoreOf(scheduler))) {
    if (!context_.has_locks &&
        SchedulerAccess::DriverOf(scheduler).kind == DriverInfo::Kind::kThread) {
      Refuse("timer_thread: a TimerThread cannot post to a loop without locks; use an AsioDriver");
    }
    if constexpr (std::is_same_v<Io, Own>) {
      if (&own == &io || own == io) return;
    }
    own_.emplace(own);
  }

  // Makes a `Derived` alarm, to which signals on the handler's cancellation slot are passed. The
  // slot holds a weak pointer, since either may outlive the other.
  template <class Derived, class Slot, class... Args>
  static Derived& Make(Slot slot, Args&... args) {
    auto shared = std::allocate_shared<Derived>(DefaultAllocator(), args...);
    Derived& alarm = *shared;
    if (slot.is_connected()) {
      slot.assign([weak = std::weak_ptr(shared)](net::cancellation_type type) {
        if (const auto alive = weak.lock(); alive && !alive->finished()) alive->OnSignal(type);
      });
    }
    alarm.owner = std::move(shared);
    return alarm;
  }

  // Lets the end of the timer be delivered. An operation may complete, on any thread, before its
  // initiation has returned. So the alarm owns itself until both Started and Finish have run.
  void Started() {
    if (!context_.Add(*this)) owner.reset();
  }

  void Finish() {
    assert(!finished());
    // A TimerEnded that misses this store posts, and the posted handler then does nothing.
    finished_.store(true, std::memory_order_relaxed);
    CancelAndWait(*core_, timer_);
    const Ref in_case_started_frees_it = started() ? nullptr : owner;
    const bool is_last = context_.Remove(*this) != Context::State::kNew;
    own_.reset();  // It may count as work for a loop, or refer to one that is about to go.
    if (is_last) owner.reset();
  }

  bool finished() const { return finished_.load(std::memory_order_relaxed); }

 protected:
  using Ref = SocketsFirst::Ref;

  // The timer's callable. Whatever becomes of the timer, TimerEnded is called exactly once.
  auto Callable() {
    auto unfired = [](Alarm* alarm) { alarm->TimerEnded(/*elapsed=*/false); };
    std::unique_ptr<Alarm, decltype(unfired)> self(this, unfired);
    return [self = std::move(self)]() mutable { self.release()->TimerEnded(/*elapsed=*/true); };
  }

  virtual void TimerEnded(bool elapsed) {
    if (finished()) return;  // The usual case: Finish is cancelling the timer.
    elapsed_ = elapsed;
    ended_ = true;
    if (elapsed && started() && context_.sockets_first.InRound() && !sent_.exchange(true)) {
      return context_.sockets_first.JoinRound(owner);
    }
    context_.UnlessPaused([this] {
      if (!sent_.exchange(true)) Post(owner);
    });
  }

  // On the I/O executor, once the operation has started.
  virtual void Arrive(Ref self) { context_.sockets_first.WaitForRound(std::move(self)); }

  // `cause` is no error if the time has come, and otherwise why it never will.
  virtual void Deliver(ErrorCode cause) = 0;

  // Dispatches Deliver to the handler's executor. Once Finish has returned, that executor's loop
  // may run out of work and be destroyed. So the work guard is taken while the alarm is listed.
  void DispatchDelivery(Ref self) {
    assert(sent_);
    std::optional<net::executor_work_guard<Own>> work;
    context_.IfListed(*this, [&] { work.emplace(OwnExecutor()); });
    if (!work) return;
    net::dispatch(work->get_executor(), [this, self = std::move(self)] {
      if (!finished()) Deliver(Cause());
    });
  }

  Context& context_;
  const Io io_;
  const CoreRef core_;
  TimerId timer_;         // Written before Started.
  bool elapsed_ = false;  // Written before ended_.

 private:
  const Own& OwnExecutor() const {
    if constexpr (std::is_same_v<Io, Own>) return own_ ? *own_ : io_;
    return *own_;
  }

  // Also true after Finish, when nothing is delivered anyway.
  bool started() const { return state != Context::State::kNew; }

  // A timer that ended during the fork could not post. In the child, no timer will ever end.
  void OnFork(bool in_child, Ref self) override {
    if ((in_child || ended_) && !sent_.exchange(true)) Post(std::move(self));
  }

  // It posts again until the initiation is over. A post from the starting thread would take Asio's
  // mutex, and if that thread were preempted there it would block the timer thread. The executor is
  // copied because the loop may free the alarm before the post has returned.
  void Post(Ref self) {
    net::post(Io(io_), [this, self = std::move(self)]() mutable {
      if (!finished()) started() ? Arrive(std::move(self)) : Post(std::move(self));
    });
  }

  ErrorCode Cause() const {
    if (elapsed_) return {};
    const absl::Status status = timer_.status();
    if (absl::IsInvalidArgument(status)) return net::error::invalid_argument;
    if (absl::IsResourceExhausted(status)) return net::error::no_buffer_space;
    return net::error::operation_aborted;
  }

  std::optional<Own> own_;          // Empty if it equals io_, and after Finish.
  std::atomic<bool> ended_{false};  // TimerEnded has been called.
  std::atomic<bool> sent_{false};   // The end is on its way to the loop, or has arrived.
  std::atomic<bool> finished_{false};
};

}  // namespace timer_thread::internal::TIMER_THREAD_ASIO_FLAVOR

#endif  // TIMER_THREAD_INTEGRATIONS_ASIO_ALARM_H_
