// Sleeps as Asio operations, and a scheduler that an io_context drives. See docs/asio.md.
//
//   auto driver = AsioDriver::Create(io).value();
//   ...
//   co_await (Read(socket) || AsyncSleepFor(driver->scheduler(), 100ms, asio::use_awaitable));
//
// Link timer_thread::asio for standalone Asio, or timer_thread::boost_asio, which defines
// TIMER_THREAD_BOOST_ASIO, for Boost's. One program may use both, in different source files.

#ifndef TIMER_THREAD_INTEGRATIONS_ASIO_H_
#define TIMER_THREAD_INTEGRATIONS_ASIO_H_

#include <cstddef>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "timer_thread/internal/addons/asio_flavor.h"
#include "timer_thread/internal/addons/asio_sleep.h"
#include "timer_thread/internal/addons/wake_time.h"
#include "timer_thread/pollable_scheduler.h"
#include "timer_thread/scheduler.h"  // IWYU pragma: export

namespace timer_thread {
inline namespace TIMER_THREAD_ASIO_FLAVOR {

// Sleeps on any Scheduler. The completion signature is void(error_code):
//
//   success            The time has come; never early.
//   operation_aborted  A signal of any type on the handler's cancellation slot came first, or Stop
//                      did, or the scheduler's executor discarded the job.
//   invalid_argument   The time is NaN.
//   no_buffer_space    The scheduler is at max_pending, or out of memory.
//
// The handler is called exactly once, on its associated executor, and never inside the call that
// starts, cancels or stops the sleep. Until then that executor has work. A handler with no executor
// of its own, such as a bare lambda, runs on Asio's system threads: use bind_executor. If the
// executor's context is destroyed first, the timer is cancelled and the handler only destroyed.
//
// A delay counts from the start of the sleep, which for use_awaitable is the co_await. The
// scheduler must outlive that start; destroying it later is a Stop.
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

#ifdef __linux__

// Owns a PollableScheduler, and runs its callbacks on an io_context that one thread runs.
//
// Like a listening socket, it is work for the io_context until it is stopped, and must be destroyed
// before the io_context is. Stop and destroy it on the loop's thread, which a callback may do, or
// while the loop is not running. Any thread may use scheduler().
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

  // Stops the scheduler, which aborts its sleeps, and lets io_context::run return. The
  // scheduler's own Stop does not release the loop.
  void Stop() {
    state_->descriptor.release();
    state_->timers->Stop();
  }

 private:
  using Descriptor = internal::TIMER_THREAD_ASIO_FLAVOR::net::posix::stream_descriptor;
  using ErrorCode = internal::TIMER_THREAD_ASIO_FLAVOR::ErrorCode;

  // After this many callbacks the loop gets a turn for its sockets.
  static constexpr size_t kRunsPerTurn = 256;

  struct State {
    State(IoContext& io, std::unique_ptr<PollableScheduler> scheduler)
        : timers(std::move(scheduler)), descriptor(io) {}
    ~State() { descriptor.release(); }  // It is the scheduler's to close.

    const std::unique_ptr<PollableScheduler> timers;
    Descriptor descriptor;
  };

  explicit AsioDriver(std::shared_ptr<State> state) : state_(std::move(state)) {}

  // The pointer is weak because the handler may already be queued when the driver is destroyed.
  static void Wait(const std::shared_ptr<State>& state) {
    state->descriptor.async_wait(Descriptor::wait_read,
                                 [weak = std::weak_ptr<State>(state)](ErrorCode error) {
                                   const std::shared_ptr<State> alive = weak.lock();
                                   if (error || alive == nullptr) return;
                                   alive->timers->RunDueUpTo(kRunsPerTurn);
                                   if (!alive->timers->IsStopped()) Wait(alive);
                                 });
  }

  const std::shared_ptr<State> state_;
};

#endif  // __linux__

}  // namespace TIMER_THREAD_ASIO_FLAVOR
}  // namespace timer_thread

#endif  // TIMER_THREAD_INTEGRATIONS_ASIO_H_
