// Timeouts and sleeps for Asio, and a scheduler that an io_context drives. See docs/asio.md.
//
//   auto driver = AsioDriver::Create(io).value();
//   Scheduler& timers = driver->scheduler();
//   ...
//   co_await socket.async_read_some(buffer, WithTimeout(timers, 100ms, asio::use_awaitable));
//
// Link timer_thread::asio for standalone Asio, or timer_thread::boost_asio, which defines
// TIMER_THREAD_BOOST_ASIO, for Boost's. One program may use both, in different source files.
//
// Timeouts and sleeps work on any Scheduler, and share these rules.
//
// Lifetime. A delay counts from the start of the operation, which for use_awaitable is the
// co_await. The scheduler must outlive that start. Destroying it later acts as Stop, and so does
// notify_fork in a forked child. If the execution context is destroyed first, the timer is
// cancelled and the handler is destroyed without a call.
//
// The I/O executor is the operation's own, or the one passed to a sleep. Failing that, it is the
// loop of an AsioDriver's scheduler, and then the handler's executor. Starting the operation throws
// a system_error (or aborts, without exceptions) if there is none, or if a TimerThread would have
// to post to a loop that has ASIO_CONCURRENCY_HINT_UNSAFE.
//
// Progress. A TimerThread takes no lock of ours, but its post to the loop takes Asio's.

#ifndef TIMER_THREAD_INTEGRATIONS_ASIO_H_
#define TIMER_THREAD_INTEGRATIONS_ASIO_H_

#include <memory>
#include <mutex>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "timer_thread/integrations/asio/sleep.h"
#include "timer_thread/integrations/asio/timeout.h"
#include "timer_thread/pollable_scheduler.h"
#include "timer_thread/scheduler.h"  // IWYU pragma: export

namespace timer_thread {
inline namespace TIMER_THREAD_ASIO_FLAVOR {
namespace asio_impl = internal::TIMER_THREAD_ASIO_FLAVOR;

// A completion token that acts as `token`, cancellation slot included, and cancels the operation
// when its time is up. The operation must support terminal cancellation, or be async_resolve. Its
// own results pass through, even if they race the timeout. If we cancel it, its error is:
//
//   timed_out          The time has come; never early.
//   operation_aborted  Stop came first, or the scheduler's executor discarded the job.
//   invalid_argument   The time is NaN.
//   no_buffer_space    The scheduler is at max_pending, or out of memory.
//
// The other results, such as the bytes transferred so far, are kept. For co_spawn the error is in
// the exception. Put redirect_error and bind_cancellation_slot inside this token: outside it, the
// first takes the error before we can replace it, and the second turns the timeout off.
//
// The loop serves its ready sockets once before it cancels the operation. After a stall of the
// loop, the operation also gets as long as the timeout is late, up to 50 ms, to read what has come.
// A reply may still lose if its thread is preempted for longer than that, or if the loop is
// saturated and the reply comes within two of its turns before the deadline.
//
// An operation with no time left is not started. It is started and then cancelled if its results
// have no default values, as async_accept's socket has none, or if the scheduler refuses its timer.
//
// The cancellation is emitted on the handler's executor, or on the I/O executor if the handler has
// none or, like use_future, runs inline. As for any cancellation in Asio, that must be a strand if
// several threads run the loop. Asio's cancellation points to the socket, which may be closed at
// any time, but must not be moved or destroyed until the handler is called.
template <class Token>
auto WithTimeout(Scheduler& scheduler, Delay delay, Token&& token) {
  return asio_impl::PartialToken{{&scheduler, delay}}(std::forward<Token>(token));
}

template <class Token>
auto WithDeadline(Scheduler& scheduler, Deadline deadline, Token&& token) {
  return asio_impl::PartialToken{{&scheduler, deadline}}(std::forward<Token>(token));
}

// Partial tokens, like cancel_after(1s). Each may be called with a token. Used as a token itself,
// it wraps the operation's default token, which in a current Asio is `deferred`.
inline auto WithTimeout(Scheduler& scheduler, Delay delay) {
  return asio_impl::PartialToken{{&scheduler, delay}};
}

inline auto WithDeadline(Scheduler& scheduler, Deadline deadline) {
  return asio_impl::PartialToken{{&scheduler, deadline}};
}

// Sleeps. The completion signature is void(error_code). The result is success when the time has
// come and the loop has served its ready sockets, operation_aborted for a signal of any type on the
// cancellation slot, and otherwise one of the errors above.
//
// The handler is called exactly once, on its own executor or else the I/O executor, and never
// inside the call that starts, cancels or stops the sleep. Until then both executors have work.
template <class Token>
auto AsyncSleepFor(Scheduler& scheduler, Delay delay, Token&& token) {
  return asio_impl::AsyncSleep<Token>(asio_impl::InitiateSleep{&scheduler}, delay, token);
}

template <class Token>
auto AsyncSleepUntil(Scheduler& scheduler, Deadline deadline, Token&& token) {
  return asio_impl::AsyncSleep<Token>(asio_impl::InitiateSleep{&scheduler}, deadline, token);
}

// The same, with `io` as the I/O executor.
template <class Executor, class Token>
auto AsyncSleepFor(const Executor& io, Scheduler& scheduler, Delay delay, Token&& token) {
  return asio_impl::AsyncSleep<Token>(asio_impl::InitiateSleepOn<Executor>{io, &scheduler}, delay,
                                      token);
}

template <class Executor, class Token>
auto AsyncSleepUntil(const Executor& io, Scheduler& scheduler, Deadline deadline, Token&& token) {
  return asio_impl::AsyncSleep<Token>(asio_impl::InitiateSleepOn<Executor>{io, &scheduler},
                                      deadline, token);
}

#ifdef __linux__

// Owns a PollableScheduler, and runs its callbacks on an io_context that any number of threads run.
// The loop serves its ready sockets first. Callbacks run in no strand and, unless the options name
// an executor, one at a time.
//
// Like a listening socket, it is work for the io_context until it is stopped, and must be destroyed
// before the io_context is. Any thread, and any callback, may stop or destroy it while the loop
// runs. In a forked child, notify_fork stops it.
class AsioDriver {
 public:
  using IoContext = asio_impl::net::io_context;

  // The errors are those of PollableScheduler::Create, such as ResourceExhausted at EMFILE.
  static absl::StatusOr<std::unique_ptr<AsioDriver>> Create(IoContext& io,
                                                            SchedulerOptions options = {}) {
    auto timers = PollableScheduler::Create(std::move(options));
    if (!timers.ok()) return timers.status();
    if (!asio_impl::Context::Of(io).sockets_first.Open()) {
      return absl::ResourceExhaustedError("cannot open a descriptor for the io_context");
    }
    const auto loop = std::make_shared<Loop>(io, *std::move(timers));
    asio_impl::ErrorCode error;
    loop->timerfd.assign(loop->timers->fd(), error);
    if (error) return absl::ResourceExhaustedError("cannot watch the timerfd: " + error.message());
    internal::SchedulerAccess::DriverOf<Scheduler>(*loop->timers) = {asio_impl::kDriverKind, &io};
    return std::unique_ptr<AsioDriver>(new AsioDriver(loop));
  }

  AsioDriver(const AsioDriver&) = delete;
  AsioDriver& operator=(const AsioDriver&) = delete;

  ~AsioDriver() { Stop(); }

  Scheduler& scheduler() const { return *loop_->timers; }

  // Calls Scheduler::Stop, which aborts the timeouts and sleeps and waits for a running callback.
  // Then it lets io_context::run return, which the scheduler's own Stop does not.
  void Stop() { std::shared_ptr(loop_)->Stop(); }  // A dropped callable may own this object.

 private:
  // It repeats three steps: wait for the timerfd, wait for a round of SocketsFirst, run what is
  // due. Only one step is pending at a time, so it needs no strand. A queued step may outlive the
  // driver.
  struct Loop final : asio_impl::Context::Member {
    Loop(IoContext& io, std::unique_ptr<PollableScheduler> scheduler)
        : timers(std::move(scheduler)), context(asio_impl::Context::Of(io)), timerfd(io) {}

    void WaitForTimerfd() {
      const std::lock_guard lock(mutex);
      if (timers->IsStopped()) return;
      const auto plan = timers->NextDeadline();
      auto on_ready = [this, weak = std::weak_ptr(owner), start = Clock::now(), plan](auto error) {
        auto self = weak.lock();
        if (error || self == nullptr) return;
        // If the plan has changed, an earlier timer made the timerfd readable at an unknown time.
        const bool as_planned = plan > start && plan == timers->NextDeadline();
        context.sockets_first.WaitForRound(std::move(self), as_planned ? *plan : start);
      };
      timerfd.async_wait(timerfd.wait_read, std::move(on_ready));
    }

    void OnSocketsServed(asio_impl::SocketsFirst::Ref /*self*/) override {
      timers->RunDueUpTo(256);  // In a mass expiry, the sockets get a round in between.
      WaitForTimerfd();
    }

    // The scheduler stops first, so that it posts its aborts while the loop still has work.
    void Stop() {
      timers->Stop();
      context.Remove(*this);
      const std::lock_guard lock(mutex);
      timerfd.release();  // The scheduler closes it.
      owner.reset();
    }

    // It posts the Stop, because the reactor shares the parent's epoll descriptor until Asio has
    // told it of the fork, and releasing the timerfd now would remove it for the parent too.
    void OnFork(bool in_child, asio_impl::SocketsFirst::Ref self) override {
      if (in_child) asio_impl::net::post(timerfd.get_executor(), [this, self] { Stop(); });
    }

    const std::unique_ptr<PollableScheduler> timers;
    asio_impl::Context& context;
    std::mutex mutex;  // Guards `timerfd` and `owner`, since any thread may call Stop.
    asio_impl::net::posix::stream_descriptor timerfd;
  };

  explicit AsioDriver(std::shared_ptr<Loop> loop) : loop_(std::move(loop)) {
    loop_->owner = loop_;
    loop_->context.Add(*loop_);
    loop_->WaitForTimerfd();
  }

  const std::shared_ptr<Loop> loop_;
};

#endif  // __linux__

}  // namespace TIMER_THREAD_ASIO_FLAVOR
}  // namespace timer_thread

#endif  // TIMER_THREAD_INTEGRATIONS_ASIO_H_
