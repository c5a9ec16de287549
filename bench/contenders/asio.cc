// Asio's steady_timer, with the io_context on one thread. A slot keeps its timer object.

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/steady_timer.hpp>
#include <chrono>
#include <optional>
#include <thread>

#include "bench/workloads/run_case.h"

namespace bench {
namespace {

class Asio : public Contender {
 public:
  using Clock = std::chrono::steady_clock;
  // The concrete executor type spares it a type-erased one.
  using Slot = std::optional<
      asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, asio::io_context::executor_type>>;

  explicit Asio(const Case& /*c*/) {
    std::thread([this, work = asio::make_work_guard(context_)] { context_.run(); }).detach();
  }

  void Arm(Slot& slot, When when, Function function, void* argument) {
    if (!slot) slot.emplace(context_.get_executor());
    slot->expires_at(Clock::time_point(std::chrono::nanoseconds(when.deadline())));
    slot->async_wait([function, argument](const asio::error_code& error) {
      if (!error) function(argument);
    });
  }
  static bool Cancel(Slot& slot) { return slot && slot->cancel() != 0; }

 private:
  asio::io_context context_;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return WorkerMain(argc, argv, bench::RunCase<bench::Asio>); }
