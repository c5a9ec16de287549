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
// For timeouts and sleeps alike:
//
// A delay counts from the start of the operation, which for use_awaitable is the co_await. The
// scheduler must outlive that start; destroying it later is a Stop. So is a fork, in the child,
// given Asio's notify_fork. If the context is destroyed first, the timer is cancelled and the
// handler only destroyed.
//
// The I/O executor is the first of these that there is: the operation's own, or the one named; the
// loop, if the scheduler is an AsioDriver's; the handler's. With none, the start throws a
// system_error that says so, or without exceptions ends the process.
//
// When the time has come, the loop first serves the sockets that are ready. On Linux that is all of
// them, for one more descriptor in each context; elsewhere it is one turn's worth.
//
// Progress. The scheduler's thread takes no lock of ours, but its post to the loop takes Asio's.

#ifndef TIMER_THREAD_INTEGRATIONS_ASIO_H_
#define TIMER_THREAD_INTEGRATIONS_ASIO_H_

#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "timer_thread/integrations/asio/context.h"
#include "timer_thread/integrations/asio/flavor.h"
#include "timer_thread/integrations/asio/loops.h"
#include "timer_thread/integrations/asio/sleep.h"
#include "timer_thread/integrations/asio/timeout.h"
#include "timer_thread/internal/sleep/wake_time.h"
#include "timer_thread/pollable_scheduler.h"
#include "timer_thread/scheduler.h"  // IWYU pragma: export

namespace timer_thread {
inline namespace TIMER_THREAD_ASIO_FLAVOR {

// A completion token that puts a timeout on any operation that heeds terminal cancellation,
// composed ones too, and otherwise acts as `token`, cancellation slot included. The operation's own
// results pass through, also where they race the timeout. If we cancel it, its error is:
//
//   timed_out          The time has come; never early.
//   operation_aborted  Stop came first, or the scheduler's executor discarded the job.
//   invalid_argument   The time is NaN.
//   no_buffer_space    The scheduler is at max_pending, or out of memory.
//
// The other results, such as the bytes transferred so far, are kept. For co_spawn the error is in
// the exception. An operation whose timer is refused is started, and then cancelled.
// Put redirect_error inside this token: outside, it takes the error before we can name the cause.
//
// The cancellation is emitted on the handler's executor, or on the I/O executor if it has none. As
// for any cancellation in Asio, that must be a strand if several threads run the loop.
// Asio's cancellation also points to the socket, which may be closed at any time, but must not be
// moved or destroyed until the handler is called.
template <class CompletionToken>
auto WithTimeout(Scheduler& scheduler, Delay delay, CompletionToken&& token) {
  return internal::TIMER_THREAD_ASIO_FLAVOR::TimeoutToken<std::decay_t<CompletionToken>>{
      &scheduler, internal::WakeTime(delay), std::forward<CompletionToken>(token)};
}

template <class CompletionToken>
auto WithDeadline(Scheduler& scheduler, Deadline deadline, CompletionToken&& token) {
  return internal::TIMER_THREAD_ASIO_FLAVOR::TimeoutToken<std::decay_t<CompletionToken>>{
      &scheduler, internal::WakeTime(deadline), std::forward<CompletionToken>(token)};
}

// Sleeps on any Scheduler. The completion signature is void(error_code), with success when the time
// has come, operation_aborted for a signal of any type on the cancellation slot, and otherwise the
// errors above.
//
// The handler is called exactly once, on its own executor or else the I/O executor, and never
// inside the call that starts, cancels or stops the sleep. Until then both have work.
template <class CompletionToken>
auto AsyncSleepFor(Scheduler& scheduler, Delay delay, CompletionToken&& token) {
  return internal::TIMER_THREAD_ASIO_FLAVOR::AsyncSleep<CompletionToken>(
      scheduler, internal::WakeTime(delay), token);
}

template <class CompletionToken>
auto AsyncSleepUntil(Scheduler& scheduler, Deadline deadline, CompletionToken&& token) {
  return internal::TIMER_THREAD_ASIO_FLAVOR::AsyncSleep<CompletionToken>(
      scheduler, internal::WakeTime(deadline), token);
}

// The same with a named I/O executor.
template <class Executor, class CompletionToken>
auto AsyncSleepFor(const Executor& io, Scheduler& scheduler, Delay delay, CompletionToken&& token) {
  return internal::TIMER_THREAD_ASIO_FLAVOR::AsyncSleep<CompletionToken>(
      io, scheduler, internal::WakeTime(delay), token);
}

template <class Executor, class CompletionToken>
auto AsyncSleepUntil(const Executor& io, Scheduler& scheduler, Deadline deadline,
                     CompletionToken&& token) {
  return internal::TIMER_THREAD_ASIO_FLAVOR::AsyncSleep<CompletionToken>(
      io, scheduler, internal::WakeTime(deadline), token);
}

#ifdef __linux__

// Owns a PollableScheduler, and runs its callbacks on an io_context that one thread runs.
//
// Like a listening socket, it is work for the io_context until it is stopped, and must be destroyed
// before the io_context is. Stop and destroy it on the loop's thread, which a callback may do, or
// while the loop is not running. Any thread may use scheduler(). In a forked child, notify_fork
// stops it.
class AsioDriver {
 public:
  using IoContext = internal::TIMER_THREAD_ASIO_FLAVOR::net::io_context;

  // The errors are those of PollableScheduler::Create, and ResourceExhausted if the loop cannot
  // watch the descriptor.
  static absl::StatusOr<std::unique_ptr<AsioDriver>> Create(IoContext& io,
                                                            SchedulerOptions options = {}) {
    auto timers = PollableScheduler::Create(std::move(options));
    if (!timers.ok()) return timers.status();
    auto state = std::make_shared<State>(io, *std::move(timers));
    ErrorCode error;
    state->descriptor.assign(state->timers->fd(), error);
    if (error) return absl::ResourceExhaustedError("cannot watch the timerfd: " + error.message());
    Wait(state);
    return std::unique_ptr<AsioDriver>(new AsioDriver(std::move(state)));
  }

  AsioDriver(const AsioDriver&) = delete;
  AsioDriver& operator=(const AsioDriver&) = delete;

  ~AsioDriver() { Stop(); }

  Scheduler& scheduler() const { return *state_->timers; }

  // Stops the scheduler, which aborts its timeouts and sleeps, and lets io_context::run return. The
  // scheduler's own Stop does not release the loop.
  void Stop() { state_->Stop(); }

 private:
  using Context = internal::TIMER_THREAD_ASIO_FLAVOR::Context;
  using ContextEvent = internal::TIMER_THREAD_ASIO_FLAVOR::ContextEvent;
  using Descriptor = internal::TIMER_THREAD_ASIO_FLAVOR::net::posix::stream_descriptor;
  using ErrorCode = internal::TIMER_THREAD_ASIO_FLAVOR::ErrorCode;

  // After this many callbacks the loop gets a turn for its sockets.
  static constexpr size_t kRunsPerTurn = 256;

  struct State final : Context::Resident, std::enable_shared_from_this<State> {
    State(IoContext& io, std::unique_ptr<PollableScheduler> scheduler)
        : timers(std::move(scheduler)),
          loop(*timers, io),
          descriptor(io),
          context(Context::Of(io)) {
      context->Add(*this);
    }
    ~State() {
      context->Remove(*this, /*may_wait=*/true);
      descriptor.release();  // It is the scheduler's to close.
    }

    void Stop() {
      descriptor.release();
      timers->Stop();
    }

    // By a post, for until the reactor has heard of the fork it shares its epoll with the parent.
    Context::Action On(ContextEvent event) override {
      if (event != ContextEvent::kForkedChild) return nullptr;
      return [this] {
        internal::TIMER_THREAD_ASIO_FLAVOR::net::post(
            descriptor.get_executor(), [weak = weak_from_this()] {
              if (const std::shared_ptr<State> alive = weak.lock()) alive->Stop();
            });
      };
    }

    const std::unique_ptr<PollableScheduler> timers;
    const internal::TIMER_THREAD_ASIO_FLAVOR::KnownLoop loop;
    Descriptor descriptor;
    const std::shared_ptr<Context> context;
  };

  explicit AsioDriver(std::shared_ptr<State> state) : state_(std::move(state)) {}

  // It waits twice before each run. After a stall the descriptor may stand in epoll's line ahead of
  // sockets that became ready before the timers were due, and the second wait puts it behind them.
  //
  // The pointer is weak because the handler may already be queued when the driver is destroyed.
  static void Wait(const std::shared_ptr<State>& state, bool second = false) {
    state->descriptor.async_wait(Descriptor::wait_read,
                                 [weak = std::weak_ptr<State>(state), second](ErrorCode error) {
                                   const std::shared_ptr<State> alive = weak.lock();
                                   if (error || alive == nullptr) return;
                                   if (second) alive->timers->RunDueUpTo(kRunsPerTurn);
                                   if (!alive->timers->IsStopped()) Wait(alive, !second);
                                 });
  }

  const std::shared_ptr<State> state_;
};

#endif  // __linux__

}  // namespace TIMER_THREAD_ASIO_FLAVOR
}  // namespace timer_thread

#endif  // TIMER_THREAD_INTEGRATIONS_ASIO_H_
