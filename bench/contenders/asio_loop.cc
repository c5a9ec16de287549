// Timeouts on one io_context that the requesting thread runs: Asio's own, and two ways to ours.

#include <asio/bind_cancellation_slot.hpp>
#include <asio/bind_executor.hpp>
#include <asio/cancellation_signal.hpp>
#include <asio/io_context.hpp>
#include <asio/steady_timer.hpp>
#include <chrono>
#include <memory>
#include <optional>

#include "bench/workloads/requests.h"
#include "timer_thread/integrations/asio.h"

namespace bench {
namespace {

using std::chrono::nanoseconds;
using timer_thread::AsioDriver;

class Loop : public Contender {
 public:
  static constexpr bool kTakesDelays = true;

  // Runs the handlers of cancelled waits.
  void Poll(Nanos /*now*/) { io_.poll(); }

 protected:
  static auto Handler(Function function, void* argument) {
    return [function, argument](const asio::error_code& error) {
      if (!error) return function(argument);
      if (error != asio::error::operation_aborted) Fail("a timer was refused");
    };
  }

  asio::io_context io_{/*concurrency_hint=*/1};
};

class SteadyTimer : public Loop {
 public:
  using Clock = std::chrono::steady_clock;
  using Slot = std::optional<
      asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, asio::io_context::executor_type>>;

  void Arm(Slot& slot, When when, Function function, void* argument) {
    if (!slot) slot.emplace(io_.get_executor());
    slot->expires_after(nanoseconds(when.delay));
    slot->async_wait(Handler(function, argument));
  }
  static bool Cancel(Slot& slot) { return slot->cancel() != 0; }
};

class OurLoop : public Loop {
 protected:
  const std::unique_ptr<AsioDriver> driver_ = AsioDriver::Create(io_).value();
  timer_thread::Scheduler& timers_ = driver_->scheduler();
};

class Sleep : public OurLoop {
 public:
  using Slot = asio::cancellation_signal;

  void Arm(Slot& slot, When when, Function function, void* argument) {
    timer_thread::AsyncSleepFor(
        timers_, nanoseconds(when.delay),
        asio::bind_cancellation_slot(
            slot.slot(), asio::bind_executor(io_.get_executor(), Handler(function, argument))));
  }
  static bool Cancel(Slot& slot) {
    slot.emit(asio::cancellation_type::terminal);
    return true;
  }
};

class Direct : public OurLoop {
 public:
  using Slot = timer_thread::TimerId;

  void Arm(Slot& slot, When when, Function function, void* argument) {
    slot = timers_.ScheduleAfter(nanoseconds(when.delay), Call{function, argument});
    RequireAccepted(static_cast<bool>(slot));
  }
  bool Cancel(Slot& slot) { return timers_.Cancel(slot) == timer_thread::CancelResult::kCancelled; }
};

template <class Timers>
void RunOn(const Case& c) {
  Timers timers;
  Churn(timers, c);
}

void Run(const Case& c) {
  if (c.through == Through::kFramework) RunOn<SteadyTimer>(c);
  if (c.through == Through::kAdapter) RunOn<Sleep>(c);
  if (c.through == Through::kScheduler) RunOn<Direct>(c);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return WorkerMain(argc, argv, bench::Run); }
